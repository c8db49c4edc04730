import { isUtf8 } from 'node:buffer';
import type { SpecOf, Variant } from '../../sdk/types/index.ts';
import { asBuffer, type Column } from '../../arrow/index.ts';
import { ValueError } from '../errors.ts';
import {
  BasicType,
  JSON_NULL,
  MAX_VARIANT_DEPTH,
  METADATA_VERSION,
  PrimitiveType,
} from './variant-format.ts';
import type { Reader } from '../reader.ts';
import { toPlainDate, toPlainDateTime } from './calendar.ts';
import { toDecimal, toExactNumber } from './digits.ts';
import { MIN_SLICE_LENGTH } from './string-read.ts';

export function createVariantReader(
  type: SpecOf<'variant'>,
  { children }: Column,
  path: string,
): Reader {
  const decoder = new VariantDecoder(children[0]!, children[1]!);
  return (row) => {
    try {
      return decoder.decode(row) ?? (type.rawNull ? JSON_NULL : null);
    } catch (error) {
      // Temporal, Buffer and this file all report a bad value with a RangeError.
      if (!(error instanceof RangeError)) throw error;
      throw new ValueError('Cannot read a VARIANT', error.message, path);
    }
  };
}

const WINDOW_BYTES = 4096;

const createMalformedError = (): RangeError => new RangeError('its bytes are malformed.');

/** The bytes of one row. Every read is checked against its bounds. */
class RowBytes {
  readonly bytes: Buffer;
  readonly #offsets: Int32Array;
  start = 0;
  end = 0;
  /** The bytes from `#windowStart` on, as Latin-1. Short ASCII strings are sliced from it. */
  #window = '';
  #windowStart = 0;

  constructor({ data, offsets }: Column) {
    this.bytes = asBuffer(data);
    this.#offsets = offsets;
  }

  moveTo(row: number): void {
    this.start = this.#offsets[row]!;
    this.end = this.#offsets[row + 1]!;
  }

  /** Returns `offset`, or throws if the row has fewer than `size` bytes from there. */
  checkBounds(offset: number, size: number): number {
    if (offset + size > this.end) throw createMalformedError();
    return offset;
  }

  readUnsigned(offset: number, size: number): number {
    this.checkBounds(offset, size);
    return size === 1 ? this.bytes[offset]! : this.bytes.readUIntLE(offset, size);
  }

  readText(offset: number, size: number): string {
    const end = this.checkBounds(offset, size) + size;
    if (size < MIN_SLICE_LENGTH && this.#isAscii(offset, end))
      return this.#sliceWindow(offset, end);
    const text = this.bytes.toString('utf8', offset, end);
    if (!text.includes('\ufffd') || isUtf8(this.bytes.subarray(offset, end))) return text;
    throw new RangeError('a string in it is not valid UTF-8.');
  }

  #isAscii(offset: number, end: number): boolean {
    let bits = 0;
    while (offset < end) bits |= this.bytes[offset++]!;
    return bits < 0x80;
  }

  #sliceWindow(offset: number, end: number): string {
    if (offset < this.#windowStart || end > this.#windowStart + this.#window.length) {
      // Fields are read in the order of their names, so the next offset may be a lower one.
      this.#windowStart = Math.max(this.start, offset - WINDOW_BYTES / 2);
      this.#window = this.bytes.toString('latin1', this.#windowStart, offset + WINDOW_BYTES / 2);
    }
    return this.#window.slice(offset - this.#windowStart, end - this.#windowStart);
  }
}

class VariantDecoder {
  readonly #value: RowBytes;
  readonly #metadata: RowBytes;
  #keys: string[] = [];
  #keysStart = 0;
  #keysSize = -1;
  // Offsets can point at shared bytes, which would let a small value expand without limit. Decoding
  // a well-formed value never reads more bytes than the value has.
  #remainingBytes = 0;

  constructor(value: Column, metadata: Column) {
    this.#value = new RowBytes(value);
    this.#metadata = new RowBytes(metadata);
  }

  decode(row: number): Variant {
    this.#metadata.moveTo(row);
    if (!this.#hasSameKeys()) this.#readKeys();
    this.#value.moveTo(row);
    this.#remainingBytes = this.#value.end - this.#value.start;
    return this.#read(this.#value.start, 0);
  }

  /** Most rows have the same keys as the previous row. */
  #hasSameKeys(): boolean {
    const { bytes, start, end } = this.#metadata;
    if (end - start !== this.#keysSize) return false;
    for (let i = start, k = this.#keysStart; i < end;) if (bytes[i++] !== bytes[k++]) return false;
    return true;
  }

  #readKeys(): void {
    const metadata = this.#metadata;
    const header = metadata.readUnsigned(metadata.start, 1);
    if ((header & 15) !== METADATA_VERSION) throw createMalformedError();
    const width = (header >> 6) + 1;
    const count = metadata.readUnsigned(metadata.start + 1, width);
    const offsets = metadata.checkBounds(metadata.start + 1 + width, (count + 1) * width);
    const textStart = offsets + (count + 1) * width;
    this.#keys = Array.from({ length: count }, (_, id) => {
      const start = metadata.readUnsigned(offsets + id * width, width);
      const end = metadata.readUnsigned(offsets + (id + 1) * width, width);
      if (end < start) throw createMalformedError();
      return metadata.readText(textStart + start, end - start);
    });
    this.#keysStart = metadata.start;
    this.#keysSize = metadata.end - metadata.start;
  }

  #consumeBudget(size: number): number {
    if ((this.#remainingBytes -= size) < 0) throw createMalformedError();
    return size;
  }

  #read(offset: number, depth: number): Variant {
    const header = this.#value.readUnsigned(offset, this.#consumeBudget(1));
    const info = header >> 2;
    if ((header & 3) === BasicType.primitive) return this.#readPrimitive(info, offset + 1);
    if ((header & 3) === BasicType.shortString)
      return this.#value.readText(offset + 1, this.#consumeBudget(info));
    if (depth >= MAX_VARIANT_DEPTH) {
      throw new RangeError(`it nests more than ${MAX_VARIANT_DEPTH} levels deep.`);
    }
    return (header & 3) === BasicType.object
      ? this.#readObject(info, offset + 1, depth + 1)
      : this.#readArray(info, offset + 1, depth + 1);
  }

  #readObject(info: number, offset: number, depth: number): Variant {
    const value = this.#value;
    const countWidth = info & 16 ? 4 : 1;
    const idWidth = ((info >> 2) & 3) + 1;
    const width = (info & 3) + 1;
    const count = value.readUnsigned(offset, countWidth);
    const ids = offset + countWidth;
    const offsets = ids + count * idWidth;
    const data = offsets + (count + 1) * width;
    const object: Record<string, Variant> = {};
    for (let i = 0; i < count; i++) {
      const key = this.#keys[value.readUnsigned(ids + i * idWidth, idWidth)];
      if (key === undefined) throw createMalformedError();
      const field = this.#read(data + value.readUnsigned(offsets + i * width, width), depth);
      if (key !== '__proto__') object[key] = field;
      else Object.defineProperties(object, Object.getOwnPropertyDescriptors({ [key]: field }));
    }
    return object;
  }

  #readArray(info: number, offset: number, depth: number): Variant {
    const value = this.#value;
    const countWidth = info & 4 ? 4 : 1;
    const width = (info & 3) + 1;
    const count = value.readUnsigned(offset, countWidth);
    const offsets = offset + countWidth;
    const data = offsets + (count + 1) * width;
    value.checkBounds(offsets, this.#consumeBudget(count * width));
    // oxlint-disable-next-line no-new-array -- push() would allocate a capacity of 17
    const array = new Array<Variant>(count);
    for (let i = 0; i < count; i++) {
      array[i] = this.#read(data + value.readUnsigned(offsets + i * width, width), depth);
    }
    return array;
  }

  #readPrimitive(kind: number, offset: number): Variant {
    const value = this.#value;
    switch (kind) {
      case PrimitiveType.null:
        return null;
      case PrimitiveType.true:
        return true;
      case PrimitiveType.false:
        return false;
      case PrimitiveType.int8:
      case PrimitiveType.int16:
      case PrimitiveType.int32:
      case PrimitiveType.int64:
        return this.#readInteger(offset, 1 << (kind - PrimitiveType.int8));
      case PrimitiveType.float:
        return value.bytes.readFloatLE(value.checkBounds(offset, 4));
      case PrimitiveType.double:
        return value.bytes.readDoubleLE(value.checkBounds(offset, 8));
      case PrimitiveType.decimal4:
      case PrimitiveType.decimal8:
      case PrimitiveType.decimal16:
        return this.#readDecimal(offset, 4 << (kind - PrimitiveType.decimal4));
      case PrimitiveType.date:
        return toPlainDate(Number(this.#readInteger(offset, 4)));
      case PrimitiveType.timestamp:
        return new Temporal.Instant(BigInt(this.#readInteger(offset, 8)) * 1000n);
      case PrimitiveType.timestampNtz:
        return toPlainDateTime(BigInt(this.#readInteger(offset, 8)) * 1000n);
      case PrimitiveType.string:
        return value.readText(offset + 4, this.#consumeBudget(value.readUnsigned(offset, 4)));
      case PrimitiveType.binary: {
        const size = this.#consumeBudget(value.readUnsigned(offset, 4));
        return new Uint8Array(
          value.bytes.subarray(value.checkBounds(offset + 4, size), offset + 4 + size),
        );
      }
      case PrimitiveType.uuid: {
        const hex = value.bytes.toString('hex', value.checkBounds(offset, 16), offset + 16);
        return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
      }
      default:
        throw new RangeError(`it contains a value of the unknown type ${kind}.`);
    }
  }

  /** Returns a number for a safe integer, and otherwise a bigint. */
  #readInteger(offset: number, size: number): number | bigint {
    const { bytes } = this.#value;
    this.#value.checkBounds(offset, size);
    if (size <= 4) return bytes.readIntLE(offset, size);
    let value = bytes.readBigInt64LE(offset + size - 8);
    if (size === 16) value = (value << 64n) | bytes.readBigUInt64LE(offset);
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }

  #readDecimal(offset: number, size: number): Variant {
    const scale = this.#value.readUnsigned(offset, 1);
    const unscaled = this.#readInteger(offset + 1, size);
    if (scale === 0) return unscaled;
    const number = toExactNumber(unscaled, scale);
    const isSafe = number !== undefined && Math.abs(number) <= Number.MAX_SAFE_INTEGER;
    return isSafe ? number : toDecimal(unscaled, scale);
  }
}
