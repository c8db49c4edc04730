// The two ends of a stage: decodes its input messages, and encodes its responses.
import { markAsUntransferable } from 'node:worker_threads';
import { decodeBatch, encodeBatch, releaseBuffer, releaseColumn } from '../arrow/index.ts';
import { createUserError, raceWithAbort, type TsudfError } from '../common/index.ts';
import type { InputBatch, ResponseBatch } from './calls/batch.ts';
import { isView } from './calls/type-traits.ts';
import type { StreamContext } from './context/call-context.ts';
import type { Stage } from './operators/operator.ts';

/**
 * Spark's limit for a message. Operators split responses far earlier, so only one row reaches it.
 */
const MAX_MESSAGE_BYTES = 128 * 2 ** 20 - 1024;

export class BatchCodec {
  readonly #stream: StreamContext;
  readonly #stage: Stage;
  readonly #stageIndex: number;
  /** If true, a call may refer to an input buffer after its response, so none is freed early. */
  readonly #retainsInput: boolean;
  /** The input batches whose last response has not been encoded, oldest first. */
  readonly #pendingInputs: { message: Uint8Array; arrivedAt: number }[] = [];

  constructor(stream: StreamContext, stage: Stage, stageIndex: number) {
    this.#stream = stream;
    this.#stage = stage;
    this.#stageIndex = stageIndex;
    this.#retainsInput = stage.calls.some(
      ({ spec }) => spec.retainsInput || spec.args.some(({ type }) => isView(type)),
    );
  }

  async *decode(input: AsyncIterable<Uint8Array>): AsyncGenerator<InputBatch> {
    const { monitor, observer } = this.#stream;
    const { calls, inputFields } = this.#stage;
    const callObservers = new Set(calls.map(({ context }) => context.observer));
    const messages = input[Symbol.asyncIterator]();
    for (let next; !(next = await raceWithAbort(messages.next(), monitor.signal)).done;) {
      monitor.throwIfStopped();
      const message = next.value;
      const { byteLength } = message;
      // If a function transferred a view's buffer, that would detach all other rows and columns.
      if (this.#retainsInput) markAsUntransferable(message.buffer);
      this.#pendingInputs.push({ message, arrivedAt: performance.now() });
      observer.recordInputBatch(byteLength);
      for (const callObserver of callObservers) callObserver.batchCount++;
      const { length, columns, metadata } = observer.timeConversion(() =>
        decodeBatch(message, inputFields),
      );
      yield { length, columns, byteLength, lastForInput: true, flush: metadata?.flush ?? false };
    }
  }

  /**
   * The processing time of an input batch is the time since it arrived, less the time blocked on
   * the consumer or spent on earlier batches. The base protocol has no metadata.
   */
  async *encode(
    responses: AsyncIterable<ResponseBatch>,
    includesMetadata: boolean,
  ): AsyncGenerator<Uint8Array> {
    const { observer } = this.#stream;
    const stage = this.#stageIndex;
    let resumedAt = 0;
    let processingMs = 0;
    for await (const response of responses) {
      const { length, columns, ...flags } = response;
      const { lastForInput, failedRows, stateUpdates } = flags;
      const now = performance.now();
      processingMs += now - Math.max(resumedAt, this.#pendingInputs[0]?.arrivedAt ?? now);
      const processingMicros = BigInt(Math.ceil(processingMs * 1000));
      const metadata =
        includesMetadata && (lastForInput || stateUpdates || stage > 0 || failedRows?.length)
          ? { ...flags, processingMicros, stage }
          : undefined;
      const message = observer.timeConversion(() => encodeBatch({ length, columns, metadata }));
      if (message.byteLength > MAX_MESSAGE_BYTES) throw this.#createSizeError(message.byteLength);
      observer.recordResponse(message.byteLength, lastForInput ? processingMs : undefined);
      const completedInput = lastForInput ? this.#pendingInputs.shift() : undefined;
      if (completedInput) processingMs = 0;
      if (!this.#retainsInput) {
        columns.forEach(releaseColumn);
        if (completedInput) releaseBuffer(completedInput.message);
      }
      yield message;
      resumedAt = performance.now();
    }
  }

  #createSizeError(byteCount: number): TsudfError {
    const names = this.#stage.calls.map(({ context }) => context.sqlName).join(', ');
    return createUserError(
      `A row from ${names} has about ${byteCount} bytes, and the limit is 128 MiB. ` +
        'Split the value, or store it and return its path.',
    );
  }
}
