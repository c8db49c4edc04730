// The batches that operators consume and produce.
import { type Column, sliceRows } from '../../arrow/index.ts';
import type { TsudfError } from '../../common/index.ts';

/** Operators split a response at about this size, far below Spark's limit for a message. */
export const MAX_RESPONSE_BYTES = 16 * 2 ** 20;

/** Consecutive rows of an input batch, possibly all of them. */
export interface BatchSlice {
  readonly length: number;
  /** The input columns, followed by one result column for each row-wise call that has run. */
  readonly columns: readonly Column[];
  /** True if the slice ends where its input batch ends. */
  readonly lastForInput: boolean;
  /** The error of the row after this slice. No slice follows. */
  readonly error?: TsudfError | undefined;
  /** The rows on which the latest call failed without failing the task. */
  readonly failedRows?: number[];
}

export type Slices = AsyncGenerator<BatchSlice>;

export interface InputBatch extends BatchSlice {
  readonly byteLength: number;
  /** See BatchMetadata.flush. */
  readonly flush: boolean;
}

export interface ResponseBatch {
  readonly length: number;
  readonly columns: readonly Column[];
  readonly lastForInput: boolean;
  /** See BatchMetadata.flush_requested. */
  readonly flushRequested?: boolean;
  /** See BatchMetadata.failed_rows. */
  readonly failedRows?: number[] | undefined;
  /** See BatchMetadata.is_async. */
  readonly isAsync?: boolean | undefined;
  /** See BatchMetadata.state_updates. */
  readonly stateUpdates?: boolean;
}

export function sliceBatch(batch: BatchSlice, start: number, end: number): BatchSlice {
  const isLast = end === batch.length;
  return {
    length: end - start,
    columns: end - start === batch.length ? batch.columns : sliceRows(batch.columns, start, end),
    lastForInput: isLast && batch.lastForInput,
    error: isLast ? batch.error : undefined,
  };
}

/** Returns `result.length` rows of `batch` from `start`, with `result` as an additional column. */
export function appendResult(
  batch: BatchSlice,
  start: number,
  result: Column,
  error?: TsudfError,
  failedRows: number[] = [],
): BatchSlice {
  const slice = sliceBatch(batch, start, start + result.length);
  return {
    ...slice,
    columns: [...slice.columns, result],
    failedRows,
    ...(error && { error, lastForInput: false }),
  };
}
