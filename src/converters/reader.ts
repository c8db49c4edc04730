import type { TypeSpec } from '../sdk/types/index.ts';
import type { Column } from '../arrow/index.ts';

/** Converts the value at `row`. It is fastest when rows are read in order. */
export type Reader<T = unknown> = (row: number) => T;

/** `path` names the value in errors. The reader is never called for a NULL row. */
export type ReaderFactory<T extends TypeSpec = TypeSpec> = (
  type: T,
  column: Column,
  path: string,
) => Reader;

export function getSharedValues(column: Column): unknown[] {
  // oxlint-disable-next-line no-new-array -- several times faster than Array.from
  return (column.values ??= new Array<unknown>(column.length));
}
