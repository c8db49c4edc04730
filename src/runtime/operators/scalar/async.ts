// Runs a scalar function that returns promises, or that has a timeout, retries or a rate limit.
import type { Column } from '../../../arrow/index.ts';
import { ignore, raceWithAbort } from '../../../common/index.ts';
import type { SkipMask } from '../../calls/arguments.ts';
import type { BatchSlice, Slices } from '../../calls/batch.ts';
import { getCompiledLoops } from '../../calls/codegen.ts';
import { readPendingInputs } from '../../calls/input-rows.ts';
import { type PendingSlice, yieldInOrder } from '../../calls/ordered-concurrency.ts';
import { callOnce, needsRetryRunner, RetryRunner } from '../../calls/retry.ts';
import type { InputPart } from '../../context/input-text.ts';
import { ReorderBuffer } from './reorder-buffer.ts';
import type { ScalarCall } from './results.ts';

// While one call is slow, later calls continue for `LOOKAHEAD_FACTOR * concurrency` rows, or for
// `LOOKAHEAD_SLICES` slices if those have more rows.
const LOOKAHEAD_FACTOR = 16;
const LOOKAHEAD_SLICES = 2;

/**
 * `firstResult` is the result of the first row, if the synchronous runner has already called it.
 */
export function runScalarAsync(
  call: ScalarCall,
  input: Slices,
  firstResult?: PromiseLike<unknown>,
): Slices {
  const canStartMore = (pending: readonly PendingSlice[]): boolean =>
    pending.length < LOOKAHEAD_SLICES ||
    pending.reduce((sum, { rowCount }) => sum + rowCount + 1, 0) <
      LOOKAHEAD_FACTOR * call.definition.concurrency;
  const slices = new AsyncCallScheduler(call, firstResult).startSlices(input);
  return yieldInOrder(slices, canStartMore, call.context.monitor.signal);
}

interface StartedSlice extends PendingSlice {
  /** True if the results so far exceed the call's `maxBytes`. */
  readonly isFull: boolean;
}

interface BoundBatch {
  readonly batch: BatchSlice;
  /** The columns of `batch`, which the function cannot mutate. */
  readonly originalColumns: readonly Column[];
  readonly skipMask: SkipMask;
  callRow(row: number): unknown;
}

/** Starts a call for each row, with at most `concurrency` in flight. */
class AsyncCallScheduler {
  readonly #call: ScalarCall;
  readonly #retryRunner: RetryRunner | undefined;
  #firstResult: PromiseLike<unknown> | undefined;
  #inFlightCount = 0;
  #onCallSettled = ignore;
  #hasFailed = false;
  readonly #incompleteBuffers = new Set<ReorderBuffer>();
  /** The batch of the call that is running and has not yet returned its promise, if any. */
  #startingBatch: BoundBatch | undefined;
  #startingRow = 0;

  constructor(call: ScalarCall, firstResult: PromiseLike<unknown> | undefined) {
    const { context, definition } = call;
    this.#call = call;
    if (needsRetryRunner(definition)) this.#retryRunner = new RetryRunner(context, definition);
    this.#firstResult = firstResult;
    context.isAsync = true;
    context.readRunningInput = () => this.#readRunningInput();
  }

  async *startSlices(input: Slices): AsyncGenerator<PendingSlice> {
    const { context, args, run } = this.#call;
    for await (const batch of input) {
      const { readers, skipMask } = context.runConversion(() => args.bindBatch(batch));
      const callRow = getCompiledLoops(run, readers.length).bind(run, readers);
      const bound = { batch, originalColumns: args.takeSnapshot(batch).columns, skipMask, callRow };
      for (let row = 0; ;) {
        const slice = await this.#runTimed(() => this.#startSlice(bound, row));
        yield slice;
        if (this.#hasFailed) return;
        row += slice.rowCount;
        if (row === batch.length) break;
        // To bound memory, a full slice must complete before more calls start.
        if (slice.isFull) await slice.output;
      }
    }
  }

  /**
   * Times a slice as a whole, because timing each call would double the cost of a fast one. A
   * `RetryRunner` times each attempt itself, since its waits are neither user time nor a stall.
   */
  #runTimed(startSlice: () => Promise<StartedSlice>): Promise<StartedSlice> {
    if (this.#retryRunner) return startSlice();
    let slice: Promise<StartedSlice> | undefined;
    this.#call.context
      .runUserCode(() => (slice = startSlice()).then(({ output }) => output))
      .catch(ignore);
    return slice!;
  }

  /** Starts calls from the row `start` until the batch, the size limit or the time slice ends. */
  async #startSlice(bound: BoundBatch, start: number): Promise<StartedSlice> {
    const { batch, originalColumns, skipMask } = bound;
    const { maxBytes, definition, context } = this.#call;
    const buffer = new ReorderBuffer(this.#call, batch, originalColumns, start);
    this.#incompleteBuffers.add(buffer);
    const deadlineTick = context.monitor.getDeadlineTick();
    for (let row = start; row < batch.length; row++) {
      if (this.#inFlightCount >= definition.concurrency) await this.#waitForFreeSlot();
      // A `RetryRunner` waits for the throttle itself.
      while (!this.#retryRunner && !this.#hasFailed && context.throttle.isPaused) {
        await context.waitForHost(() => context.throttle.waitUntilResumed());
      }
      const mustEnd = buffer.byteLength > maxBytes || context.monitor.hasReached(deadlineTick);
      if (this.#hasFailed || (row > start && mustEnd)) break;
      if (skipMask?.[row]) buffer.skipRow();
      else this.#startCall(buffer, this.#takeFirstCall() ?? (() => this.#callRow(bound, row)));
    }
    const slice = buffer.close();
    const onComplete = (): void => void this.#incompleteBuffers.delete(buffer);
    Promise.resolve(slice.output).then(onComplete, onComplete);
    return { ...slice, isFull: buffer.byteLength > maxBytes };
  }

  #callRow(bound: BoundBatch, row: number): unknown {
    this.#startingBatch = bound;
    this.#startingRow = row;
    try {
      return bound.callRow(row);
    } finally {
      this.#startingBatch = undefined;
    }
  }

  /** After a call's first `await`, it is not known which of the pending calls is running. */
  #readRunningInput(): InputPart[] {
    if (this.#startingBatch)
      return this.#call.readInput(this.#startingBatch.originalColumns, this.#startingRow);
    const calls = [...this.#incompleteBuffers].flatMap((buffer) =>
      buffer.listPendingRows().map((row) => ({ buffer, row })),
    );
    return readPendingInputs(calls, ({ buffer, row }) => buffer.readInput(row));
  }

  #takeFirstCall(): (() => unknown) | undefined {
    const result = this.#firstResult;
    this.#firstResult = undefined;
    return result && (() => result);
  }

  #waitForFreeSlot(): Promise<void> {
    const settled = new Promise<void>((resolve) => (this.#onCallSettled = resolve));
    return raceWithAbort(settled, this.#call.context.monitor.signal);
  }

  #startCall(buffer: ReorderBuffer, invoke: () => unknown): void {
    const { monitor, observer } = this.#call.context;
    monitor.throwIfStopped();
    observer.markResumed();
    const row = buffer.reserveRow();
    const onError = (thrown: unknown): void => {
      if (!monitor.isStopped && !buffer.writeError(row, thrown)) this.#hasFailed = true;
    };
    try {
      const onResult = (result: unknown): void => buffer.writeResult(row, result);
      const pending = this.#retryRunner
        ? this.#retryRunner.run(invoke, onResult)
        : callOnce(invoke, onResult);
      if (!pending) return;
      this.#inFlightCount++;
      void pending.catch(onError).then(() => {
        this.#inFlightCount--;
        this.#onCallSettled();
      }, ignore);
    } catch (thrown) {
      onError(thrown);
    }
  }
}
