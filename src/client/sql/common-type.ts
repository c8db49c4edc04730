// Spark casts the elements of an array or a map to a common type. These checks reject a parameter
// in which that cast would change a value.
import Big from 'big.js';

export const MAX_DECIMAL_DIGITS = 38;

type Numeric = number | bigint | Big;

/**
 * Throws unless `values`, and recursively their elements and fields, have a lossless common type.
 */
export function checkCommonType(values: unknown[]): void {
  const nonNullValues = values.filter((value) => value !== null);
  const [kind, otherKind] = new Set(nonNullValues.map(describeKind));
  if (otherKind) throw new Error(`it mixes ${kind} with ${otherKind}`);
  const [first] = nonNullValues;
  if (kind === 'numbers') checkNumbers(nonNullValues as Numeric[]);
  else if (Array.isArray(first)) checkCommonType(nonNullValues.flat());
  else if (first instanceof Map) {
    for (const part of ['keys', 'values'] as const)
      checkCommonType((nonNullValues as (typeof first)[]).flatMap((map) => [...map[part]()]));
  } else if (isPlainObject(first)) {
    for (const key of Object.keys(first))
      checkCommonType((nonNullValues as Record<string, unknown>[]).map((struct) => struct[key]));
  }
}

export function isPlainObject(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/**
 * Returns true if `value` is bound as a DOUBLE. A safe integer is bound as an integer type, like
 * the same literal in SQL, so that LIMIT accepts it.
 */
export function isDouble(value: unknown): boolean {
  return typeof value === 'number' && (!Number.isSafeInteger(value) || Object.is(value, -0));
}

function describeKind(value: unknown): string {
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Big)
    return 'numbers';
  if (value instanceof Date || value instanceof Temporal.ZonedDateTime) return 'Instants';
  if (value instanceof Uint8Array) return 'bytes';
  if (isPlainObject(value)) return `objects of ${JSON.stringify(Object.keys(value))}`;
  if (Array.isArray(value)) return 'arrays';
  return value instanceof Map ? 'Maps' : `${value!.constructor.name}s`;
}

function checkNumbers(numbers: Numeric[]): void {
  if (numbers.some(isDouble)) {
    const inexact = numbers.find(
      (n) => n instanceof Big || (typeof n === 'bigint' && !isSafeInteger(n)),
    );
    if (inexact !== undefined)
      throw new Error(`${inexact} would lose digits as a DOUBLE, the elements' common type`);
  } else if (numbers.some((n) => n instanceof Big)) {
    const digitCounts = numbers.map(countDigits);
    const getMaxDigitCount = (side: 0 | 1): number =>
      digitCounts.reduce((max, d) => Math.max(max, d[side]), 0);
    if (getMaxDigitCount(0) + getMaxDigitCount(1) > MAX_DECIMAL_DIGITS)
      throw new Error(
        `the elements' common type needs more than the ${MAX_DECIMAL_DIGITS} digits of a DECIMAL`,
      );
  }
}

const isSafeInteger = (value: bigint): boolean => Number.isSafeInteger(Number(value));

/**
 * Returns the digit counts before and after the decimal point. For an integer, Spark uses the
 * precision of its type, not of its value.
 */
function countDigits(value: Numeric): [number, number] {
  const [integerPart, fraction = ''] = new Big(`${value}`)
    .abs()
    .toFixed()
    .replace(/^0/, '')
    .split('.');
  if (value instanceof Big) return [integerPart!.length, fraction.length];
  const isInt = typeof value === 'number' && (value | 0) === value;
  return [isInt ? 10 : Math.max(20, integerPart!.length), 0];
}
