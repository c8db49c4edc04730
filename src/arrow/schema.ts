// Encodes and decodes Arrow's Schema message.
import { Date as DateType } from 'apache-arrow/fb/date';
import { Decimal } from 'apache-arrow/fb/decimal';
import { Duration } from 'apache-arrow/fb/duration';
import { Endianness } from 'apache-arrow/fb/endianness';
import { Field } from 'apache-arrow/fb/field';
import { FloatingPoint } from 'apache-arrow/fb/floating-point';
import { Int } from 'apache-arrow/fb/int';
import { Interval } from 'apache-arrow/fb/interval';
import { MessageHeader } from 'apache-arrow/fb/message-header';
import { Schema } from 'apache-arrow/fb/schema';
import { Time } from 'apache-arrow/fb/time';
import { Timestamp } from 'apache-arrow/fb/timestamp';
import { Type } from 'apache-arrow/fb/type';
import type { Builder } from 'flatbuffers';
import { type FieldSpec, MAX_TYPE_DEPTH } from '../sdk/types/index.ts';
import {
  ArrowError,
  buildCustomMetadata,
  readMessage,
  readHeader,
  readCustomMetadata,
  writeMessage,
} from './message.ts';
import { type ArrowField, type ArrowType, fromArrowField, toArrowField } from './field.ts';

/** A map takes two levels in Arrow, and some scalar types are stored as structs. */
const MAX_FIELD_DEPTH = 2 * MAX_TYPE_DEPTH + 4;
/** Nested fields count too. */
const MAX_FIELDS = 100_000;

export function encodeSchema(fields: readonly FieldSpec[]): Uint8Array<ArrayBuffer> {
  return writeMessage(MessageHeader.Schema, (builder) => {
    const offsets = fields.map((field) => buildField(builder, toArrowField(field)));
    const vector = Schema.createFieldsVector(builder, offsets);
    return Schema.createSchema(builder, Endianness.Little, vector, 0, 0);
  });
}

function buildField(builder: Builder, field: ArrowField): number {
  const offsets = field.children.map((child) => buildField(builder, child));
  const children = Field.createChildrenVector(builder, offsets);
  const name = builder.createString(field.name);
  const type = buildType(builder, field.type);
  const metadata = buildCustomMetadata(builder, field.metadata);
  Field.startField(builder);
  Field.addName(builder, name);
  Field.addNullable(builder, field.nullable);
  Field.addTypeType(builder, field.type.typeId);
  Field.addType(builder, type);
  Field.addChildren(builder, children);
  Field.addCustomMetadata(builder, metadata);
  return Field.endField(builder);
}

function buildType(builder: Builder, type: ArrowType): number {
  const { bitWidth = 0, precision = 0, scale = 0, unit = 0, timezone } = type;
  switch (type.typeId) {
    case Type.Int:
      return Int.createInt(builder, bitWidth, true);
    case Type.FloatingPoint:
      return FloatingPoint.createFloatingPoint(builder, precision);
    case Type.Decimal:
      return Decimal.createDecimal(builder, precision, scale, bitWidth);
    case Type.Date:
      return DateType.createDate(builder, unit);
    case Type.Time:
      return Time.createTime(builder, unit, bitWidth);
    case Type.Timestamp:
      return Timestamp.createTimestamp(builder, unit, builder.createString(timezone));
    case Type.Interval:
      return Interval.createInterval(builder, unit);
    case Type.Duration:
      return Duration.createDuration(builder, unit);
    default:
      builder.startObject(0);
      return builder.endObject();
  }
}

export function decodeSchema(bytes: Uint8Array): FieldSpec[] {
  const schema = readHeader(readMessage(bytes), MessageHeader.Schema, new Schema());
  if (schema.endianness() !== Endianness.Little) {
    throw new ArrowError('Only little-endian Arrow data is supported.');
  }
  const reader = new FieldReader(bytes.length);
  return reader.readAll(schema.fieldsLength(), (i) => schema.fields(i), 1).map(fromArrowField);
}

/**
 * Flatbuffer offsets can be shared or circular, so the fields and the text read are both limited.
 */
class FieldReader {
  #remainingFields = MAX_FIELDS;
  #remainingChars: number;

  constructor(byteLength: number) {
    this.#remainingChars = 4 * byteLength;
  }

  readAll(count: number, getField: (index: number) => Field | null, depth: number): ArrowField[] {
    if (count === 0) return [];
    if (count < 0 || (this.#remainingFields -= count) < 0) {
      throw new ArrowError(`A schema may have at most ${MAX_FIELDS} fields, nested ones included.`);
    }
    if (depth > MAX_FIELD_DEPTH) {
      throw new ArrowError(`An Arrow schema may nest at most ${MAX_FIELD_DEPTH} levels deep.`);
    }
    return Array.from({ length: count }, (_, i) => this.#read(getField(i)!, depth));
  }

  #read(field: Field, depth: number): ArrowField {
    const name = field.name() ?? '';
    if (field.dictionary()) {
      throw new ArrowError(`The Arrow field "${name}" is dictionary-encoded: send its values.`);
    }
    const type = { typeId: field.typeType(), ...readParameters(field) };
    const metadata = readCustomMetadata(field);
    for (const text of [name, type.timezone ?? '', ...metadata.keys(), ...metadata.values()]) {
      this.#remainingChars -= text.length + 1;
    }
    if (this.#remainingChars < 0)
      throw new ArrowError('An Arrow schema is corrupt: its fields overlap.');
    const children = this.readAll(field.childrenLength(), (i) => field.children(i), depth + 1);
    return { name, nullable: field.nullable(), type, metadata, children };
  }
}

function readParameters(field: Field): Omit<ArrowType, 'typeId'> {
  const read = <T>(table: T): T => {
    if (field.type(table)) return table;
    throw new ArrowError('An Arrow schema is corrupt: a field has no type.');
  };
  switch (field.typeType()) {
    case Type.Int: {
      const type = read(new Int());
      return { bitWidth: type.bitWidth(), isSigned: type.isSigned() };
    }
    case Type.FloatingPoint:
      return { precision: read(new FloatingPoint()).precision() };
    case Type.Decimal: {
      const type = read(new Decimal());
      return { precision: type.precision(), scale: type.scale(), bitWidth: type.bitWidth() };
    }
    case Type.Date:
      return { unit: read(new DateType()).unit() };
    case Type.Time: {
      const type = read(new Time());
      return { unit: type.unit(), bitWidth: type.bitWidth() };
    }
    case Type.Timestamp: {
      const type = read(new Timestamp());
      return { unit: type.unit(), timezone: type.timezone() };
    }
    case Type.Interval:
      return { unit: read(new Interval()).unit() };
    case Type.Duration:
      return { unit: read(new Duration()).unit() };
    default:
      return {};
  }
}
