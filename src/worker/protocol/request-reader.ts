import { fromBinary } from '@bufbuild/protobuf';
import { createProtocolError, TsudfError } from '../../common/index.ts';
import {
  type Init,
  type UdfControlRequest,
  type UdfRequest,
  UdfRequestSchema,
} from '../../generated/spark/udf_worker_pb.ts';
import type { BatchTransport } from '../ipc/stream-port.ts';
import { CANCELLED } from './errors.ts';
import { InitAssembler } from './init-assembler.ts';

/** Carries a stream's input batches to the code that runs it, and its response batches back. */
export interface DataChannel extends BatchTransport {
  finishSending(): void;
}

type Phase = 'new' | 'chunking' | 'opening' | 'running' | 'finished' | 'failed';

const PHASE_DESCRIPTIONS: Record<Phase, string> = {
  new: 'before Init',
  chunking: 'before the last PayloadChunk',
  opening: 'between Init and InitResponse',
  running: 'after InitResponse',
  finished: 'after Finish',
  failed: 'after an error',
};

/**
 * Reads the requests of an Execute stream and checks their order. It reads in the background, so
 * that a Cancel or a protocol error interrupts whatever `executeStream` is waiting for.
 */
export class RequestReader {
  readonly #init = Promise.withResolvers<Init | undefined>();
  readonly #finished = Promise.withResolvers<void>();
  readonly #stopped = Promise.withResolvers<void>();
  readonly #controller = new AbortController();
  #phase: Phase = 'new';
  #assembler: InitAssembler | undefined;
  #channel: DataChannel | undefined;

  constructor(requests: AsyncIterable<Uint8Array>) {
    this.#readRequests(requests).catch((error) => this.stop(TsudfError.from(error)));
  }

  /** Aborts with the reason of the first call to `stop`. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Resolves after `stop`, or once the requests have ended. */
  get stopped(): Promise<void> {
    return this.#stopped.promise;
  }

  async waitForInit(): Promise<Init> {
    const init = await this.#init.promise;
    this.signal.throwIfAborted();
    return init!;
  }

  async waitForFinish(): Promise<void> {
    await this.#finished.promise;
    this.signal.throwIfAborted();
  }

  /** Sends each later DataRequest to `channel`. Call it just before InitResponse is sent. */
  acceptData(channel: DataChannel | undefined): void {
    this.signal.throwIfAborted();
    this.#phase = 'running';
    this.#channel = channel;
  }

  /** Drops the DataRequests that are still in flight. Call it just before an error is sent. */
  discardData(): void {
    this.#phase = 'failed';
  }

  stop(reason: TsudfError | typeof CANCELLED): void {
    this.#controller.abort(reason);
    this.#init.resolve(undefined);
    this.#finished.resolve();
    this.#stopped.resolve();
  }

  async #readRequests(requests: AsyncIterable<Uint8Array>): Promise<void> {
    for await (const bytes of requests) {
      if (this.signal.aborted) return;
      const request = decodeRequest(bytes);
      if (request.case === 'data') await this.#onData(request.value.data);
      else this.#onControl(request.value?.control ?? { case: undefined });
    }
    if (this.#phase === 'failed') this.stop(CANCELLED);
    else if (this.#phase !== 'finished') {
      throw createProtocolError('The requests ended without Finish.');
    }
    // No Cancel can arrive now, so the terminator after an error must not wait for one.
    this.#stopped.resolve();
  }

  async #onData(batch: Uint8Array): Promise<void> {
    this.#checkPhase('A DataRequest', 'running', 'failed');
    if (this.#phase === 'failed') return;
    if (batch.length === 0) throw createProtocolError('A DataRequest is empty.');
    if (!this.#channel) throw createProtocolError('A DataRequest came on a stream with no calls.');
    await this.#channel.sendBatch(batch);
  }

  #onControl(control: UdfControlRequest['control']): void {
    switch (control.case) {
      case 'init':
        this.#checkPhase('A second Init', 'new');
        this.#assembler = new InitAssembler(control.value);
        return this.#resolveInitIfComplete(this.#assembler);
      case 'payload':
        this.#checkPhase('A PayloadChunk', 'chunking');
        this.#assembler!.addChunk(control.value);
        return this.#resolveInitIfComplete(this.#assembler!);
      case 'finish':
        this.#checkPhase('Finish', 'running', 'failed');
        if (this.#phase === 'running') this.#phase = 'finished';
        this.#channel?.finishSending();
        return this.#finished.resolve();
      case 'cancel':
        return this.stop(CANCELLED);
      default:
        throw createProtocolError('A request is malformed, empty or of an unknown kind.');
    }
  }

  #resolveInitIfComplete(assembler: InitAssembler): void {
    this.#phase = assembler.isComplete ? 'opening' : 'chunking';
    if (!assembler.isComplete) return;
    this.#assembler = undefined;
    this.#init.resolve(assembler.assemble());
  }

  #checkPhase(requestName: string, ...allowedPhases: Phase[]): void {
    if (allowedPhases.includes(this.#phase)) return;
    throw createProtocolError(`${requestName} came ${PHASE_DESCRIPTIONS[this.#phase]}.`);
  }
}

/** A batch in the result is a view of `bytes`. Malformed bytes decode to the empty request. */
function decodeRequest(bytes: Uint8Array): UdfRequest['request'] {
  try {
    return fromBinary(UdfRequestSchema, bytes, { readUnknownFields: false }).request;
  } catch {
    return { case: undefined };
  }
}
