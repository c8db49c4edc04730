import { ignore } from '../../common/index.ts';
import { settlesWithin } from '../timeout.ts';

/** Spark's built-in client fails a task after 30 s without a DataResponse. */
export const KEEP_ALIVE_MS = 10_000;

/** Yields `batches`, and also `emptyBatch` whenever no batch has arrived for `KEEP_ALIVE_MS`. */
export async function* insertKeepAlives(
  batches: AsyncIterable<Uint8Array>,
  emptyBatch: Uint8Array,
): AsyncGenerator<Uint8Array> {
  const iterator = batches[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = iterator.next();
      while (!(await settlesWithin(next, KEEP_ALIVE_MS))) yield emptyBatch;
      const { done, value } = await next;
      if (done) return;
      yield value;
    }
  } finally {
    iterator.return?.().catch(ignore);
  }
}
