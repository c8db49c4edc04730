// Lets asynchronous calls overlap across batch boundaries, while their results stay in input order.
import { ignore, raceWithAbort } from '../../common/index.ts';
import type { BatchSlice } from './batch.ts';

/** Rows whose calls have all started. */
export interface PendingSlice {
  readonly rowCount: number;
  /** The rows with their results. It is a promise unless all calls have already completed. */
  readonly output: BatchSlice[] | Promise<BatchSlice[]>;
}

/** Yields the output of each slice in order, and pulls from `source` while `canStartMore`. */
export async function* yieldInOrder(
  source: AsyncIterator<PendingSlice>,
  canStartMore: (pending: readonly PendingSlice[]) => boolean,
  signal: AbortSignal,
): AsyncGenerator<BatchSlice> {
  const pending: PendingSlice[] = [];
  const settled = new Set<PendingSlice>();
  let resume = ignore;
  let isPulling = false;
  let isExhausted = false;
  const addPending = (slice: PendingSlice): void => {
    pending.push(slice);
    const onSettled = (): void => (settled.add(slice), resume());
    if (slice.output instanceof Promise) slice.output.then(onSettled, onSettled);
    else onSettled();
  };
  const pullNext = async (): Promise<void> => {
    isPulling = true;
    try {
      const next = await source.next();
      if (next.done) isExhausted = true;
      else addPending(next.value);
    } catch (error) {
      isExhausted = true;
      addPending({ rowCount: 0, output: Promise.reject(error) });
    }
    isPulling = false;
    resume();
  };
  // `source` is never closed here, because it may be waiting for input. It stops when the execution
  // ends.
  while (!isExhausted || pending.length > 0) {
    if (settled.delete(pending[0]!)) {
      const outputSlices = await pending.shift()!.output;
      yield* outputSlices;
      if (outputSlices.at(-1)?.error) return;
    } else {
      if (!isPulling && !isExhausted && (pending.length === 0 || canStartMore(pending)))
        void pullNext();
      await raceWithAbort(new Promise<void>((resolve) => (resume = resolve)), signal);
    }
  }
}
