// Runs the stages of a recoverable stream concurrently: see StageList in stream.proto.
import { setImmediate } from 'node:timers/promises';
import { encodeMetadataBatch, readBatchMetadata } from '../arrow/index.ts';
import { AsyncQueue, createProtocolError, ignore, TsudfError } from '../common/index.ts';

/** Input is read ahead up to this size, so that a slow stage does not block the others. */
const MAX_QUEUED_BYTES = 64 * 2 ** 20;

export interface StageOptions {
  stageCount: number;
  /** Starts a stage, which turns its input batches into responses. */
  runStage(index: number, input: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
  redact(text: string): string;
}

/** One run of a stage, from its first batch or a restart until its input ends or a row fails. */
interface StageRun {
  readonly input: AsyncQueue<Uint8Array>;
  queuedBytes: number;
  hasFailed: boolean;
}

/** Routes each input batch to its stage, and merges the stages' responses. */
export class StageMultiplexer {
  readonly #options: StageOptions;
  readonly #runs = new Map<number, StageRun>();
  readonly #pending = new Set<Promise<void>>();
  readonly #responses = new AsyncQueue<{ message: Uint8Array; onConsumed: () => void }>();
  #queuedBytes = 0;
  #onDequeued = ignore;

  constructor(options: StageOptions) {
    this.#options = options;
  }

  async *run(input: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    this.#routeInput(input).then(
      () => this.#responses.end(),
      (error: unknown) => this.#responses.fail(error),
    );
    for await (const { message, onConsumed } of this.#responses) {
      yield message;
      onConsumed();
    }
  }

  async #routeInput(input: AsyncIterable<Uint8Array>): Promise<void> {
    for await (const message of input) {
      const { stage = 0, restart = false } = readBatchMetadata(message) ?? {};
      if (stage >= this.#options.stageCount)
        throw createProtocolError(`Stage ${stage} does not exist.`);
      const current = this.#runs.get(stage);
      const run = !current || (current.hasFailed && restart) ? this.#startStage(stage) : current;
      if (run.hasFailed) continue;
      this.#addQueuedBytes(run, message.length);
      run.input.push(message);
      while (this.#queuedBytes > MAX_QUEUED_BYTES)
        await new Promise<void>((resolve) => (this.#onDequeued = resolve));
    }
    for (const run of this.#runs.values()) run.input.end();
    await Promise.all(this.#pending);
  }

  #startStage(index: number): StageRun {
    const run = { input: new AsyncQueue<Uint8Array>(), queuedBytes: 0, hasFailed: false };
    this.#runs.set(index, run);
    const pending = this.#forwardResponses(index, run)
      .catch((error: unknown) => this.#responses.fail(error))
      .finally(() => this.#pending.delete(pending));
    this.#pending.add(pending);
    return run;
  }

  async #forwardResponses(index: number, run: StageRun): Promise<void> {
    const { runStage, redact } = this.#options;
    try {
      for await (const message of runStage(index, this.#readQueue(run))) {
        await this.#send(message);
        // A synchronous function's next time slice would run before other stages' input is read.
        if (this.#options.stageCount > 1) await setImmediate();
      }
    } catch (thrown) {
      if (!(thrown instanceof TsudfError) || thrown.kind !== 'user') throw thrown;
      run.hasFailed = true;
      run.input.abort(thrown);
      this.#addQueuedBytes(run, -run.queuedBytes);
      const error = { message: redact(thrown.message), traceback: redact(thrown.traceback ?? '') };
      await this.#send(encodeMetadataBatch({ stage: index, error }));
    }
  }

  async *#readQueue(run: StageRun): AsyncGenerator<Uint8Array> {
    for await (const message of run.input) {
      if (!run.hasFailed) this.#addQueuedBytes(run, -message.length);
      yield message;
    }
  }

  #addQueuedBytes(run: StageRun, byteCount: number): void {
    run.queuedBytes += byteCount;
    this.#queuedBytes += byteCount;
    if (byteCount < 0) this.#onDequeued();
  }

  #send(message: Uint8Array): Promise<void> {
    return new Promise((onConsumed) => this.#responses.push({ message, onConsumed }));
  }
}
