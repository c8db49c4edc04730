// VOID, BOOLEAN, and the integer and floating-point types.
import {
  getNumericKind,
  type NumericArray,
  type SpecOf,
  type TypeSpec,
} from '../../sdk/types/index.ts';
import {
  type ArrayView,
  type Column,
  getBit,
  NO_BYTES,
  packBits,
  viewAs,
} from '../../arrow/index.ts';
import { createReadError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { FixedWidthWriter, Writer } from '../writer.ts';

const TYPED_ARRAY_CLASSES = {
  byte: Int8Array,
  short: Int16Array,
  int: Int32Array,
  long: BigInt64Array,
  float: Float32Array,
  double: Float64Array,
  // For asEpochDays() and asEpochMicros().
  date: Int32Array,
  timestamp: BigInt64Array,
} as const;

function getTypedArrayClass({ kind }: TypeSpec): ArrayView<NumericArray> & { name: string } {
  return TYPED_ARRAY_CLASSES[kind as keyof typeof TYPED_ARRAY_CLASSES];
}

/** Returns the name of the typed array class for `type`, if there is one. */
export function getTypedArrayName(type: TypeSpec): string | undefined {
  if (type.codec) return undefined;
  return type.kind === 'long' || getNumericKind(type) ? getTypedArrayClass(type).name : undefined;
}

/** Returns the class name of a typed array. For a Buffer it returns 'Uint8Array'. */
export function getTypedArrayTag(value: unknown): string | undefined {
  if (!ArrayBuffer.isView(value) || value instanceof DataView) return undefined;
  return (value as NumericArray)[Symbol.toStringTag];
}

export function getNumericValues(column: Column): NumericArray {
  return viewAs(getTypedArrayClass(column.type), column.data);
}

/** Returns the 64-bit integer at `row`. The result is exact only if it is a safe integer. */
export function getInt64(words: Int32Array, row: number): number {
  return words[2 * row + 1]! * 2 ** 32 + (words[2 * row]! >>> 0);
}

/** Stores the safe integer `value` as the 64-bit integer at `row`. */
export function setInt64(words: Int32Array, row: number, value: number): void {
  words[2 * row] = value;
  words[2 * row + 1] = Math.floor(value / 2 ** 32);
}

export function createBooleanReader(_: TypeSpec, { data }: Column): Reader {
  return (row) => getBit(data, row);
}

// V8 records type feedback for each function literal, so each common array type has a separate one.
export function createNumberReader(type: TypeSpec, column: Column): Reader {
  const values = getNumericValues(column);
  if (type.kind === 'int') return (row) => values[row];
  if (type.kind === 'double') return (row) => values[row];
  return (row) => values[row];
}

export function createLongReader(type: SpecOf<'long'>, column: Column, path: string): Reader {
  const values = viewAs(BigInt64Array, column.data);
  if (!type.as) return (row) => values[row];
  const words = viewAs(Int32Array, column.data);
  return (row) => {
    const value = getInt64(words, row);
    if (Number.isSafeInteger(value)) return value;
    throw createReadError(
      `${values[row]}`,
      type,
      path,
      'a number cannot represent it exactly. Remove .asNumber().',
    );
  };
}

export class VoidWriter extends Writer {
  readonly byteLength = 0;

  write(value: unknown): void {
    this.writeNullOrThrow(value, 'null');
  }

  protected writeNullSlot(): void {
    this.length++;
  }

  protected transferBuffers(column: Column): void {
    column.validity = NO_BYTES;
  }
}

export class BooleanWriter extends FixedWidthWriter<Uint8Array> {
  constructor(type: TypeSpec) {
    super(type, Uint8Array);
  }

  write(value: unknown): void {
    if (typeof value !== 'boolean') return this.writeNullOrThrow(value, 'a boolean');
    const row = this.addRows(1);
    this.values[row] = value ? 1 : 0;
  }

  protected override transferBuffers(column: Column): void {
    super.transferBuffers(column);
    const flags = column.data;
    column.data = packBits(column.length, (row) => flags[row] === 1);
  }
}

abstract class NumericWriter<T extends NumericArray> extends FixedWidthWriter<T> {
  constructor(type: TypeSpec) {
    super(type, getTypedArrayClass(type) as ArrayView<NumericArray> as ArrayView<T>);
  }

  override writeAll(values: ArrayLike<unknown>, start = 0, end: number = values.length): void {
    if (values.constructor !== this.values.constructor) return super.writeAll(values, start, end);
    const row = this.addRows(end - start);
    const isWholeArray = end - start === values.length;
    this.values.set((isWholeArray ? values : (values as T).subarray(start, end)) as never, row);
  }

  protected throwInvalidInteger(value: number | bigint): never {
    const isInteger = typeof value === 'bigint' || Number.isInteger(value);
    throw this.createValueError(value, isInteger ? 'it is out of range.' : 'it is not an integer.');
  }
}

export class IntWriter extends NumericWriter<Int8Array | Int16Array | Int32Array> {
  readonly #unusedBits = 32 - 8 * this.values.BYTES_PER_ELEMENT;

  write(value: unknown): void {
    if (typeof value !== 'number' && typeof value !== 'bigint') {
      return this.writeNullOrThrow(value, 'a number');
    }
    const number = Number(value);
    if ((number << this.#unusedBits) >> this.#unusedBits !== number)
      this.throwInvalidInteger(value);
    const row = this.addRows(1);
    this.values[row] = number;
  }
}

export class LongWriter extends NumericWriter<BigInt64Array> {
  write(value: unknown): void {
    if (typeof value !== 'bigint') return this.#writeNumber(value);
    if (BigInt.asIntN(64, value) !== value) this.throwInvalidInteger(value);
    const row = this.addRows(1);
    this.values[row] = value;
  }

  #words: Int32Array = new Int32Array(0);
  #wordsSource: BigInt64Array | undefined;

  // Writes two 32-bit words, because BigInt(value) would allocate.
  #writeNumber(value: unknown): void {
    if (typeof value !== 'number') return this.writeNullOrThrow(value, 'a bigint');
    if (!Number.isInteger(value)) this.throwInvalidInteger(value);
    if (!Number.isSafeInteger(value)) {
      throw this.createValueError(value, 'a number this large may have lost digits. Use a bigint.');
    }
    const row = this.addRows(1);
    if (this.#wordsSource !== this.values)
      this.#words = viewAs(Int32Array, (this.#wordsSource = this.values));
    setInt64(this.#words, row, value);
  }
}

export class FloatWriter extends NumericWriter<Float32Array> {
  write(value: unknown): void {
    if (typeof value !== 'number') return this.writeNullOrThrow(value, 'a number');
    if (Math.abs(Math.fround(value)) === Infinity && Number.isFinite(value)) {
      throw this.createValueError(value, 'it is out of range.');
    }
    const row = this.addRows(1);
    this.values[row] = value;
  }
}

export class DoubleWriter extends NumericWriter<Float64Array> {
  write(value: unknown): void {
    if (typeof value !== 'number') return this.writeNullOrThrow(value, 'a number');
    const row = this.addRows(1);
    this.values[row] = value;
  }
}
