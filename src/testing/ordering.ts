// Spark's ordering of values, for the harnesses that group and sort rows.
import Big from 'big.js';
import { formatValue } from '../converters/index.ts';

type Comparable = { compare?: (a: unknown, b: unknown) => number };

/** Compares two values of one Spark type. NULL is the smallest value, and NaN the largest. */
export function compareValues(a: unknown, b: unknown): number {
  if (a == null || b == null) return Number(a != null) - Number(b != null);
  // Spark compares strings by their UTF-8 bytes, and JavaScript by UTF-16 code units.
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  if (typeof a !== 'object' || a instanceof Date) return Number(a > b) - Number(a < b);
  if (a instanceof Big) return a.cmp(b as Big);
  if (a instanceof Map) throw new TypeError(`Spark cannot sort or group by ${formatValue(a)}.`);
  if (a instanceof Temporal.Duration)
    return Temporal.Duration.compare(a, b as Temporal.Duration, { relativeTo: '2000-01-01' });
  const { compare } = a.constructor as Comparable;
  return compare ? compare(a, b) : compareSequences(Object.values(a), Object.values(b));
}

function compareSequences(a: unknown[], b: unknown[]): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    const difference = compareValues(a[i], b[i]);
    if (difference !== 0) return difference;
  }
  return a.length - b.length;
}
