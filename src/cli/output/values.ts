// Formats values by their Spark type. A JavaScript value alone does not distinguish FLOAT from
// DOUBLE, and does not have a DECIMAL's scale.
import Big from 'big.js';
import type { Spatial } from '../../sdk/index.ts';
import type { TypeSpec } from '../../sdk/types/index.ts';

type Fields = Record<string, unknown>;

/** Formats a non-null `value` like `toJson`, but without quotes around a top-level string. */
export function toText(value: unknown, type: TypeSpec): string {
  if (type.kind === 'string') return value as string;
  const json = toJson(value, type);
  return json.startsWith('"') && type.kind !== 'variant' ? JSON.parse(json) : json;
}

/** Formats `value` as JSON, with no loss of numeric precision. */
export function toJson(value: unknown, type: TypeSpec): string {
  if (value === null) return 'null';
  switch (type.kind) {
    case 'float':
      return toUntypedJson(toShortestFloat(value as number));
    case 'decimal':
      return (value as Big).toFixed(type.scale);
    case 'array':
      return formatJsonArray(value as unknown[], (element) => toJson(element, type.element));
    case 'map':
      return formatJsonMap([...(value as Map<unknown, unknown>)], type.key, type.value);
    case 'struct':
      return formatJsonObject(
        type.fields.map(({ name, type }) => [name, toJson((value as Fields)[name], type)]),
      );
    case 'geometry':
    case 'geography':
      return toUntypedJson({ srid: (value as Spatial).srid, wkb: (value as Spatial).wkb });
    default:
      return toUntypedJson(value);
  }
}

/** Each of `entries` is a key and an already formatted JSON value. */
export function formatJsonObject(entries: [string, string][]): string {
  return `{${entries.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}

function formatJsonArray<T>(items: T[], formatItem: (item: T) => string): string {
  return `[${items.map(formatItem).join(',')}]`;
}

function formatJsonMap(entries: [unknown, unknown][], key: TypeSpec, value: TypeSpec): string {
  if (key.kind !== 'string')
    return formatJsonArray(entries, ([k, v]) => `[${toJson(k, key)},${toJson(v, value)}]`);
  return formatJsonObject(entries.map(([k, v]) => [k as string, toJson(v, value)]));
}

function toUntypedJson(value: unknown): string {
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return '-0.0';
    // JSON has no NaN or Infinity. Spark's JSON writer also uses strings for them.
    return Number.isFinite(value) ? String(value) : `"${value}"`;
  }
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Big) return value.toFixed();
  if (value instanceof Uint8Array) return `"${value.toBase64()}"`;
  if (Array.isArray(value)) return formatJsonArray(value, toUntypedJson);
  if (Symbol.toStringTag in value) return JSON.stringify(value);
  return formatJsonObject(
    Object.entries(value).map(([name, field]) => [name, toUntypedJson(field)]),
  );
}

/** Returns the shortest decimal that rounds to the same FLOAT: 0.1, not 0.10000000149011612. */
function toShortestFloat(value: number): number {
  for (let digitCount = 1; digitCount <= 9 && value !== 0; digitCount++) {
    const candidate = Number(value.toPrecision(digitCount));
    if (Math.fround(candidate) === value) return candidate;
  }
  return value;
}
