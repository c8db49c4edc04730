import {
  type Column,
  countUnsetBits,
  createColumn,
  getBit,
  getLayout,
  packBits,
  viewAs,
} from './column.ts';

/** Returns a copy of `rows` of `source`, in that order, without converting any value. */
export function takeRows(source: Column, rows: ArrayLike<number>): Column {
  const column = createColumn(source.type, rows.length);
  const { storage, width } = getLayout(source.type);
  if (storage === 'none') return { ...column, nullCount: rows.length };
  if (source.nullCount > 0) {
    column.validity = takeBits(source.validity, rows);
    column.nullCount = countUnsetBits(column.validity, rows.length);
  }
  if (source.dictionary) {
    column.dictionary = source.dictionary;
    column.data = takeFixed(source.data, 4, rows);
  } else if (storage === 'bits') column.data = takeBits(source.data, rows);
  else if (storage === 'fixed') column.data = takeFixed(source.data, width, rows);
  else if (storage === 'struct') column.children = source.children.map((c) => takeRows(c, rows));
  else takeRanges(source, rows, column);
  return column;
}

/** Returns a copy of the rows from `start` up to `end` of each column. */
export function sliceRows(columns: readonly Column[], start: number, end: number): Column[] {
  const rows = new Int32Array(end - start);
  for (let i = 0; i < rows.length; i++) rows[i] = start + i;
  return columns.map((column) => takeRows(column, rows));
}

/** Returns `column` in Arrow's plain layout. */
export function expandDictionary(column: Column): Column {
  if (!column.dictionary) return column;
  const indexes = viewAs(Int32Array, column.data).subarray(0, column.length);
  const { nullCount, validity } = column;
  return { ...takeRows(column.dictionary, indexes), nullCount, validity };
}

function takeBits(bits: Uint8Array, rows: ArrayLike<number>): Uint8Array {
  return packBits(rows.length, (i) => getBit(bits, rows[i]!));
}

function takeFixed(data: Uint8Array, width: number, rows: ArrayLike<number>): Uint8Array {
  const output = new Uint8Array(rows.length * width);
  const [from, to] =
    width < 4 ? [data, output] : [viewAs(Int32Array, data), viewAs(Int32Array, output)];
  const stride = width / from.BYTES_PER_ELEMENT;
  for (let i = 0, offset = 0; i < rows.length; i++) {
    for (let k = 0; k < stride; k++) to[offset++] = from[rows[i]! * stride + k]!;
  }
  return output;
}

function takeRanges(source: Column, rows: ArrayLike<number>, column: Column): void {
  const from = source.offsets;
  const to = (column.offsets = new Int32Array(rows.length + 1));
  for (let i = 0; i < rows.length; i++) to[i + 1] = to[i]! + from[rows[i]! + 1]! - from[rows[i]!]!;
  const [child] = source.children;
  if (!child) {
    column.data = new Uint8Array(to[rows.length]!);
    for (let i = 0; i < rows.length; i++) {
      column.data.set(source.data.subarray(from[rows[i]!], from[rows[i]! + 1]), to[i]);
    }
    return;
  }
  const elements = new Int32Array(to[rows.length]!);
  for (let i = 0; i < rows.length; i++) {
    for (let offset = to[i]!, element = from[rows[i]!]!; offset < to[i + 1]!;)
      elements[offset++] = element++;
  }
  column.children = [takeRows(child, elements)];
}
