import type { BoundLiteral } from './parameters.ts';

const EPOCH = new Temporal.PlainDate(1970, 1, 1);
const MIDNIGHT = new Temporal.PlainTime();

/** Returns the literal for a date, time or duration, or `undefined` for any other `value`. */
export function toTemporalLiteral(value: unknown): BoundLiteral | undefined {
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new Error('the Date is invalid');
    return toTemporalLiteral(value.toTemporalInstant());
  }
  if (value instanceof Temporal.Instant || value instanceof Temporal.ZonedDateTime) {
    return {
      conversionFunction: 'timestamp_micros',
      case: 'long',
      value: toMicros(value.epochNanoseconds, value),
    };
  }
  if (value instanceof Temporal.PlainDateTime) {
    const { epochNanoseconds } = value.toZonedDateTime('UTC');
    return { case: 'timestampNtz', value: toMicros(epochNanoseconds, value) };
  }
  if (value instanceof Temporal.PlainDate) {
    const date = value.withCalendar('iso8601');
    const { days } = date.since(EPOCH);
    // A PARTITION clause accepts only a literal, and Spark's formatting preserves a DATE literal in
    // these years.
    if (date.year > 1582 && date.year < 10_000) return { case: 'date', value: days };
    return { conversionFunction: 'date_from_unix_date', case: 'integer', value: days };
  }
  if (value instanceof Temporal.PlainTime) {
    const micros = toMicros(getDayTimeNanos(value.since(MIDNIGHT)), value);
    return { case: 'time', value: { nano: micros * 1000n } };
  }
  return value instanceof Temporal.Duration ? toIntervalLiteral(value) : undefined;
}

function toIntervalLiteral(duration: Temporal.Duration): BoundLiteral {
  const months = duration.years * 12 + duration.months;
  const micros = toMicros(getDayTimeNanos(duration), duration);
  if (months === 0) return { case: 'dayTimeInterval', value: micros };
  if (micros === 0n && (months | 0) === months) return { case: 'yearMonthInterval', value: months };
  throw new Error(`no interval type of Spark can represent ${duration}`);
}

/** Returns the nanoseconds in `duration`, excluding its years and months. */
function getDayTimeNanos(duration: Temporal.Duration): bigint {
  const { weeks, days, hours, minutes, seconds, milliseconds, microseconds } = duration;
  const wholeMinuteSeconds =
    ((BigInt(weeks * 7 + days) * 24n + BigInt(hours)) * 60n + BigInt(minutes)) * 60n;
  const millis = (wholeMinuteSeconds + BigInt(seconds)) * 1000n + BigInt(milliseconds);
  return (millis * 1000n + BigInt(microseconds)) * 1000n + BigInt(duration.nanoseconds);
}

function toMicros(nanos: bigint, value: object): bigint {
  const micros = nanos / 1000n;
  if (micros * 1000n !== nanos) {
    throw new Error(`Spark has microsecond precision, so round ${value} with round('microsecond')`);
  }
  if (BigInt.asIntN(64, micros) !== micros) throw new Error(`${value} is out of Spark's range`);
  return micros;
}
