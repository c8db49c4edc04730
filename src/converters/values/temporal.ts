// DATE, TIME and the timestamp types.
import { getNumericKind, type SpecOf, type TypeSpec } from '../../sdk/types/index.ts';
import { type Column, getLayout, viewAs } from '../../arrow/index.ts';
import { createReadError, createWriteError, type ValueError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { FixedWidthWriter, CompositeWriter, type Writer } from '../writer.ts';
import {
  toEpochDays,
  toLocalEpochNanos,
  floorDivide,
  toNanosOfDay,
  toTimeFields,
  toPlainDate,
  toPlainDateTime,
} from './calendar.ts';
import { POWERS_OF_TEN } from './digits.ts';
import { getInt64, IntWriter, LongWriter, setInt64 } from './numbers.ts';

type TimestampSpec = SpecOf<'timestamp' | 'timestampNtz'>;

const OUT_OF_RANGE_REASON = 'JavaScript supports only the years -271821 to 275760.';
const MAX_DATE_MILLIS = 8.64e15;
const DATE_CACHE_SIZE = 4096;

// Dates are cached because they repeat, are immutable, and are slow to construct.
const cachedDays = new Float64Array(DATE_CACHE_SIZE).fill(NaN);
const cachedDates = Array.from<Temporal.PlainDate>({ length: DATE_CACHE_SIZE });

export function createDateReader(type: SpecOf<'date'>, { data }: Column, path: string): Reader {
  const values = viewAs(Int32Array, data);
  if (type.as) return (row) => values[row];
  return (row) => {
    const days = values[row]!;
    const slot = days & (DATE_CACHE_SIZE - 1);
    if (cachedDays[slot] === days) return cachedDates[slot];
    try {
      cachedDates[slot] = toPlainDate(days);
    } catch {
      throw createReadError(`${days} days from 1970`, type, path, OUT_OF_RANGE_REASON);
    }
    cachedDays[slot] = days;
    return cachedDates[slot];
  };
}

export function createTimeReader(type: TypeSpec, { data }: Column, path: string): Reader {
  const words = viewAs(Int32Array, data);
  return (row) => {
    const nanos = getInt64(words, row);
    if (nanos >= 0 && nanos < 86_400e9) return new Temporal.PlainTime(...toTimeFields(nanos));
    throw createReadError(`${nanos} ns from midnight`, type, path, 'it is not within a day.');
  };
}

export function createTimestampReader(type: TimestampSpec, column: Column, path: string): Reader {
  if (getNumericKind(type)) {
    const values = viewAs(BigInt64Array, column.data);
    return (row) => values[row];
  }
  const readNanos = createEpochNanosReader(column);
  if (type.kind === 'timestamp' && type.as)
    return createJsDateReader(type, column, readNanos, path);
  const isInstant = type.kind === 'timestamp';
  return (row) => {
    const nanos = readNanos(row);
    try {
      return isInstant ? new Temporal.Instant(nanos) : toPlainDateTime(nanos);
    } catch {
      throw createReadError(`${nanos} ns from 1970`, type, path, OUT_OF_RANGE_REASON);
    }
  };
}

function createEpochNanosReader({
  type,
  data,
  children: [micros, nanosWithinMicro],
}: Column): Reader<bigint> {
  const values = viewAs(BigInt64Array, micros?.data ?? data);
  if (type.layout === 'flat') return (row) => values[row]!;
  if (!nanosWithinMicro) return (row) => values[row]! * 1000n;
  const nanos = viewAs(Int16Array, nanosWithinMicro.data);
  return (row) => values[row]! * 1000n + BigInt(nanos[row]!);
}

function createJsDateReader(
  type: TimestampSpec,
  column: Column,
  readNanos: Reader<bigint>,
  path: string,
): Reader {
  function readExactly(row: number): Date {
    const nanos = readNanos(row);
    const millis = Number(nanos / 1_000_000n);
    if (Math.abs(millis) > MAX_DATE_MILLIS)
      throw createReadError(`${nanos} ns from 1970`, type, path, OUT_OF_RANGE_REASON);
    if (nanos % 1_000_000n === 0n) return new Date(millis);
    const reason =
      "a Date has only millisecond precision. Remove .asDate(), or use date_trunc('MILLISECOND', …).";
    throw createReadError(new Temporal.Instant(nanos).toString(), type, path, reason);
  }
  if ((column.type as TimestampSpec).precision > 6) return readExactly;
  const words = viewAs(Int32Array, column.data);
  return (row) => {
    const micros = getInt64(words, row);
    const millis = Math.trunc(micros / 1000);
    const isExact = Number.isSafeInteger(micros) && millis * 1000 === micros;
    return isExact ? new Date(millis) : readExactly(row);
  };
}

export function createDateWriter(type: SpecOf<'date'>): Writer {
  return type.as ? new IntWriter(type) : new DateWriter(type);
}

class DateWriter extends FixedWidthWriter<Int32Array> {
  constructor(type: TypeSpec) {
    super(type, Int32Array);
  }

  write(value: unknown): void {
    if (!(value instanceof Temporal.PlainDate))
      return this.writeNullOrThrow(value, 'a Temporal.PlainDate');
    const days = toEpochDays(value);
    const row = this.addRows(1);
    this.values[row] = days;
  }
}

export class TimeWriter extends FixedWidthWriter<Int32Array> {
  declare readonly type: SpecOf<'time'>;

  constructor(type: TypeSpec) {
    super(type, Int32Array, 2);
  }

  write(value: unknown): void {
    if (!(value instanceof Temporal.PlainTime))
      return this.writeNullOrThrow(value, 'a Temporal.PlainTime');
    const nanos = toNanosOfDay(value);
    if (nanos % POWERS_OF_TEN[9 - this.type.precision]! !== 0)
      throw createPrecisionError(value, this.type);
    const row = this.addRows(1);
    setInt64(this.values, row, nanos);
  }
}

export function createTimestampWriter(type: TimestampSpec): Writer {
  if (getNumericKind(type)) return new LongWriter(type);
  return getLayout(type).storage === 'struct'
    ? new SplitTimestampWriter(type)
    : new TimestampWriter(type);
}

class TimestampWriter extends FixedWidthWriter<BigInt64Array> {
  declare readonly type: TimestampSpec;

  constructor(type: TypeSpec) {
    super(type, BigInt64Array);
  }

  write(value: unknown): void {
    const storedValue = this.#toStoredValue(value);
    if (storedValue === undefined)
      return this.writeNullOrThrow(value, describeExpectedClass(this.type));
    if (BigInt.asIntN(64, storedValue) !== storedValue)
      throw this.createValueError(value, 'it is out of range.');
    const row = this.addRows(1);
    this.values[row] = storedValue;
  }

  #toStoredValue(value: unknown): bigint | undefined {
    const nanos = toEpochNanos(value, this.type);
    return nanos === undefined || this.type.layout === 'flat' ? nanos : nanos / 1000n;
  }
}

/** A nanosecond timestamp, as microseconds and the nanoseconds after them. */
class SplitTimestampWriter extends CompositeWriter<[LongWriter, IntWriter]> {
  declare readonly type: TimestampSpec;

  constructor(type: TypeSpec) {
    const [micros, nanos] = getLayout(type).children;
    super(type, [new LongWriter(micros!.type), new IntWriter(nanos!.type)]);
  }

  write(value: unknown): void {
    const nanos = toEpochNanos(value, this.type);
    if (nanos === undefined) return this.writeNullOrThrow(value, describeExpectedClass(this.type));
    const micros = floorDivide(nanos, 1000n);
    this.children[0].write(micros);
    this.children[1].write(nanos - micros * 1000n);
    this.length++;
  }
}

const NANOS_PER_UNIT = [1n, 10n, 100n, 1000n];

/** Returns `undefined` for a value of any other class. */
function toEpochNanos(value: unknown, type: TimestampSpec): bigint | undefined {
  let nanos: bigint;
  if (type.kind === 'timestampNtz') {
    if (!(value instanceof Temporal.PlainDateTime)) return undefined;
    nanos = toLocalEpochNanos(value);
  } else if (value instanceof Date) {
    const millis = value.getTime();
    if (Number.isNaN(millis)) throw createWriteError(value, type, 'it is an invalid Date.');
    return BigInt(millis) * 1_000_000n;
  } else if (value instanceof Temporal.Instant || value instanceof Temporal.ZonedDateTime) {
    nanos = value.epochNanoseconds;
  } else return undefined;
  if (nanos % NANOS_PER_UNIT[9 - type.precision]! !== 0n) throw createPrecisionError(value, type);
  return nanos;
}

function describeExpectedClass({ kind }: TimestampSpec): string {
  return kind === 'timestamp' ? 'a Temporal.Instant or a Date' : 'a Temporal.PlainDateTime';
}

function createPrecisionError(value: unknown, type: TypeSpec & { precision: number }): ValueError {
  const reason = `it has more than ${type.precision} digits after the seconds. Call round() on it.`;
  return createWriteError(value, type, reason);
}
