// JSON's values get the types that Spark's parse_json() would assign to them.
import { Decimal } from '../../sdk/index.ts';
import type { TypeSpec } from '../../sdk/types/index.ts';
import { getLayout } from '../../arrow/index.ts';
import { describeClass, formatFieldAccess, prependErrorPath, ValueError } from '../errors.ts';
import { MAX_VARIANT_DEPTH, PrimitiveType } from './variant-format.ts';
import { CompositeWriter } from '../writer.ts';
import { BinaryWriter } from './binary.ts';
import { toEpochDays, toLocalEpochNanos } from './calendar.ts';
import { isDecimal, POWERS_OF_TEN, toUnscaled } from './digits.ts';
import { getTypedArrayTag } from './numbers.ts';
import { isRecord, type Row } from './struct.ts';
import { VariantBuffer } from './variant-buffer.ts';

const MAX_DIGITS = 38;
/** An error's path omits the segments below this depth. */
const MAX_ERROR_PATH_DEPTH = 20;

export class VariantWriter extends CompositeWriter<[value: BinaryWriter, metadata: BinaryWriter]> {
  readonly #valueBuffer = new VariantBuffer();
  readonly #metadataBuffer = new VariantBuffer();
  // Most rows have the same keys as the previous row, so its dictionary is reused while this row's
  // keys arrive in the same order. The first `#keyCount` keys belong to this row.
  #keys: string[] = [];
  #ids = new Map<string, number>();
  #keyCount = 0;
  #metadata: Uint8Array | undefined;

  constructor(type: TypeSpec) {
    const [value, metadata] = getLayout(type).children;
    super(type, [new BinaryWriter(value!.type), new BinaryWriter(metadata!.type)]);
  }

  write(value: unknown): void {
    if (value === undefined || (value === null && this.type.nullable)) {
      return this.writeNullOrThrow(value, 'a value');
    }
    this.#valueBuffer.size = this.#keyCount = 0;
    this.#write(value, 0);
    this.#dropUnusedKeys();
    if (!this.#metadata) {
      this.#metadataBuffer.size = 0;
      this.#metadataBuffer.writeMetadata(this.#keys);
      this.#metadata = this.#metadataBuffer.getBytes();
    }
    this.children[0].write(this.#valueBuffer.getBytes());
    this.children[1].write(this.#metadata);
    this.length++;
  }

  #getKeyId(key: string): number {
    if (this.#keys[this.#keyCount] === key) return this.#keyCount++;
    const id = this.#ids.get(key);
    if (id !== undefined && id < this.#keyCount) return id;
    this.#dropUnusedKeys();
    this.#ids.set(this.#checkText(key), this.#keyCount);
    this.#keys.push(key);
    this.#metadata = undefined;
    return this.#keyCount++;
  }

  #dropUnusedKeys(): void {
    while (this.#keys.length > this.#keyCount) {
      this.#ids.delete(this.#keys.pop()!);
      this.#metadata = undefined;
    }
  }

  #checkText(text: string): string {
    if (text.isWellFormed()) return text;
    throw this.createValueError(text, 'it has an unpaired surrogate.');
  }

  #write(value: unknown, depth: number): void {
    const buffer = this.#valueBuffer;
    if (value == null) buffer.writePrimitiveHeader(PrimitiveType.null);
    else if (typeof value === 'string') buffer.writeString(this.#checkText(value));
    else if (typeof value === 'number') this.#writeNumber(value);
    else if (typeof value === 'boolean')
      buffer.writePrimitiveHeader(value ? PrimitiveType.true : PrimitiveType.false);
    else if (typeof value === 'bigint') this.#writeInteger(value);
    else if (depth >= MAX_VARIANT_DEPTH) {
      const reason = `it contains itself, or nests more than ${MAX_VARIANT_DEPTH} levels deep.`;
      throw new ValueError('Cannot store a value as VARIANT', reason);
    } else if (Array.isArray(value)) this.#writeArray(value, depth);
    else if (value.constructor === Object && !hasToJson(value))
      this.#writeObject(value as Row, depth);
    else this.#writeInstance(value, depth);
  }

  #writeInstance(value: object, depth: number): void {
    if (isDecimal(value)) this.#writeDecimal(value);
    else if (value instanceof Uint8Array) this.#valueBuffer.writeBinary(value);
    else if (getTypedArrayTag(value)) this.#writeArray(value as ArrayLike<unknown>, depth);
    else if (value instanceof Temporal.PlainDate) {
      this.#valueBuffer.writePrimitiveHeader(PrimitiveType.date);
      this.#valueBuffer.writeSigned(toEpochDays(value), 4);
    } else if (value instanceof Temporal.PlainDateTime) {
      this.#writeTimestamp(PrimitiveType.timestampNtz, toLocalEpochNanos(value), value);
    } else if (value instanceof Temporal.Instant) {
      this.#writeTimestamp(PrimitiveType.timestamp, value.epochNanoseconds, value);
    } else if (value instanceof Date) {
      if (Number.isNaN(value.getTime()))
        throw this.createValueError(value, 'it is an invalid Date.');
      this.#writeTimestamp(PrimitiveType.timestamp, BigInt(value.getTime()) * 1_000_000n, value);
    } else if (value instanceof Map && value.keys().every((key) => typeof key === 'string')) {
      this.#writeObject(Object.fromEntries(value), depth);
    } else if (hasToJson(value)) {
      this.#write(value.toJSON(), depth + 1);
    } else if (JSON.isRawJSON(value)) {
      this.#write(parseExactly((value as { rawJSON: string }).rawJSON), depth);
    } else if (isRecord(value)) this.#writeObject(value, depth);
    else throw this.createValueError(value, `${describeClass(value)} has no JSON form.`);
  }

  #writeArray(array: ArrayLike<unknown>, depth: number): void {
    const start = this.#valueBuffer.size;
    const offsets: number[] = [];
    try {
      for (let i = 0; i < array.length; i++) {
        offsets.push(this.#valueBuffer.size - start);
        this.#write(array[i], depth + 1);
      }
    } catch (error) {
      throw depth < MAX_ERROR_PATH_DEPTH
        ? prependErrorPath(error, `[${offsets.length - 1}]`)
        : error;
    }
    this.#valueBuffer.insertContainerHeader(start, offsets);
  }

  #writeObject(object: Row, depth: number): void {
    const start = this.#valueBuffer.size;
    const offsets: number[] = [];
    const ids: number[] = [];
    // Spark finds a field by binary search, in the order of UTF-16 units.
    for (const key of Object.keys(object).sort()) {
      const field = object[key];
      if (field === undefined) continue;
      ids.push(this.#getKeyId(key));
      offsets.push(this.#valueBuffer.size - start);
      try {
        this.#write(field, depth + 1);
      } catch (error) {
        throw depth < MAX_ERROR_PATH_DEPTH
          ? prependErrorPath(error, formatFieldAccess(key), true)
          : error;
      }
    }
    this.#valueBuffer.insertContainerHeader(start, offsets, ids);
  }

  #writeNumber(value: number): void {
    if (Number.isSafeInteger(value) && !Object.is(value, -0)) return this.#writeInteger(value);
    // These numbers are formatted with an exponent, or are not finite.
    if (!(Math.abs(value) >= 1e-6 && Math.abs(value) < 2 ** 53))
      return this.#valueBuffer.writeDouble(value);
    for (let scale = 1; scale <= 9; scale++) {
      const unscaled = Math.round(value * POWERS_OF_TEN[scale]!);
      if (Math.abs(unscaled) >= 1e15) break;
      if (unscaled / POWERS_OF_TEN[scale]! === value) return this.#writeScaled(unscaled, scale);
    }
    this.#writeDecimal(new Decimal(value));
  }

  #writeInteger(value: number | bigint): void {
    const size = value < 0 ? -Number(value) - 1 : Number(value);
    const widthIndex = size < 2 ** 7 ? 0 : size < 2 ** 15 ? 1 : size < 2 ** 31 ? 2 : 3;
    if (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value) {
      return this.#writeDecimal(new Decimal(String(value)));
    }
    this.#valueBuffer.writePrimitiveHeader(PrimitiveType.int8 + widthIndex);
    this.#valueBuffer.writeSigned(value, 1 << widthIndex);
  }

  #writeDecimal(value: Decimal): void {
    const scale = Math.max(0, value.c.length - 1 - value.e);
    const unscaled = scale <= MAX_DIGITS ? toUnscaled(value, MAX_DIGITS, scale) : undefined;
    if (unscaled === undefined)
      throw this.createValueError(value, `it has more than ${MAX_DIGITS} digits.`);
    this.#writeScaled(unscaled, scale);
  }

  #writeScaled(unscaled: number | bigint, scale: number): void {
    const size = unscaled < 0 ? -unscaled : unscaled;
    const widthIndex = size < 1e9 && scale <= 9 ? 0 : size < 1e18 && scale <= 18 ? 1 : 2;
    this.#valueBuffer.writePrimitiveHeader(PrimitiveType.decimal4 + widthIndex);
    this.#valueBuffer.writeSigned(scale, 1);
    this.#valueBuffer.writeSigned(unscaled, 4 << widthIndex);
  }

  #writeTimestamp(kind: number, nanos: bigint, value: object): void {
    if (nanos % 1000n) throw this.createValueError(value, 'it is finer than a microsecond.');
    this.#valueBuffer.writePrimitiveHeader(kind);
    this.#valueBuffer.writeSigned(nanos / 1000n, 8);
  }
}

function hasToJson(value: object): value is { toJSON(): unknown } {
  return typeof (value as Row).toJSON === 'function';
}

function parseExactly(json: string): unknown {
  if (/^-?\d+$/.test(json)) return BigInt(json);
  return /^[-\d]/.test(json) ? new Decimal(json) : JSON.parse(json);
}
