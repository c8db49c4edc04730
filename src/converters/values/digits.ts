// Converts between decimals and unscaled integers. big.js stores a sign `s`, the digits `c` without
// leading or trailing zeros, and the exponent `e` of the first digit. Using these fields directly
// avoids formatting and parsing a string for every value.
import { Decimal } from '../../sdk/index.ts';

/** A number represents any decimal of this many digits exactly. */
export const SAFE_DIGITS = 15;
export const POWERS_OF_TEN: readonly number[] = Array.from({ length: 23 }, (_, n) =>
  Number(`1e${n}`),
);

const ZERO = new Decimal(0);

/** Also true for a value from the author's own copy of big.js. */
export function isDecimal(value: unknown): value is Decimal {
  if (value instanceof Decimal) return true;
  const valueClass = (value as object | undefined)?.constructor as
    | Partial<typeof Decimal>
    | undefined;
  return valueClass?.roundHalfUp === 1 && Array.isArray((value as Decimal).c);
}

/** `unscaled` is a bigint or a safe integer. */
export function toDecimal(unscaled: number | bigint, scale: number): Decimal {
  if (typeof unscaled === 'bigint') return new Decimal(`${unscaled}e${-scale}`);
  const decimal = new Decimal(ZERO);
  if (unscaled === 0) return decimal;
  let rest = Math.abs(unscaled);
  let length = 1;
  while (rest >= POWERS_OF_TEN[length]!) length++;
  decimal.s = unscaled < 0 ? -1 : 1;
  decimal.e = length - 1 - scale;
  for (; Math.floor(rest / 10) * 10 === rest; length--) rest /= 10;
  // oxlint-disable-next-line no-new-array -- it is filled from the end
  const digits = (decimal.c = new Array<number>(length));
  while (length > 0) {
    const tens = Math.floor(rest / 10);
    digits[--length] = (rest - tens * 10) | 0;
    rest = tens;
  }
  return decimal;
}

/** Returns the number whose shortest text is this decimal, if there is one. */
export function toExactNumber(unscaled: number | bigint, scale: number): number | undefined {
  // Both operands are exact, and so the quotient is the nearest number.
  if (typeof unscaled === 'number' && Math.abs(unscaled) < 1e15 && scale >= 0 && scale <= 22) {
    return unscaled / POWERS_OF_TEN[scale]!;
  }
  const decimal = toDecimal(unscaled, scale);
  const number = decimal.toNumber();
  return decimal.eq(number) ? number : undefined;
}

/**
 * Returns the value times 10^scale, rounded half-up, or `undefined` if that exceeds `precision`
 * digits.
 */
export function toUnscaled(
  { s: sign, e: exponent, c: digits }: Decimal,
  precision: number,
  scale: number,
): number | bigint | undefined {
  const length = exponent + 1 + scale;
  if (digits[0] === 0 || length < 0) return 0;
  if (length > precision) return undefined;
  const carry = length < digits.length && digits[length]! >= 5 ? 1 : 0;
  if (length > SAFE_DIGITS) {
    const magnitude = BigInt(digits.slice(0, length).join('').padEnd(length, '0')) + BigInt(carry);
    return carry && magnitude >= 10n ** BigInt(precision) ? undefined : BigInt(sign) * magnitude;
  }
  let magnitude = 0;
  for (let i = 0; i < length; i++)
    magnitude = magnitude * 10 + (i < digits.length ? digits[i]! : 0);
  magnitude += carry;
  return length === precision && magnitude === POWERS_OF_TEN[length] ? undefined : sign * magnitude;
}
