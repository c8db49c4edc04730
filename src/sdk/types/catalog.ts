// `t`: the Spark types that a signature can use.
import {
  checkRange,
  createAnyType,
  createType,
  requireBareType,
  requireFields,
  toType,
  TypeBuilder,
} from './builder.ts';
import type { Decimal } from '../decimal.ts';
import { createOrderedFields } from './field-order.ts';
import type {
  Fields,
  Input,
  InputColumn,
  InputRow,
  MlVector,
  NumericArray,
  Output,
  OutputRow,
  PlainType,
  Spatial,
  Type,
  Variant,
} from './infer.ts';
import { convertSchema } from './schema/convert.ts';
import type { FromJsonSchema, SchemaType } from './schema/infer.ts';
import type { LibrarySchema } from './schema/source.ts';
import { ANY_SRID } from './spec.ts';

export interface LongType extends Type<bigint, bigint, BigInt64Array> {
  /** Uses numbers, and rejects integers that a number cannot represent exactly. */
  asNumber(): PlainType<number>;
}

type DecimalResult = Decimal | string | number | bigint;

export interface DecimalType extends PlainType<Decimal, DecimalResult> {
  /** Uses strings that have all digits of the scale, such as "1.50". */
  asString(): PlainType<string, DecimalResult>;
  /** Uses numbers, and rejects values with more digits than a number can represent. */
  asNumber(): PlainType<number, DecimalResult>;
}

export interface FractionalSecondsType<T> extends PlainType<T> {
  /** Sets the number of fractional digits of the seconds. The default is 6. */
  precision(digits: number): FractionalSecondsType<T>;
}

export interface TimestampType extends PlainType<Temporal.Instant, Temporal.Instant | Date> {
  /** Sets the number of fractional digits of the seconds, from 6 to 9. */
  precision(digits: number): TimestampType;
  /** Uses `Date`s, and rejects values with sub-millisecond precision. */
  asDate(): PlainType<Date, Temporal.Instant | Date>;
  /** Uses the microseconds since 1970-01-01T00:00Z. */
  asEpochMicros(): Type<bigint, bigint, BigInt64Array>;
}

export interface DateType extends PlainType<Temporal.PlainDate> {
  /** Uses the days since 1970-01-01. */
  asEpochDays(): Type<number, number, Int32Array>;
}

type TypedArrayOf<E extends Type> = Extract<InputColumn<E>, NumericArray>;
type ArrayResult<E extends Type> = readonly Output<E>[] | TypedArrayOf<E>;

export interface ArrayType<E extends Type> extends PlainType<Input<E>[], ArrayResult<E>> {
  /** Uses a typed array over the received bytes. The elements must be numeric and not nullable. */
  asTypedArray: [TypedArrayOf<E>] extends [never]
    ? never
    : () => PlainType<TypedArrayOf<E>, ArrayResult<E>>;
}

export type MapType<K extends Type, V extends Type> = PlainType<
  Map<Input<K>, Input<V>>,
  | ReadonlyMap<Output<K>, Output<V>>
  | (Output<K> extends string ? Readonly<Record<string, Output<V>>> : never)
>;

export type StructType<F extends Fields> = PlainType<InputRow<F>, OutputRow<F>>;

export type AnyType = Type<unknown, unknown, ArrayLike<unknown> & Iterable<unknown>>;

type Numbers = readonly number[] | Float64Array | Float32Array;
type MlVectorResult =
  | Numbers
  | { size?: number; indices?: readonly number[] | Int32Array | null; values: Numbers };

/** The fields are those of MLlib's VectorUDT. */
function createMlVector(): PlainType<MlVector, MlVectorResult> {
  const fields = requireFields(
    {
      type: createType({ kind: 'byte' }),
      size: createType<Type>({ kind: 'int' }).nullable(),
      indices: createArray(createType<Type>({ kind: 'int' })).nullable(),
      values: createArray(createType<Type>({ kind: 'double' })).nullable(),
    },
    'mlVector',
  );
  return createType({ kind: 'struct', fields, as: 'mlVector' });
}

function createDecimal(precision: number, scale: number): DecimalType {
  checkRange("A decimal's precision", precision, 1, 38);
  checkRange("A decimal's scale", scale, 0, precision);
  return createType({ kind: 'decimal', precision, scale });
}

function createArray<E extends Type>(element: E): ArrayType<E> {
  return createType({ kind: 'array', element: requireBareType(element, "An array's element") });
}

function createMap<K extends Type, V extends Type>(key: K, value: V): MapType<K, V> {
  const keySpec = requireBareType(key, "A map's key");
  if (keySpec.nullable) throw new TypeError("A map's key cannot be nullable.");
  return createType({ kind: 'map', key: keySpec, value: requireBareType(value, "A map's value") });
}

function createStruct<const F extends Fields>(fields: F): StructType<F> {
  return createType({ kind: 'struct', fields: requireFields(fields, 'struct') });
}

function createSpatial(kind: 'geometry' | 'geography', srid: number | 'any'): PlainType<Spatial> {
  if (srid !== 'any') checkRange('An SRID', srid, 0, 2 ** 31 - 1);
  return createType({ kind, srid: srid === 'any' ? ANY_SRID : srid });
}

type JsonSchema = object & { '~standard'?: never };

function createFromSchema<Value>(schema: LibrarySchema<Value>): SchemaType<Value>;
function createFromSchema<const S extends JsonSchema>(schema: S): SchemaType<FromJsonSchema<S>>;
function createFromSchema<Value>(schema: JsonSchema): SchemaType<Value>;
function createFromSchema(schema: object): Type {
  return toType(convertSchema(schema));
}

/** Spark's types. A type includes NULL only if `.nullable()` is called on it. */
export const t = {
  boolean: createType<PlainType<boolean>>({ kind: 'boolean' }),
  byte: createType<Type<number, number, Int8Array>>({ kind: 'byte' }),
  short: createType<Type<number, number, Int16Array>>({ kind: 'short' }),
  int: createType<Type<number, number, Int32Array>>({ kind: 'int' }),
  long: createType<LongType>({ kind: 'long' }),
  float: createType<Type<number, number, Float32Array>>({ kind: 'float' }),
  double: createType<Type<number, number, Float64Array>>({ kind: 'double' }),
  decimal: createDecimal,
  string: createType<PlainType<string>>({ kind: 'string' }),
  binary: createType<PlainType<Uint8Array>>({ kind: 'binary' }),
  date: createType<DateType>({ kind: 'date' }),
  time: createType<FractionalSecondsType<Temporal.PlainTime>>({ kind: 'time', precision: 6 }),
  timestamp: createType<TimestampType>({ kind: 'timestamp', precision: 6 }),
  timestampNtz: createType<FractionalSecondsType<Temporal.PlainDateTime>>({
    kind: 'timestampNtz',
    precision: 6,
  }),
  dayTimeInterval: createType<PlainType<Temporal.Duration>>({ kind: 'dayTimeInterval' }),
  yearMonthInterval: createType<PlainType<Temporal.Duration>>({ kind: 'yearMonthInterval' }),
  array: createArray,
  map: createMap,
  struct: createStruct,
  /** Fields in the order of their `[name, type]` pairs. A name such as '2024' needs this form. */
  ordered: createOrderedFields,
  variant: createType<PlainType<Variant, Variant | object>>({ kind: 'variant' }),
  geometry: (srid: number | 'any'): PlainType<Spatial> => createSpatial('geometry', srid),
  geography: (srid: number | 'any'): PlainType<Spatial> => createSpatial('geography', srid),
  /** The type of a bare NULL. */
  void: createType<PlainType<null, null | undefined | void>>({ kind: 'void' }),
  /** A vector of MLlib, Spark's machine learning library. */
  mlVector: createMlVector(),
  /** The type of a JSON Schema, or of a schema of a library such as zod, valibot or arktype. */
  fromSchema: createFromSchema,
  /** The type that a call passes, without a cast. */
  any: createAnyType<AnyType>(),
} as const;

/** Returns true for a function such as `t.array` or `t.int.nullable` that has not been called. */
export function isTypeFactory(value: unknown): boolean {
  const { name } = value as { name: string };
  return (
    Object.values<unknown>(t).includes(value) || Reflect.get(TypeBuilder.prototype, name) === value
  );
}
