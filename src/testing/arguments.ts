// A writer applies the rules for results: it rounds to FLOAT and to a decimal's scale, and stores a
// missing field as NULL. Spark's rules for arguments are stricter, and this file applies those.
import Big from 'big.js';
import { createEncoder, formatValue, prependErrorPath } from '../converters/index.ts';
import { type FieldSpec, formatSqlType, type TypeSpec } from '../sdk/types/index.ts';
import { convertValue, toLosslessType, toNullableType } from './stored-values.ts';

/** The values of one row, by position. */
export type Row = readonly unknown[];
type Struct = Record<string, unknown>;

/** Converts each row of arguments for the parameters `fields`, and fills in their defaults. */
export function convertArgumentRows(fields: readonly FieldSpec[], rows: Iterable<Row>): Row[] {
  const requiredCount = fields.filter((field) => !field.default).length;
  return Array.from(rows, (row) => {
    if (!Array.isArray(row) || row.length < requiredCount || row.length > fields.length) {
      throw new TypeError(
        `Each row must be an array of the function's ${fields.length} arguments.`,
      );
    }
    return fields.map((field, i) =>
      row[i] === undefined && field.default
        ? toStoredValue(field.type, field.default.value, `args[${i}]`)
        : convertArgument(field.type, row[i], `args[${i}]`),
    );
  });
}

/**
 * Returns the stored form of `value` as Spark would pass it for `type`, or throws if Spark would reject it as a
 * literal. A value of the wrong JavaScript type is returned as it is, for the writer to reject.
 */
export function convertArgument(type: TypeSpec, value: unknown, path: string): unknown {
  if (type.codec) {
    const encoded = runWithPath(path, () => createEncoder(type.codec!)(value));
    return convertArgument({ ...type, codec: undefined }, encoded, path);
  }
  if (type.schema && (value !== null || type.schema.isOptional))
    return toStoredValue(type, value, path);
  if (value == null) return null;
  switch (type.kind) {
    case 'decimal':
      if (fitsScale(value, type.scale)) return value;
      throw createInexactError(type, value, path, `Round it to ${type.scale} decimal places.`);
    case 'float':
      if (typeof value !== 'number' || fitsFloat(value)) return value;
      throw createInexactError(type, value, path, 'Pass Math.fround() of it.');
    case 'double':
      if (value instanceof Big) return Number(value.toString());
      if (typeof value !== 'bigint') return value;
      if (Number.isFinite(Number(value)) && BigInt(Number(value)) === value) return Number(value);
      throw createInexactError(type, value, path, 'Pass Number() of it.');
    case 'array':
      if (!Array.isArray(value) && !(value instanceof Float64Array)) return value;
      return Array.from(value, (item, i) => convertArgument(type.element, item, `${path}[${i}]`));
    case 'map':
      return convertMap(type.key, type.value, value, path);
    case 'struct':
      return isStruct(value) && !type.as ? convertFields(type.fields, value, `${path}.`) : value;
    default:
      return value;
  }
}

/** Matches fields by name as Spark does: the exact name, or else the one in another letter case. */
export function convertFields(fields: readonly FieldSpec[], struct: Struct, prefix = ''): Struct {
  const entries = fields.map(({ name, type }) => {
    const isInherited = name in struct && !(name in Object.prototype);
    const keys =
      Object.hasOwn(struct, name) || isInherited
        ? [name]
        : Object.keys(struct).filter((key) => key.toLowerCase() === name.toLowerCase());
    if (keys.length > 1) throw new TypeError(`${prefix}${name} matches ${keys.join(' and ')}.`);
    if (keys.length === 0 && !type.nullable && type.schema?.default === undefined)
      throw new TypeError(`${prefix}${name} is missing.`);
    return [
      name,
      convertArgument(type, keys.length > 0 ? struct[keys[0]!] : undefined, prefix + name),
    ];
  });
  return Object.fromEntries(entries);
}

/** Applies only the rules for results, as the worker does to a default. */
function toStoredValue(type: TypeSpec, value: unknown, path: string): unknown {
  return runWithPath(path, () =>
    convertValue(value, { ...type, nullable: true }, toLosslessType(type)),
  );
}

function runWithPath(path: string, convert: () => unknown): unknown {
  try {
    return convert();
  } catch (error) {
    throw prependErrorPath(error, path);
  }
}

/** Returns `field` with the stored form of `value` as its default, for `encodeDefaults`. */
export function withConstantValue(field: FieldSpec, value: unknown): FieldSpec {
  if (value === undefined) return field;
  const { name, type } = field;
  return {
    name,
    type: toNullableType(type),
    default: { value: convertArgument(type, value, name) },
  };
}

function convertMap(keyType: TypeSpec, valueType: TypeSpec, map: unknown, path: string): unknown {
  if (!(map instanceof Map) && !((keyType.kind === 'string' || keyType.codec) && isStruct(map)))
    return map;
  const entries = map instanceof Map ? [...map] : Object.entries(map as Struct);
  const converted = new Map(
    entries.map(([key, value]) => [
      convertArgument(keyType, key, `${path}.key`),
      convertArgument(valueType, value, `${path}[${formatValue(key)}]`),
    ]),
  );
  if (converted.size === entries.length) return converted;
  throw new TypeError(`${path} has two keys that are the same in Spark.`);
}

function isStruct(value: unknown): value is Struct {
  return Object.prototype.toString.call(value) === '[object Object]';
}

function fitsScale(value: unknown, scale: number): boolean {
  try {
    const decimal = new Big(String(value).replace(/^\+/, ''));
    return decimal.round(scale).eq(decimal);
  } catch {
    // The writer reports what is not a decimal number.
    return true;
  }
}

/** A literal such as 0.1 fits if the nearest FLOAT, rounded to its scale, equals it. */
function fitsFloat(value: number): boolean {
  const nearest = Math.fround(value);
  if (nearest === value || !Number.isFinite(nearest)) return true;
  const literal = new Big(String(value));
  const scale = Math.max(literal.c.length - literal.e - 1, 0);
  return new Big(String(nearest)).round(scale).eq(literal);
}

function createInexactError(type: TypeSpec, value: unknown, path: string, fix: string): TypeError {
  const text = value instanceof Big ? value.toString() : formatValue(value);
  return new TypeError(
    `${path} is ${text}, which would change as ${formatSqlType(type)}, so Spark rejects it. ${fix}`,
  );
}
