import { type Column, getBit, getLayout, isNull } from '../../../arrow/index.ts';

/**
 * Returns true if `rowCount` rows of two columns have the same bytes. The columns must have the
 * same type, and no dictionary.
 */
export function areRowsEqual(
  left: Column,
  leftRow: number,
  right: Column,
  rightRow: number,
  rowCount = 1,
): boolean {
  const { storage, width } = getLayout(left.type);
  const areValuesEqual = (i: number, k: number): boolean => {
    if (storage === 'bits') return getBit(left.data, i) === getBit(right.data, k);
    if (storage === 'fixed') return areBytesEqual(left, i * width, right, k * width, width);
    if (storage === 'struct')
      return left.children.every((child, c) => areRowsEqual(child, i, right.children[c]!, k));
    const [leftStart, rightStart] = [left.offsets[i]!, right.offsets[k]!];
    const length = left.offsets[i + 1]! - leftStart;
    if (length !== right.offsets[k + 1]! - rightStart) return false;
    return storage === 'bytes'
      ? areBytesEqual(left, leftStart, right, rightStart, length)
      : areRowsEqual(left.children[0]!, leftStart, right.children[0]!, rightStart, length);
  };
  for (let i = leftRow, k = rightRow; i < leftRow + rowCount; i++, k++) {
    if (isNull(left, i) !== isNull(right, k)) return false;
    if (!isNull(left, i) && !areValuesEqual(i, k)) return false;
  }
  return true;
}

function areBytesEqual(
  { data: left }: Column,
  leftStart: number,
  { data: right }: Column,
  rightStart: number,
  length: number,
): boolean {
  for (let i = 0; i < length; i++) if (left[leftStart + i] !== right[rightStart + i]) return false;
  return true;
}
