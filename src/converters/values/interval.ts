// Intervals, as Temporal.Duration. A day is 24 hours, as it is in Spark's day-time interval.
import type { TypeSpec } from '../../sdk/types/index.ts';
import { type Column, getLayout, viewAs } from '../../arrow/index.ts';
import { createReadError, createWriteError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { FixedWidthWriter, CompositeWriter, type Writer } from '../writer.ts';
import { NANOS_PER_DAY, toTimeFields } from './calendar.ts';
import { IntWriter, LongWriter } from './numbers.ts';

const NANOS_PER_HOUR = 3_600_000_000_000n;
const EXPECTED = 'a Temporal.Duration';

function toDuration(months: number, days: number, nanos: bigint): Temporal.Duration {
  const sign = nanos < 0n ? -1 : 1;
  const [, ...timeFields] = toTimeFields(Math.abs(Number(nanos % NANOS_PER_HOUR))).map(
    (part) => sign * part,
  );
  const hours = Number(nanos / NANOS_PER_HOUR);
  return new Temporal.Duration(Math.trunc(months / 12), months % 12, 0, days, hours, ...timeFields);
}

export function createYearMonthIntervalReader(_: TypeSpec, { data }: Column): Reader {
  const values = viewAs(Int32Array, data);
  return (row) => toDuration(values[row]!, 0, 0n);
}

export function createDayTimeIntervalReader(_: TypeSpec, { data }: Column): Reader {
  const values = viewAs(BigInt64Array, data);
  return (row) => {
    const nanos = values[row]! * 1000n;
    return toDuration(0, Number(nanos / NANOS_PER_DAY), nanos % NANOS_PER_DAY);
  };
}

export function createCalendarIntervalReader(type: TypeSpec, column: Column, path: string): Reader {
  const readParts = createIntervalPartsReader(column);
  return (row) => {
    const [months, days, nanos] = readParts(row);
    try {
      return toDuration(months, days, nanos);
    } catch {
      const reason = 'a Temporal.Duration cannot mix signs. Cast it to STRING.';
      throw createReadError(
        `of ${months} months, ${days} days and ${nanos} ns`,
        type,
        path,
        reason,
      );
    }
  };
}

type Parts = [months: number, days: number, nanos: bigint];

function createIntervalPartsReader({ data, children }: Column): Reader<Parts> {
  if (children.length === 0) {
    const [words, longs] = [viewAs(Int32Array, data), viewAs(BigInt64Array, data)];
    return (row) => [words[4 * row]!, words[4 * row + 1]!, longs[2 * row + 1]!];
  }
  const [months, days] = children.map((child) => viewAs(Int32Array, child.data));
  const micros = viewAs(BigInt64Array, children[2]!.data);
  return (row) => [months![row]!, days![row]!, micros[row]! * 1000n];
}

/** Returns the parts of `value`, or throws if `type` cannot store it. */
function toParts(value: Temporal.Duration, type: TypeSpec): Parts {
  const seconds = (BigInt(value.hours) * 60n + BigInt(value.minutes)) * 60n + BigInt(value.seconds);
  const micros =
    (seconds * 1000n + BigInt(value.milliseconds)) * 1000n + BigInt(value.microseconds);
  const parts: Parts = [
    value.years * 12 + value.months,
    value.weeks * 7 + value.days,
    micros * 1000n + BigInt(value.nanoseconds),
  ];
  const problem = findProblem(parts, type);
  if (problem) throw createWriteError(value, type, problem);
  return parts;
}

function findProblem([months, days, nanos]: Parts, { kind, layout }: TypeSpec): string | undefined {
  if (kind === 'yearMonthInterval' && (days || nanos)) return 'it has days or smaller units.';
  if (kind === 'dayTimeInterval' && months) return 'years and months have no fixed length.';
  if (nanos % 1000n) return 'it is finer than a microsecond. Call round() on it.';
  const total = kind === 'dayTimeInterval' ? BigInt(days) * NANOS_PER_DAY + nanos : nanos;
  const count = layout === 'flat' ? total : total / 1000n;
  const fits = (months | 0) === months && (days | 0) === days && BigInt.asIntN(64, count) === count;
  return fits ? undefined : 'it is out of range.';
}

export function createIntervalWriter(type: TypeSpec): Writer {
  return getLayout(type).storage === 'struct'
    ? new SplitIntervalWriter(type)
    : new IntervalWriter(type);
}

class IntervalWriter extends FixedWidthWriter<Int32Array> {
  constructor(type: TypeSpec) {
    super(type, Int32Array, getLayout(type).width / 4);
  }

  write(value: unknown): void {
    if (!(value instanceof Temporal.Duration)) return this.writeNullOrThrow(value, EXPECTED);
    const words = this.#toWords(toParts(value, this.type));
    const row = this.addRows(1);
    this.values.set(words, row * words.length);
  }

  #toWords([months, days, nanos]: Parts): number[] {
    if (this.type.kind === 'yearMonthInterval') return [months];
    if (this.type.kind === 'calendarInterval') return [months, days, ...splitInt64(nanos)];
    return splitInt64((BigInt(days) * NANOS_PER_DAY + nanos) / 1000n);
  }
}

function splitInt64(value: bigint): number[] {
  return [Number(BigInt.asIntN(32, value)), Number(value >> 32n)];
}

class SplitIntervalWriter extends CompositeWriter<[IntWriter, IntWriter, LongWriter]> {
  constructor(type: TypeSpec) {
    const [months, days, micros] = getLayout(type).children.map((child) => child.type);
    super(type, [new IntWriter(months!), new IntWriter(days!), new LongWriter(micros!)]);
  }

  write(value: unknown): void {
    if (!(value instanceof Temporal.Duration)) return this.writeNullOrThrow(value, EXPECTED);
    const [months, days, nanos] = toParts(value, this.type);
    this.children[0].write(months);
    this.children[1].write(days);
    this.children[2].write(nanos / 1000n);
    this.length++;
  }
}
