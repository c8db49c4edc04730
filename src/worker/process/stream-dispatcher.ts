import { create, toBinary } from '@bufbuild/protobuf';
import { decodeSchema, encodeEmptyBatch } from '../../arrow/index.ts';
import { TsudfError } from '../../common/index.ts';
import type { Init } from '../../generated/spark/udf_worker_pb.ts';
import { InitResultSchema } from '../../generated/tsudf/stream_pb.ts';
import type { ProcessConfig } from '../config/settings.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import type { OpenedStream } from '../protocol/execute-stream.ts';
import { insertKeepAlives, KEEP_ALIVE_MS } from '../protocol/keep-alive.ts';
import type { DataChannel } from '../protocol/request-reader.ts';
import { StreamMeter } from '../protocol/stream-meter.ts';
import { settlesWithin } from '../timeout.ts';
import {
  createServedChunkRestorer,
  createUploadChannel,
  findChunksToUpload,
} from './chunk-upload.ts';
import { InitResolver, type InitResultFields } from './init-resolver.ts';
import { getBindings, type NameBindings } from './module-tracker.ts';
import type { ThreadHandle } from './thread-handle.ts';
import type { ThreadPool } from './thread-pool.ts';
import { ThreadStream } from './thread-stream.ts';

/** How long a reused thread may take to start a stream. An earlier stream's timer may block it. */
const WARM_START_TIMEOUT_MS = 3000;

/** Starts each stream on a thread, and creates the contents of its InitResponse. */
export class StreamDispatcher {
  readonly streams: Set<ThreadStream> = new Set();
  /** If true, new streams are rejected. */
  isDraining = false;
  /** The number of streams that have acquired a thread but are not in `streams` yet. */
  #startingCount = 0;
  readonly #resolver: InitResolver;
  readonly #pool: ThreadPool;
  readonly #maxStreams: number;
  readonly #restoreServedChunks: () => Promise<void>;
  readonly #onNewBindings: (bindings: NameBindings) => void;

  constructor(
    config: ProcessConfig,
    pool: ThreadPool,
    onNewBindings: (bindings: NameBindings) => void,
  ) {
    this.#resolver = new InitResolver(config);
    this.#pool = pool;
    this.#maxStreams = config.maxStreams;
    this.#restoreServedChunks = createServedChunkRestorer(config.servedModules);
    this.#onNewBindings = onNewBindings;
  }

  async openStream(init: Init, signal: AbortSignal): Promise<OpenedStream> {
    const initStartTime = performance.now();
    await this.#restoreServedChunks();
    const rejection = this.#getRejectionMessage();
    if (rejection) {
      const error = new TsudfError('worker', rejection);
      return { error, initData: encodeInitResult({ retryable: true }) };
    }
    const request = this.#resolver.resolve(init);
    if ('initResult' in request) return { initData: encodeInitResult(request.initResult) };
    const missingChunks = findChunksToUpload(request);
    if (missingChunks.length > 0) {
      const initData = encodeInitResult({ missingChunks });
      return { initData, channel: createUploadChannel(missingChunks) };
    }
    const stream = await this.#startStream(request, signal);
    if (request.operation.case === 'base') return openBaseProtocol(stream, initStartTime);
    try {
      const result = await stream.opened;
      const initData = encodeInitResult({ ...result, report: stream.reports.takeInitReport() });
      return { initData, channel: stream.port };
    } catch (error) {
      if (!(error instanceof TsudfError)) throw error;
      return { error, initData: encodeInitResult({ report: stream.reports.takeInitReport() }) };
    }
  }

  /** Loads `bundle` in a thread, and returns it with its functions listed in its header. */
  async compileBundle(bundle: Uint8Array, sourceName: string): Promise<Uint8Array> {
    const request = this.#resolver.createCompileRequest(bundle, sourceName);
    const stream = await this.#startStream(request, new AbortController().signal);
    await stream.ended;
    return (await stream.opened).controlResult!;
  }

  #getRejectionMessage(): string | undefined {
    if (this.isDraining) return 'The worker is stopping.';
    if (this.streams.size + this.#startingCount < this.#maxStreams) return undefined;
    return `The worker is at its limit of ${this.#maxStreams} streams in a process (--max-streams).`;
  }

  async #startStream(request: StreamRequest, signal: AbortSignal): Promise<ThreadStream> {
    const thread = this.#pool.acquire(request);
    const isWarm = thread.blobSizes.size > 0;
    const bindings = getBindings(request);
    // The new setup may need a resource that a replaced one has, such as a lock or a connection.
    this.#startingCount++;
    await this.#pool.replaceModules(bindings);
    this.#startingCount--;
    const startOn = (target: ThreadHandle): ThreadStream => {
      if (target.modules.recordBindings(bindings)) this.#onNewBindings(bindings);
      const stream = new ThreadStream(target, request, signal);
      this.streams.add(stream);
      void stream.ended.then(() => {
        this.streams.delete(stream);
        this.#pool.release(target, request);
      });
      return stream;
    };
    const stream = startOn(thread);
    if (!isWarm) return stream;
    const { started } = stream;
    if ((await settlesWithin(started, WARM_START_TIMEOUT_MS)) && (await started)) return stream;
    signal.throwIfAborted();
    stream.kill('moved to a new thread, because its previous thread did not respond', 'worker');
    return startOn(this.#pool.acquireNew(request));
  }
}

/** Adds the keep-alive batches and the metrics that Spark's built-in client expects. */
async function openBaseProtocol(
  { request, opened, port, workTimes }: ThreadStream,
  initStartTime: number,
): Promise<OpenedStream> {
  // That client waits 30 s for InitResponse, and after it any batch extends the wait. So a slow
  // setup continues after InitResponse, and its failure is then sent as an ErrorResponse.
  const emptyBatch =
    request.outputSchema && !(await settlesWithin(opened, KEEP_ALIVE_MS))
      ? encodeEmptyBatch(decodeSchema(request.outputSchema))
      : (await opened).emptyBatch!;
  const channel: DataChannel = {
    sendBatch: (batch) => port.sendBatch(batch),
    finishSending: () => port.finishSending(),
    receiveBatches: () => insertKeepAlives(port.receiveBatches(), emptyBatch),
  };
  const meter = new StreamMeter(channel, initStartTime, workTimes);
  return { channel: meter, getMetrics: (hasFinished) => meter.getMetrics(hasFinished) };
}

function encodeInitResult(fields: InitResultFields): Uint8Array {
  return toBinary(InitResultSchema, create(InitResultSchema, fields));
}
