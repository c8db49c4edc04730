import { type Column, getBit, getLayout, isNull, viewAs } from './column.ts';

const FNV_PRIME = 0x01000193;

const mix = (hash: number, word: number): number => Math.imul(hash ^ word, FNV_PRIME);

/** Returns the 32-bit FNV-1a hash of the value at `row`, which continues from `hash`. */
export function hashValue(column: Column, row: number, hash: number): number {
  if (isNull(column, row)) return mix(hash, -1);
  const { offsets, data, children, dictionary } = column;
  if (dictionary) return hashValue(dictionary, viewAs(Int32Array, data)[row]!, hash);
  const { storage, width } = getLayout(column.type);
  if (storage === 'bits') return mix(hash, Number(getBit(data, row)));
  if (storage === 'struct')
    return children.reduce((sum, child) => hashValue(child, row, sum), hash);
  const start = storage === 'fixed' ? row * width : offsets[row]!;
  const end = storage === 'fixed' ? start + width : offsets[row + 1]!;
  hash = mix(hash, end - start);
  for (let i = start; i < end; i++)
    hash = storage === 'list' ? hashValue(children[0]!, i, hash) : mix(hash, data[i]!);
  return hash;
}
