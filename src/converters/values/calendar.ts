// Converts between Temporal values and offsets from 1970-01-01, in the proleptic Gregorian calendar
// that Spark uses. One Temporal call costs more than all this arithmetic, so each value is built
// with a single constructor call.

export const NANOS_PER_DAY = 86_400_000_000_000n;
const DAYS_PER_400_YEARS = 146_097;
/** In days from 1970-01-01. Years start in March here, so that the leap day is last. */
const MARCH_1_OF_YEAR_0 = -719_468;

function toDateFields(days: number): [year: number, month: number, day: number] {
  const era = Math.floor((days - MARCH_1_OF_YEAR_0) / DAYS_PER_400_YEARS);
  const dayOfEra = days - MARCH_1_OF_YEAR_0 - era * DAYS_PER_400_YEARS;
  let year = Math.floor(dayOfEra / 365);
  if (countDaysBeforeYear(year) > dayOfEra) year--;
  const dayOfYear = dayOfEra - countDaysBeforeYear(year);
  const month = Math.floor((5 * dayOfYear + 2) / 153);
  const day = dayOfYear - countDaysBeforeMonth(month) + 1;
  return month < 10 ? [era * 400 + year, month + 3, day] : [era * 400 + year + 1, month - 9, day];
}

function countDaysBeforeYear(year: number): number {
  return 365 * year + Math.floor(year / 4) - Math.floor(year / 100) + Math.floor(year / 400);
}

function countDaysBeforeMonth(monthsAfterMarch: number): number {
  return Math.floor((153 * monthsAfterMarch + 2) / 5);
}

export function toPlainDate(days: number): Temporal.PlainDate {
  return new Temporal.PlainDate(...toDateFields(days));
}

export function toEpochDays(value: Temporal.PlainDate | Temporal.PlainDateTime): number {
  const { year, month, day } =
    value.calendarId === 'iso8601' ? value : value.withCalendar('iso8601');
  const daysBeforeYear = month > 2 ? countDaysBeforeYear(year) : countDaysBeforeYear(year - 1);
  return MARCH_1_OF_YEAR_0 + daysBeforeYear + countDaysBeforeMonth((month + 9) % 12) + day - 1;
}

type TimeFields = [
  hour: number,
  minute: number,
  second: number,
  ms: number,
  us: number,
  ns: number,
];

export function toTimeFields(nanos: number): TimeFields {
  const seconds = Math.floor(nanos / 1e9);
  const fraction = (nanos - seconds * 1e9) | 0;
  return [
    Math.floor(seconds / 3600),
    Math.floor(seconds / 60) % 60,
    seconds % 60,
    Math.floor(fraction / 1e6),
    Math.floor(fraction / 1e3) % 1000,
    fraction % 1000,
  ];
}

export function toNanosOfDay(value: Temporal.PlainTime | Temporal.PlainDateTime): number {
  const seconds = (value.hour * 60 + value.minute) * 60 + value.second;
  return (
    ((seconds * 1000 + value.millisecond) * 1000 + value.microsecond) * 1000 + value.nanosecond
  );
}

export function toPlainDateTime(nanos: bigint): Temporal.PlainDateTime {
  const days = floorDivide(nanos, NANOS_PER_DAY);
  const [year, month, day] = toDateFields(Number(days));
  const [hour, minute, second, ms, us, ns] = toTimeFields(Number(nanos - days * NANOS_PER_DAY));
  return new Temporal.PlainDateTime(year, month, day, hour, minute, second, ms, us, ns);
}

export function toLocalEpochNanos(value: Temporal.PlainDateTime): bigint {
  return BigInt(toEpochDays(value)) * NANOS_PER_DAY + BigInt(toNanosOfDay(value));
}

export function floorDivide(value: bigint, divisor: bigint): bigint {
  return (value < 0n ? value - divisor + 1n : value) / divisor;
}
