// The registry of readers and writers. A new type is added here and in ../arrow.
import {
  type FieldSpec,
  formatSqlType,
  getChildTypes,
  type SpecOf,
  type TypeSpec,
} from '../sdk/types/index.ts';
import { ArrowError, type Column, getBit } from '../arrow/index.ts';
import { NOT_NULLABLE, ValueError } from './errors.ts';
import { getSharedValues, type Reader } from './reader.ts';
import { ArrayWriter, createArrayReader } from './values/array.ts';
import { BinaryWriter, createBinaryReader } from './values/binary.ts';
import { createDecodingReader, createEncoder, MappingWriter } from './values/codec.ts';
import { DecimalWriter, createDecimalReader } from './values/decimal.ts';
import {
  createIntervalWriter,
  createCalendarIntervalReader,
  createDayTimeIntervalReader,
  createYearMonthIntervalReader,
} from './values/interval.ts';
import { MapWriter, createMapReader } from './values/map.ts';
import { createMlVectorReader, MlVectorWriter } from './values/ml-vector.ts';
import {
  BooleanWriter,
  DoubleWriter,
  FloatWriter,
  IntWriter,
  LongWriter,
  createBooleanReader,
  createLongReader,
  createNumberReader,
  VoidWriter,
} from './values/numbers.ts';
import { createCheckingReader, createNormalizer } from './values/schema-rules.ts';
import { createSchemaStructReader, createSchemaStructWriter } from './values/schema-struct.ts';
import { createSpatialReader, SpatialWriter } from './values/spatial.ts';
import { StringWriter } from './values/string.ts';
import { createStringReader } from './values/string-read.ts';
import { createFieldsReader, type Row, StructWriter } from './values/struct.ts';
import {
  createTimestampWriter,
  createDateWriter,
  createDateReader,
  createTimeReader,
  createTimestampReader,
  TimeWriter,
} from './values/temporal.ts';
import { createVariantReader } from './values/variant-read.ts';
import { VariantWriter } from './values/variant-write.ts';
import type { Writer } from './writer.ts';

type Converter<T> = [
  createReader: (type: T, column: Column, path: string) => Reader,
  createWriter: (type: T) => Writer,
];

const converters: { [Kind in TypeSpec['kind']]: Converter<SpecOf<Kind>> } = {
  void: [() => () => null, (type) => new VoidWriter(type)],
  boolean: [createBooleanReader, (type) => new BooleanWriter(type)],
  byte: [createNumberReader, (type) => new IntWriter(type)],
  short: [createNumberReader, (type) => new IntWriter(type)],
  int: [createNumberReader, (type) => new IntWriter(type)],
  long: [createLongReader, (type) => new LongWriter(type)],
  float: [createNumberReader, (type) => new FloatWriter(type)],
  double: [createNumberReader, (type) => new DoubleWriter(type)],
  decimal: [createDecimalReader, (type) => new DecimalWriter(type)],
  string: [createStringReader, (type) => new StringWriter(type)],
  binary: [createBinaryReader, (type) => new BinaryWriter(type)],
  date: [createDateReader, createDateWriter],
  time: [createTimeReader, (type) => new TimeWriter(type)],
  timestamp: [createTimestampReader, createTimestampWriter],
  timestampNtz: [createTimestampReader, createTimestampWriter],
  dayTimeInterval: [createDayTimeIntervalReader, createIntervalWriter],
  yearMonthInterval: [createYearMonthIntervalReader, createIntervalWriter],
  calendarInterval: [createCalendarIntervalReader, createIntervalWriter],
  variant: [createVariantReader, (type) => new VariantWriter(type)],
  geometry: [createSpatialReader, (type) => new SpatialWriter(type)],
  geography: [createSpatialReader, (type) => new SpatialWriter(type)],
  array: [
    (type, column, path) => createArrayReader(type, column, path, createUncheckedReader),
    (type) => new ArrayWriter(type, createUncheckedWriter(type.element)),
  ],
  map: [
    (type, column, path) => createMapReader(type, column, path, createUncheckedReader),
    (type) => new MapWriter(type, createUncheckedWriter),
  ],
  struct: [
    (type, column, path) => {
      if (type.schema) return createSchemaStructReader(type, column, path, createUncheckedReader);
      const read = createFieldsReader(type.fields, column.children, path, createUncheckedReader);
      return type.as === 'mlVector' ? createMlVectorReader(read) : read;
    },
    (type) => {
      const children = type.fields.map((field) => createUncheckedWriter(field.type));
      if (type.schema) return createSchemaStructWriter(type, children);
      return new (type.as === 'mlVector' ? MlVectorWriter : StructWriter)(type, children);
    },
  ],
};

const SHARED_KINDS = new Set(['string', 'time', 'timestamp', 'timestampNtz']);

function getConverter(type: TypeSpec): Converter<TypeSpec> {
  return converters[type.kind] as Converter<TypeSpec>;
}

function createUncheckedWriter(type: TypeSpec): Writer {
  const { codec, ...storedType } = type;
  if (codec)
    return new MappingWriter(type, createUncheckedWriter(storedType), createEncoder(codec));
  const writer = getConverter(type)[1](type);
  const normalize = createNormalizer(type);
  return normalize ? new MappingWriter(type, writer, normalize) : writer;
}

function createUncheckedReader(type: TypeSpec, column: Column, path: string): Reader {
  const { codec, ...storedType } = type;
  if (codec)
    return createDecodingReader(codec, createUncheckedReader(storedType, column, path), path);
  const { isOptional, default: defaultValue } = type.schema ?? {};
  const readNull = (): unknown => {
    if (type.nullable) return isOptional ? undefined : null;
    if (defaultValue !== undefined)
      return typeof defaultValue === 'object' ? structuredClone(defaultValue) : defaultValue;
    throw new ValueError(`Cannot read NULL as ${formatSqlType(type)}`, NOT_NULLABLE, path);
  };
  if (column.type.kind === 'void') return readNull;
  const read = createCheckingReader(type, getConverter(type)[0](type, column, path), path);
  if (column.nullCount === 0) return read;
  const { validity } = column;
  return (row) => (getBit(validity, row) ? read(row) : readNull());
}

/** Returns a reader of `column` as the declared `type`. `path` names the value in errors. */
export function createReader(type: TypeSpec, column: Column, path = ''): Reader {
  checkType(type, column.type);
  return createUncheckedReader(type, column, path);
}

/**
 * Like `createReader`, for a column that several readers share. It converts a value only once if
 * that is slow and the value is immutable.
 */
export function createSharingReader(type: TypeSpec, column: Column, path: string): Reader {
  const read = createReader(type, column, path);
  const isSlow = SHARED_KINDS.has(type.kind) && !column.dictionary;
  if (!isSlow || 'as' in type || type.codec || type.schema) return read;
  const values = getSharedValues(column);
  // A reader of a type that is not nullable must reject NULL, so `??=` reads that again.
  return (row) => (values[row] ??= read(row));
}

/** Returns a reader of `columns` as one object for each row. */
export function createRowReader(
  fields: readonly FieldSpec[],
  columns: readonly Column[],
): Reader<Row> {
  return createFieldsReader(fields, columns, '', createReader);
}

/**
 * Returns a writer of the declared `type`. It uses the layout of `wire`, the client's type, if
 * given.
 */
export function createWriter(type: TypeSpec, wire?: TypeSpec): Writer {
  if (!wire) return createUncheckedWriter(type);
  checkType(type, wire);
  return createUncheckedWriter(withLayout(type, wire));
}

/**
 * Returns true if both are the same Spark type, ignoring nullability. A VOID `wire` matches any
 * type.
 */
export function matchesType(declared: TypeSpec, wire: TypeSpec): boolean {
  if (declared.kind !== wire.kind) return wire.kind === 'void';
  const [declaredChildren, wireChildren] = [getChildTypes(declared), getChildTypes(wire)];
  if (declaredChildren.length === 0) return formatSqlType(declared) === formatSqlType(wire);
  return (
    declaredChildren.length === wireChildren.length &&
    joinFieldNames(declared) === joinFieldNames(wire) &&
    declaredChildren.every((type, i) => matchesType(type, wireChildren[i]!))
  );
}

function joinFieldNames(type: TypeSpec): string {
  return type.kind === 'struct' ? type.fields.map(({ name }) => name.toLowerCase()).join('\0') : '';
}

function checkType(declared: TypeSpec, wire: TypeSpec): void {
  if (declared === wire || matchesType(declared, wire)) return;
  throw new ArrowError(
    `A column is ${formatSqlType(wire)}, but ${formatSqlType(declared)} is declared.`,
  );
}

function withLayout(declared: TypeSpec, wire: TypeSpec): TypeSpec {
  if (wire.kind === 'void') return wire;
  const type = { ...declared, layout: wire.layout };
  const children = getChildTypes(declared).map((child, i) =>
    withLayout(child, getChildTypes(wire)[i]!),
  );
  if (type.kind === 'array') return { ...type, element: children[0]! };
  if (type.kind === 'map') return { ...type, key: children[0]!, value: children[1]! };
  if (type.kind !== 'struct') return type;
  return { ...type, fields: type.fields.map(({ name }, i) => ({ name, type: children[i]! })) };
}
