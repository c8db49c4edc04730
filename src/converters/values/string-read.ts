// For a short string, the call into Node's decoder costs more than the decoding. So several rows
// are decoded in one call, into a string called the window, and each row is a substring of it.
import { isAscii, isUtf8, transcode } from 'node:buffer';
import type { TypeSpec } from '../../sdk/types/index.ts';
import { asBuffer, type Column, releaseBuffer, viewAs } from '../../arrow/index.ts';
import { createReadError } from '../errors.ts';
import { getSharedValues, type Reader } from '../reader.ts';
import { countUtf16Units, isContinuationByte } from '../../common/index.ts';

/** V8 copies a shorter substring. A longer one points into its window, and retains all of it. */
export const MIN_SLICE_LENGTH = 13;
/** A window has at most this many times the heap size of each row that retains it. */
const MAX_RETENTION_FACTOR = 8;
const STRING_HEADER_BYTES = 16;
const MAX_WINDOW_BYTES = 8192;
const MAX_BLOCK_BYTES = 32 * 1024;
/** From this size on, decoding a row by itself costs less than counting its characters. */
const LONG_ROW_BYTES = 256;

export function createStringReader(type: TypeSpec, column: Column, path: string): Reader {
  const { dictionary } = column;
  if (!dictionary) return createWindowReader(type, column, path);
  const indexes = viewAs(Int32Array, column.data);
  const entries = getSharedValues(dictionary);
  let readEntry: Reader | undefined;
  return (row) => {
    const index = indexes[row]!;
    return (entries[index] ??= (readEntry ??= createWindowReader(type, dictionary, path))(index));
  };
}

function createWindowReader(type: TypeSpec, column: Column, path: string): Reader<string> {
  const { offsets } = column;
  const bytes = asBuffer(column.data);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const encoding = detectEncoding(bytes, offsets);
  // `block` contains the rows from `blockFirst` up to `blockLast` in a fixed-width encoding, so
  // that a window is a plain copy of part of it. A row starts at the character `starts[row]` of the
  // block.
  const starts = encoding === 'latin1' ? offsets : new Int32Array(offsets.length);
  let block = bytes;
  let blockFirst = 0;
  let blockLast = encoding === 'latin1' ? offsets.length - 1 : 0;
  let isUtf16 = false;
  // `text` contains the rows from `windowFirst` up to `windowLast`, and starts at the character
  // `windowOffset` of the block.
  let text = '';
  let windowFirst = 0;
  let windowLast = 0;
  let windowOffset = 0;

  function loadWindow(row: number): void {
    if (row >= blockLast || row < blockFirst) {
      if (!encoding || isLong(row)) return loadSingleRow(row);
      loadBlock(row);
    }
    windowFirst = row;
    windowLast = findWindowEnd(offsets, row, blockLast);
    windowOffset = starts[row]!;
    text = isUtf16
      ? block.toString('utf16le', 2 * windowOffset, 2 * starts[windowLast]!)
      : block.toString('latin1', windowOffset, starts[windowLast]);
  }

  function isLong(row: number): boolean {
    return offsets[row + 1]! - offsets[row]! >= LONG_ROW_BYTES;
  }

  function loadSingleRow(row: number): void {
    if (!encoding) checkRow(row);
    text = bytes.toString('utf8', offsets[row], offsets[row + 1]);
    windowFirst = row;
    windowLast = row + 1;
    windowOffset = blockLast = starts[row] = 0;
    starts[windowLast] = text.length;
  }

  function loadBlock(row: number): void {
    const limit = offsets[row]! + MAX_BLOCK_BYTES;
    blockFirst = row;
    blockLast = row + 1;
    while (blockLast + 1 < offsets.length && offsets[blockLast + 1]! <= limit) {
      if (isLong(blockLast) && isLong(blockLast - 1)) break;
      blockLast++;
    }
    if (isUtf16) releaseBuffer(block);
    block = bytes.subarray(offsets[row], offsets[blockLast]);
    isUtf16 = !isAscii(block);
    if (isUtf16) block = transcode(block, 'utf8', 'utf16le');
    starts[row] = 0;
    for (; row + 1 < blockLast; row++) {
      const start = offsets[row]!;
      const end = offsets[row + 1]!;
      starts[row + 1] = starts[row]! + (isUtf16 ? countUtf16Units(view, start, end) : end - start);
    }
    starts[blockLast] = isUtf16 ? block.length / 2 : block.length;
  }

  function checkRow(row: number): void {
    const value = bytes.subarray(offsets[row], offsets[row + 1]);
    if (isUtf8(value)) return;
    const reason = 'it is not valid UTF-8. Cast it to BINARY, or use make_valid_utf8().';
    throw createReadError(`X'${value.toString('hex', 0, 32).toUpperCase()}'`, type, path, reason);
  }

  return (row) => {
    if (row >= windowLast || row < windowFirst) loadWindow(row);
    return text.slice(starts[row]! - windowOffset, starts[row + 1]! - windowOffset);
  };
}

/** Returns the end of the window that starts at `row`, which is at most `maxEnd`. */
function findWindowEnd(offsets: Int32Array, row: number, maxEnd: number): number {
  const start = offsets[row]!;
  let maxBytes = MAX_WINDOW_BYTES;
  let end = row;
  for (; end < maxEnd; end++) {
    const rowBytes = offsets[end + 1]! - offsets[end]!;
    if (rowBytes >= MIN_SLICE_LENGTH) {
      maxBytes = Math.min(maxBytes, MAX_RETENTION_FACTOR * (rowBytes + STRING_HEADER_BYTES));
    }
    if (offsets[end + 1]! - start > maxBytes) break;
  }
  return Math.max(end, row + 1);
}

/**
 * Returns the fastest encoding that decodes every row, or `undefined` if a row is not valid UTF-8.
 */
function detectEncoding(bytes: Buffer, offsets: Int32Array): 'latin1' | 'utf8' | undefined {
  const end = offsets.at(-1)!;
  const used = bytes.subarray(offsets[0], end);
  if (isAscii(used)) return 'latin1';
  // The buffer can be valid even though a character is split between two rows.
  for (let row = 1; offsets[row]! < end; row++) {
    if (isContinuationByte(bytes[offsets[row]!]!)) return undefined;
  }
  return isUtf8(used) ? 'utf8' : undefined;
}
