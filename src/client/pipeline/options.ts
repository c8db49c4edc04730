// The options that reads and writes have in common, and their conversion to the text that Spark takes.
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import Big from 'big.js';
import { isPlainObject } from '../sql/common-type.ts';
import type { Parameter } from '../sql/parameters.ts';
import { toTemporalLiteral } from '../sql/temporal-parameters.ts';

/** An option that is `undefined` or `null` is not set. */
export type OptionValue = Parameter | URL | undefined;

/** A duration, or Spark's text for one, such as `'10 seconds'`. */
export type Interval = string | Temporal.Duration;

export interface DataLocation {
  /** Such as `json`, `csv`, `jdbc`, `kafka` or `tsudf`. The default is `parquet`. */
  format?: string;
  path?: string | URL | readonly (string | URL)[];
  /** The name of a table, in place of `path`. */
  table?: string;
  /** The format's own options. */
  options?: Readonly<Record<string, OptionValue>>;
}

const LOCATION_KEYS = ['format', 'path', 'table', 'options'];
const MICROS_PER_DAY = 86_400_000_000n;

/** Throws if `location` has a key other than the common ones and `extraKeys`, or two targets. */
export function checkLocation(
  location: DataLocation,
  methodName: string,
  extraKeys: string[],
): void {
  if (!isPlainObject(location)) {
    throw new TypeError(`${methodName} takes an object, such as { format: 'json', path }.`);
  }
  const keys = [...LOCATION_KEYS, ...extraKeys];
  const unknownKey = Object.keys(location).find((key) => !keys.includes(key));
  if (unknownKey !== undefined) {
    throw new TypeError(
      `${methodName} has no option ${unknownKey}. It takes ${keys.join(', ')}. ` +
        "A format's own options belong in options.",
    );
  }
  if (location.path !== undefined && location.table !== undefined) {
    throw new TypeError(`${methodName} takes path or table, not both.`);
  }
}

export function isConnector({ format }: DataLocation): boolean {
  return format?.toLowerCase() === 'tsudf';
}

export function formatPath(path: unknown, label = 'path'): string {
  // Hadoop does not decode the percent-encoding of a URL.
  if (path instanceof URL && path.protocol === 'file:') return `file://${fileURLToPath(path)}`;
  if (path instanceof URL || (typeof path === 'string' && path !== '')) return String(path);
  throw new TypeError(`${label} must be a URL, or a string that is not empty.`);
}

export function formatOptions(options: DataLocation['options'] = {}): Record<string, string> {
  const entries = Object.entries(options).filter(([, value]) => value != null);
  for (const [first, second] of Map.groupBy(entries, ([key]) => key.toLowerCase()).values()) {
    if (second) {
      throw new TypeError(
        `options has both ${first![0]} and ${second[0]}. Spark ignores the case of their names.`,
      );
    }
  }
  return Object.fromEntries(entries.map(([key, value]) => [key, formatOption(key, value)]));
}

/** A scalar is plain text. An array, a Map or an object is JSON, with numbers at full precision. */
function formatOption(key: string, value: unknown): string {
  if (typeof value === 'string' || typeof value === 'number') return String(value);
  const json = JSON.stringify(value, function (this: Record<string, unknown>, name, converted) {
    // `toJSON` has already converted a decimal or a Buffer.
    return toJsonValue(key, this[name], converted);
  });
  return json.startsWith('"') ? JSON.parse(json) : json;
}

function toJsonValue(key: string, value: unknown, converted: unknown): unknown {
  if (typeof value === 'bigint') return JSON.rawJSON(String(value));
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (value instanceof Big) return JSON.rawJSON(value.toFixed());
  if (value instanceof Uint8Array) return value.toBase64();
  if (value instanceof Temporal.ZonedDateTime) return value.toInstant().toJSON();
  if (value instanceof Temporal.Duration) return formatIntervalValue(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (ArrayBuffer.isView(value)) return [...(value as Int32Array)];
  const isScalar = /^(string|number|boolean)$/.test(typeof converted);
  if (value == null || isScalar || Array.isArray(value) || isPlainObject(value)) return converted;
  const description = typeof value === 'object' ? inspect(value, { depth: -1 }) : typeof value;
  throw new TypeError(`The option ${key} has a value that cannot be sent as text: ${description}.`);
}

export function formatInterval(interval: Interval, label: string): string {
  if (typeof interval === 'string') return interval;
  if (!(interval instanceof Temporal.Duration)) {
    throw new TypeError(`${label} must be a Temporal.Duration, or text such as '10 seconds'.`);
  }
  const literal = toTemporalLiteral(interval)!;
  return `${literal.value} ${literal.case === 'yearMonthInterval' ? 'months' : 'microseconds'}`;
}

/** Returns the text that Spark casts to INTERVAL YEAR TO MONTH or DAY TO SECOND. */
function formatIntervalValue(duration: Temporal.Duration): string {
  const sign = duration.sign < 0 ? '-' : '';
  const literal = toTemporalLiteral(duration.abs())!;
  if (literal.case === 'yearMonthInterval') {
    return `${sign}${Math.floor(literal.value / 12)}-${literal.value % 12}`;
  }
  const micros = literal.value as bigint;
  const time = new Temporal.PlainTime().add({ microseconds: Number(micros % MICROS_PER_DAY) });
  return `${sign}${micros / MICROS_PER_DAY} ${time}`;
}
