// Converts Arrow columns to JavaScript values and back. Every rule about values is in this
// directory.
export {
  createReader,
  createRowReader,
  createSharingReader,
  createWriter,
  matchesType,
} from './convert.ts';
export { formatFieldAccess, formatValue, prependErrorPath, ValueError } from './errors.ts';
export type { Reader } from './reader.ts';
export { createRowWriter, type RowWriter } from './rows.ts';
export { createEncoder } from './values/codec.ts';
export { isRecord } from './values/struct.ts';
export { JSON_NULL } from './values/variant-format.ts';
export { createColumnReader, getColumnValues, loadArrowIfNeeded } from './vectors.ts';
export type { Writer } from './writer.ts';
