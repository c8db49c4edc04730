// Decompresses the LZ4 frame format into a buffer of a known size. Node has no LZ4, and the pure
// JavaScript libraries do not check bounds, so they return wrong bytes for corrupt input.
import { ArrowError } from './message.ts';
import { asBuffer } from './column.ts';

const MAGIC = 0x184d2204;
const HAS_BLOCK_CHECKSUMS = 0x10;
const HAS_CONTENT_SIZE = 0x08;
const MIN_MATCH = 4;

const createCorruptError = (): ArrowError =>
  new ArrowError('An LZ4-compressed Arrow buffer is corrupt.');

export function decompressLz4(frame: Uint8Array, size: number): Uint8Array {
  const input = asBuffer(frame);
  if (input.length < 11 || input.readUInt32LE(0) !== MAGIC) throw createCorruptError();
  const flags = input[4]!;
  const output = new Uint8Array(size);
  let written = 0;
  for (let offset = flags & HAS_CONTENT_SIZE ? 15 : 7; offset + 4 <= input.length;) {
    const header = input.readInt32LE(offset);
    if (header === 0) return output.subarray(0, written);
    const blockSize = header & 0x7fffffff;
    const block = input.subarray(offset + 4, offset + 4 + blockSize);
    if (block.length !== blockSize) break;
    // The top bit marks an uncompressed block.
    written =
      header < 0
        ? copyBytes(block, 0, blockSize, output, written)
        : decompressBlock(block, output, written);
    offset += 4 + blockSize + (flags & HAS_BLOCK_CHECKSUMS ? 4 : 0);
  }
  throw createCorruptError();
}

function decompressBlock(block: Uint8Array, output: Uint8Array, written: number): number {
  let offset = 0;
  const readLength = (nibble: number): number => {
    for (let hasMore = nibble === 15; hasMore; hasMore = block[offset++] === 255) {
      if (offset >= block.length) throw createCorruptError();
      nibble += block[offset]!;
    }
    return nibble;
  };
  while (offset < block.length) {
    const token = block[offset++]!;
    const literalCount = readLength(token >> 4);
    written = copyBytes(block, offset, literalCount, output, written);
    offset += literalCount;
    if (offset === block.length) break;
    const distance = block[offset++]! | (block[offset++]! << 8);
    if (offset > block.length || distance === 0 || distance > written) throw createCorruptError();
    written = copyBytes(
      output,
      written - distance,
      readLength(token & 15) + MIN_MATCH,
      output,
      written,
    );
  }
  return written;
}

/** Copies byte by byte, because a match may overlap its own output. */
function copyBytes(
  source: Uint8Array,
  start: number,
  count: number,
  target: Uint8Array,
  offset: number,
): number {
  if (start + count > source.length || offset + count > target.length) throw createCorruptError();
  for (let i = 0; i < count; i++) target[offset + i] = source[start + i]!;
  return offset + count;
}
