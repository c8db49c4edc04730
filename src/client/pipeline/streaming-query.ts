import { setImmediate } from 'node:timers/promises';
import type { MessageInitShape } from '@bufbuild/protobuf';
import { ignore } from '../../common/index.ts';
import type {
  ExecutePlanResponse,
  StreamingQueryCommandResult,
  StreamingQueryCommandSchema,
} from '../../generated/spark/connect_pb.ts';
import { SparkError } from '../errors.ts';
import { runBeforeSigintExit } from '../rpc/sigint.ts';
import { createCommandPlan, type Plan } from '../sql/plans.ts';
import { type BatchProgress, parseProgressReports } from './progress.ts';

type Command = MessageInitShape<typeof StreamingQueryCommandSchema>['command'];

export interface MonitorOptions {
  signal: AbortSignal | undefined;
  onProgress: ((progress: BatchProgress) => unknown) | undefined;
}

interface StreamHost {
  send(plan: Plan, signal?: AbortSignal): Promise<ExecutePlanResponse[]>;
  onTerminated(): void;
}

// Each poll is an entry in Spark's UI and event log, so a long query is polled less often. Spark's
// listener bus would need no polls, but only one client of a session can subscribe to it.
const MIN_POLL_MS = 200;
const MAX_POLL_MS = 3000;
const POLL_INTERVAL_RATIO = 0.05;
/** Bounds a stop that precedes an exit, in case Spark is unreachable. */
const STOP_TIMEOUT_MS = 15_000;

/** A running streaming query. It keeps this process alive until it terminates. */
export class StreamingQuery implements AsyncDisposable {
  /** The same for each run from one checkpoint. */
  readonly id: string;
  /** Unique to this run. */
  readonly runId: string;
  readonly #host: StreamHost;
  readonly #termination: Promise<void>;
  #isActive = true;
  /** True once a caller waits for the outcome, and so receives a failure. */
  #isObserved = false;

  /** @internal */
  constructor(queryId: { id: string; runId: string }, options: MonitorOptions, host: StreamHost) {
    this.id = queryId.id;
    this.runId = queryId.runId;
    this.#host = host;
    this.#termination = this.#monitor(options).finally(() => {
      this.#isActive = false;
      host.onTerminated();
    });
    this.#termination.catch((error) => {
      if (options.signal?.aborted) this.#isObserved = true;
      if (this.#isObserved) return;
      // Spark appends the query's offsets and plan to the message.
      const [reason] = String(error).split('\n=== ', 1);
      process.emitWarning(`The streaming query ${this.id} failed: ${reason}`);
    });
  }

  get isActive(): boolean {
    return this.#isActive;
  }

  /** Resolves when the query has finished or is stopped, and rejects if it fails. */
  awaitTermination(): Promise<void> {
    this.#isObserved = true;
    return this.#termination;
  }

  /** Resolves when the query has processed all input that its sources have. */
  async processAllAvailable(): Promise<void> {
    try {
      await this.#send({ case: 'processAllAvailable', value: true });
    } catch (error) {
      // The query's failure must not be thrown a second time, by `stop`.
      if (isStreamFailure(error)) this.#isObserved = true;
      throw error;
    }
  }

  /** Returns the most recent micro-batches, oldest first. Spark retains 100 by default. */
  getProgress(): Promise<BatchProgress[]> {
    return this.#fetchProgress();
  }

  /** Stops the query. It rejects if the query has failed, unless another method reports that. */
  async stop(): Promise<void> {
    const wasObserved = this.#isObserved;
    this.#isObserved = true;
    try {
      if (this.#isActive) await this.#send({ case: 'stop', value: true });
    } catch (error) {
      // The query may terminate, and its session may close, before Spark responds to the command.
      if (this.#isActive) throw error;
    }
    await (wasObserved ? this.#termination.catch(ignore) : this.#termination);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** @internal Stops the query before its session closes, and never rejects. */
  async stopQuietly(): Promise<void> {
    if (await this.#tryStop()) await this.#termination.catch(ignore);
  }

  async #monitor({ signal, onProgress }: MonitorOptions): Promise<void> {
    await using _sigintHandler = runBeforeSigintExit(() => this.#tryStop().then(ignore));
    try {
      await (onProgress ? this.#pollProgress(onProgress, signal) : this.#waitForEnd(signal));
    } catch (error) {
      // After an abort or an exception from `onProgress`, the query is still running.
      if (!isStreamFailure(error)) await this.#tryStop();
      throw error;
    }
  }

  async #pollProgress(
    onProgress: (progress: BatchProgress) => unknown,
    userSignal: AbortSignal | undefined,
  ): Promise<void> {
    const rejection = new AbortController();
    const signal = AbortSignal.any([rejection.signal, ...(userSignal ? [userSignal] : [])]);
    let lastBatchId = -1;
    const reportNewBatches = async (): Promise<void> => {
      for (const progress of await this.#fetchProgress(signal)) {
        if (progress.batchId <= lastBatchId) continue;
        lastBatchId = progress.batchId;
        // An async callback is not awaited, so that it can itself await `stop`.
        Promise.resolve(onProgress(progress)).catch((error) => {
          if (!this.#isActive) throw error;
          rejection.abort(error);
        });
      }
    };
    const startedAt = performance.now();
    for (let hasEnded = false; !hasEnded;) {
      const scaledMs = (performance.now() - startedAt) * POLL_INTERVAL_RATIO;
      const timeoutMs = Math.round(Math.min(Math.max(scaledMs, MIN_POLL_MS), MAX_POLL_MS));
      hasEnded = await this.#waitForEnd(signal, BigInt(timeoutMs)).catch(async (error) => {
        if (isStreamFailure(error)) await reportNewBatches();
        throw error;
      });
      await reportNewBatches();
    }
    // The last call of `onProgress` may have rejected.
    await setImmediate();
    rejection.signal.throwIfAborted();
  }

  /** Returns false if the query is still running after `timeoutMs`. Throws if it has failed. */
  async #waitForEnd(signal: AbortSignal | undefined, timeoutMs?: bigint): Promise<boolean> {
    const result = await this.#send({ case: 'awaitTermination', value: { timeoutMs } }, signal);
    return result?.case === 'awaitTermination' && result.value.terminated;
  }

  async #fetchProgress(signal?: AbortSignal): Promise<BatchProgress[]> {
    const result = await this.#send({ case: 'recentProgress', value: true }, signal);
    return parseProgressReports(
      result?.case === 'recentProgress' ? result.value.recentProgressJson : [],
    );
  }

  #tryStop(): Promise<boolean> {
    return this.#send({ case: 'stop', value: true }, AbortSignal.timeout(STOP_TIMEOUT_MS)).then(
      () => true,
      () => false,
    );
  }

  async #send(
    command: Command,
    signal?: AbortSignal,
  ): Promise<StreamingQueryCommandResult['resultType'] | undefined> {
    const value = { queryId: { id: this.id, runId: this.runId }, command };
    const plan = createCommandPlan({ case: 'streamingQueryCommand', value });
    for (const { responseType } of await this.#host.send(plan, signal)) {
      if (responseType.case === 'streamingQueryCommandResult') return responseType.value.resultType;
    }
    return undefined;
  }
}

function isStreamFailure(error: unknown): boolean {
  return error instanceof SparkError && error.errorClass === 'STREAM_FAILED';
}
