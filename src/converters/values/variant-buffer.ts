// The buffer in which one VARIANT is encoded.
import { ValueError } from '../errors.ts';
import {
  BasicType,
  MAX_SHORT_STRING,
  MAX_VARIANT_BYTES,
  METADATA_VERSION,
  PrimitiveType,
} from './variant-format.ts';

function getByteWidth(max: number): number {
  return max <= 0xff ? 1 : max <= 0xffff ? 2 : max <= 0xffffff ? 3 : 4;
}

export class VariantBuffer {
  #bytes = Buffer.alloc(256);
  size = 0;

  getBytes(): Uint8Array {
    return new Uint8Array(this.#bytes.buffer, 0, this.size);
  }

  writePrimitiveHeader(kind: number): void {
    this.#writeUnsigned(kind << 2, 1);
  }

  /** Writes a little-endian two's complement integer. */
  writeSigned(value: number | bigint, width: number): void {
    const position = this.#allocate(width);
    if (width <= 4) this.#writeAt(Number(value), position, width);
    else {
      this.#bytes.writeBigInt64LE(BigInt.asIntN(64, BigInt(value)), position);
      if (width === 16) this.#bytes.writeBigInt64LE(BigInt(value) >> 64n, position + 8);
    }
  }

  writeDouble(value: number): void {
    this.writePrimitiveHeader(PrimitiveType.double);
    const position = this.#allocate(8);
    this.#bytes.writeDoubleLE(value, position);
  }

  writeBinary(value: Uint8Array): void {
    this.writePrimitiveHeader(PrimitiveType.binary);
    this.#writeUnsigned(value.length, 4);
    const position = this.#allocate(value.length);
    this.#bytes.set(value, position);
  }

  writeString(value: string): void {
    const size = Buffer.byteLength(value);
    if (size <= MAX_SHORT_STRING) this.#writeUnsigned((size << 2) | BasicType.shortString, 1);
    else {
      this.writePrimitiveHeader(PrimitiveType.string);
      this.#writeUnsigned(size, 4);
    }
    const position = this.#allocate(size);
    this.#bytes.write(value, position);
  }

  /**
   * Turns the values written since `start` into an array, or with `ids` into an object. The
   * header's size depends on their total size, so it is inserted afterwards.
   */
  insertContainerHeader(start: number, offsets: number[], ids?: number[]): void {
    const dataSize = this.size - start;
    const isLarge = offsets.length > 0xff ? 1 : 0;
    const width = getByteWidth(dataSize);
    const idWidth = ids ? getByteWidth(ids.reduce((max, id) => Math.max(max, id), 0)) : 0;
    const countWidth = isLarge ? 4 : 1;
    const headerSize = 1 + countWidth + offsets.length * (idWidth + width) + width;
    this.#allocate(headerSize);
    this.#bytes.copyWithin(start + headerSize, start, start + dataSize);
    const header = ids
      ? (isLarge << 6) | ((idWidth - 1) << 4) | BasicType.object
      : (isLarge << 4) | BasicType.array;
    let position = this.#writeAt(header | ((width - 1) << 2), start, 1);
    position = this.#writeAt(offsets.length, position, countWidth);
    if (ids) for (const id of ids) position = this.#writeAt(id, position, idWidth);
    for (const offset of offsets) position = this.#writeAt(offset, position, width);
    this.#writeAt(dataSize, position, width);
  }

  /** Writes the dictionary of keys, which is a VARIANT's second part. */
  writeMetadata(keys: readonly string[]): void {
    const text = keys.join('');
    const size = Buffer.byteLength(text);
    const width = getByteWidth(Math.max(size, keys.length));
    this.#writeUnsigned(((width - 1) << 6) | METADATA_VERSION, 1);
    this.#writeUnsigned(keys.length, width);
    let offset = 0;
    this.#writeUnsigned(offset, width);
    for (const key of keys) this.#writeUnsigned((offset += Buffer.byteLength(key)), width);
    const position = this.#allocate(size);
    this.#bytes.write(text, position);
  }

  #writeUnsigned(value: number, width: number): void {
    this.#writeAt(value, this.#allocate(width), width);
  }

  #writeAt(value: number, position: number, width: number): number {
    for (let i = 0; i < width; i++) this.#bytes[position + i] = value >> (8 * i);
    return position + width;
  }

  /** Appends `count` bytes and returns their offset. It may replace `#bytes`. */
  #allocate(count: number): number {
    const position = this.size;
    this.size += count;
    if (this.size > this.#bytes.length) {
      if (this.size > MAX_VARIANT_BYTES) {
        throw new ValueError('A VARIANT is too large', `the limit is ${MAX_VARIANT_BYTES} bytes.`);
      }
      const bytes = Buffer.alloc(Math.min(2 * this.size, MAX_VARIANT_BYTES));
      this.#bytes.copy(bytes);
      this.#bytes = bytes;
    }
    return position;
  }
}
