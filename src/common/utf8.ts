// Converts between offsets in UTF-8 bytes and in UTF-16 units.

export const isContinuationByte = (byte: number): boolean => (byte & 0xc0) === 0x80;

/**
 * Counts the UTF-16 units that start in `byte`: none in a continuation, two in a four-byte lead.
 */
function countUnitsInByte(byte: number): number {
  return byte >= 0xf0 ? 2 : isContinuationByte(byte) ? 0 : 1;
}

/** Like `countUnitsInByte`, for four bytes at once. The multiplication sums the four counts. */
function countUnitsInWord(word: number): number {
  const continuations = (word & ~(word << 1) & 0x80808080) >>> 7;
  const longLeads = (word & (word << 1) & (word << 2) & (word << 3) & 0x80808080) >>> 7;
  return Math.imul(0x01010101 - continuations + longLeads, 0x01010101) >>> 24;
}

export function countUtf16Units(view: DataView, offset: number, end: number): number {
  let unitCount = 0;
  for (; offset + 4 <= end; offset += 4) unitCount += countUnitsInWord(view.getInt32(offset, true));
  for (; offset < end; offset++) unitCount += countUnitsInByte(view.getUint8(offset));
  return unitCount;
}

/** Returns the byte offset that is `unitCount` UTF-16 units after `offset`. */
export function skipUtf16Units(
  view: DataView,
  offset: number,
  unitCount: number,
  end: number,
): number {
  // No more than five units start in four bytes.
  for (; unitCount >= 5; offset += 4) unitCount -= countUnitsInWord(view.getInt32(offset, true));
  for (; unitCount > 0; offset++) unitCount -= countUnitsInByte(view.getUint8(offset));
  while (offset < end && isContinuationByte(view.getUint8(offset))) offset++;
  return offset;
}
