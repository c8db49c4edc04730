// Whole columns, as vector functions and batch functions receive and return them.
import type * as Arrow from 'apache-arrow';
import {
  type FieldSpec,
  formatSqlType,
  isPlainNumeric,
  type TypeSpec,
} from '../sdk/types/index.ts';
import { type Column, encodeStream } from '../arrow/index.ts';
import { isArrowVector, readArrowVector } from './arrow-vector.ts';
import { createReader, createSharingReader } from './convert.ts';
import { describeClass, formatValue, ValueError } from './errors.ts';
import {
  type RangeReader,
  createRangeReader,
  createTypedRangeReader,
  findTypedArrayMismatch,
} from './values/array.ts';
import { getTypedArrayTag } from './values/numbers.ts';

let arrow: Pick<typeof Arrow, 'tableFromIPC'> | undefined;

/**
 * Call this before `createColumnReader`. apache-arrow loads slowly, and only `.asArrow()` needs it.
 */
export async function loadArrowIfNeeded(fields: readonly FieldSpec[]): Promise<void> {
  if (fields.some(({ type }) => type.arrow)) arrow ??= await import('apache-arrow');
}

/** Returns a reader of row ranges as a typed array, an array or an apache-arrow vector. */
export function createColumnReader(type: TypeSpec, column: Column, path = ''): RangeReader {
  const readRow = (column.values ? createSharingReader : createReader)(type, column, path);
  if (type.arrow) {
    const fields = [{ name: 'values', type: { ...column.type, nullable: true } }];
    const stream = encodeStream(fields, [{ length: column.length, columns: [column] }]);
    const vector = arrow!.tableFromIPC(stream).getChildAt(0)!;
    return (start, end) => {
      const range = vector.slice(start, end);
      if (!type.nullable && range.nullCount > 0) readRow(start + range.indexOf(null));
      return range;
    };
  }
  return isPlainNumeric(type) && column.type.kind !== 'void'
    ? createTypedRangeReader(column, readRow)
    : createRangeReader(type, column, readRow);
}

/** Returns the values of `result`, a column that a function returned, for a writer of `type`. */
export function getColumnValues(type: TypeSpec, result: unknown): ArrayLike<unknown> {
  if (Array.isArray(result)) return result;
  if (isArrowVector(result)) return readArrowVector(type, result);
  const mismatch = findTypedArrayMismatch(result, type);
  if (!mismatch && getTypedArrayTag(result)) return result as ArrayLike<unknown>;
  throw new ValueError(
    `Cannot store ${formatValue(result)} as a column of ${formatSqlType(type)}`,
    mismatch ??
      `expected an array, a typed array or an apache-arrow vector, not ${describeClass(result)}.`,
  );
}
