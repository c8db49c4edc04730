import { Decimal } from '../../sdk/index.ts';
import type { SpecOf } from '../../sdk/types/index.ts';
import { type Column, viewAs } from '../../arrow/index.ts';
import { createReadError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { FixedWidthWriter } from '../writer.ts';
import {
  isDecimal,
  POWERS_OF_TEN,
  SAFE_DIGITS,
  toDecimal,
  toExactNumber,
  toUnscaled,
} from './digits.ts';
import { getInt64, setInt64 } from './numbers.ts';

type DecimalSpec = SpecOf<'decimal'>;

export function createDecimalReader(type: DecimalSpec, { data }: Column, path: string): Reader {
  const { scale } = type;
  const words = viewAs(Int32Array, data);
  const longs = viewAs(BigInt64Array, data);

  function readUnscaled(row: number): number | bigint {
    const low = getInt64(words, 2 * row);
    const sign = low < 0 ? -1 : 0;
    if (words[4 * row + 2] === sign && words[4 * row + 3] === sign && Number.isSafeInteger(low)) {
      return low;
    }
    return (longs[2 * row + 1]! << 64n) | BigInt.asUintN(64, longs[2 * row]!);
  }

  if (!type.as) return (row) => toDecimal(readUnscaled(row), scale);
  if (type.as === 'string') return (row) => formatDecimal(readUnscaled(row), scale);
  return (row) => {
    const number = toExactNumber(readUnscaled(row), scale);
    if (number !== undefined) return number;
    const reason = 'a number cannot represent all its digits. Remove .asNumber().';
    throw createReadError(formatDecimal(readUnscaled(row), scale), type, path, reason);
  };
}

function formatDecimal(unscaled: number | bigint, scale: number): string {
  if (scale <= 0) return `${unscaled}${unscaled ? '0'.repeat(-scale) : ''}`;
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

export class DecimalWriter extends FixedWidthWriter<Int32Array> {
  declare readonly type: DecimalSpec;

  constructor(type: DecimalSpec) {
    super(type, Int32Array, 4);
  }

  write(value: unknown): void {
    if (typeof value === 'number' && this.#tryWriteExactNumber(value)) return;
    const decimal = isDecimal(value) ? value : this.#parse(value);
    if (!decimal) return this.writeNullOrThrow(value, 'a Decimal, a string, a number or a bigint');
    const unscaled = toUnscaled(decimal, this.type.precision, this.type.scale);
    if (unscaled === undefined) throw this.createValueError(value, 'it is out of range.');
    if (typeof unscaled === 'number') return this.#writeSafeInteger(unscaled);
    const row = this.addRows(1);
    for (let i = 0, rest = unscaled; i < 4; i++, rest >>= 32n) {
      this.values[4 * row + i] = Number(BigInt.asIntN(32, rest));
    }
  }

  /**
   * Writes `value` if it needs no rounding. Other numbers are rounded from their text, as in
   * Spark's cast.
   */
  #tryWriteExactNumber(value: number): boolean {
    const { precision, scale } = this.type;
    const factor = POWERS_OF_TEN[scale] ?? NaN;
    const unscaled = Math.round(value * factor);
    const limit = POWERS_OF_TEN[Math.min(precision, SAFE_DIGITS)]!;
    if (unscaled / factor !== value || Math.abs(unscaled) >= limit) return false;
    this.#writeSafeInteger(unscaled);
    return true;
  }

  #writeSafeInteger(unscaled: number): void {
    const row = this.addRows(1);
    setInt64(this.values, 2 * row, unscaled);
    setInt64(this.values, 2 * row + 1, unscaled < 0 ? -1 : 0);
  }

  #parse(value: unknown): Decimal | undefined {
    if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'bigint') return;
    try {
      return new Decimal(String(value).replace(/^\+(?!-)/, ''));
    } catch {
      throw this.createValueError(value, 'it is not a decimal number.');
    }
  }
}
