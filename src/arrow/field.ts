// Converts between Spark types and Arrow fields, as Spark's ArrowUtils does.
import { DateUnit } from 'apache-arrow/fb/date-unit';
import { IntervalUnit } from 'apache-arrow/fb/interval-unit';
import { Precision } from 'apache-arrow/fb/precision';
import { TimeUnit } from 'apache-arrow/fb/time-unit';
import { Type } from 'apache-arrow/fb/type';
import type { FieldSpec, TypeShape, TypeSpec } from '../sdk/types/index.ts';
import { ArrowError } from './message.ts';
import { getLayout } from './column.ts';

/** The property names are those of Arrow's format, which apache-arrow's DataType also uses. */
export interface ArrowType {
  typeId: number;
  bitWidth?: number;
  isSigned?: boolean;
  precision?: number;
  scale?: number;
  unit?: number;
  timezone?: string | null;
}

export interface ArrowField {
  name: string;
  nullable: boolean;
  type: ArrowType;
  children: ArrowField[];
  metadata: Map<string, string>;
}

const TIME_PRECISION = 'SPARK::time::precision';
const NANOS_PRECISION = 'SPARK::timestampNanos::precision';
const NANOS_STRUCT = 'SPARK::timestampNanos::struct';
/** Marks a type that the plugin must not take at face value: 'any' or 'mlVector'. */
const TSUDF_TYPE = 'tsudf::type';
/** Marks a field or a column that an argument may lack. */
const TSUDF_OPTIONAL = 'tsudf::optional';
const INTERVAL_STRUCT = 'SPARK::calendarInterval::struct';

const createIntType = (bitWidth: number): ArrowType => ({
  typeId: Type.Int,
  bitWidth,
  isSigned: true,
});

/** The types that take no parameters. */
const SIMPLE_TYPES: [Partial<TypeSpec>, ArrowType][] = [
  [{ kind: 'void' }, { typeId: Type.Null }],
  [{ kind: 'boolean' }, { typeId: Type.Bool }],
  [{ kind: 'byte' }, createIntType(8)],
  [{ kind: 'short' }, createIntType(16)],
  [{ kind: 'int' }, createIntType(32)],
  [{ kind: 'long' }, createIntType(64)],
  [{ kind: 'float' }, { typeId: Type.FloatingPoint, precision: Precision.SINGLE }],
  [{ kind: 'double' }, { typeId: Type.FloatingPoint, precision: Precision.DOUBLE }],
  [{ kind: 'string' }, { typeId: Type.Utf8 }],
  [{ kind: 'string', layout: 'large' }, { typeId: Type.LargeUtf8 }],
  [{ kind: 'binary' }, { typeId: Type.Binary }],
  [{ kind: 'binary', layout: 'large' }, { typeId: Type.LargeBinary }],
  [{ kind: 'date' }, { typeId: Type.Date, unit: DateUnit.DAY }],
  [{ kind: 'dayTimeInterval' }, { typeId: Type.Duration, unit: TimeUnit.MICROSECOND }],
  [{ kind: 'yearMonthInterval' }, { typeId: Type.Interval, unit: IntervalUnit.YEAR_MONTH }],
  [
    { kind: 'calendarInterval', layout: 'flat' },
    { typeId: Type.Interval, unit: IntervalUnit.MONTH_DAY_NANO },
  ],
];

export function toArrowField({ name, type }: FieldSpec): ArrowField {
  const layout = getLayout(type);
  const field: ArrowField = {
    name,
    nullable: type.nullable,
    type: layout.storage === 'struct' ? { typeId: Type.Struct_ } : toArrowType(type),
    children: layout.children.map(toArrowField),
    metadata: new Map(),
  };
  addSparkMetadata(field, type);
  if (type.isAny) field.metadata.set(TSUDF_TYPE, 'any');
  if (type.kind === 'struct' && type.as) field.metadata.set(TSUDF_TYPE, type.as);
  if (type.isOmittable) field.metadata.set(TSUDF_OPTIONAL, 'true');
  return field;
}

function toArrowType(type: TypeSpec): ArrowType {
  switch (type.kind) {
    case 'decimal':
      return { typeId: Type.Decimal, precision: type.precision, scale: type.scale, bitWidth: 128 };
    case 'time':
      return { typeId: Type.Time, unit: TimeUnit.NANOSECOND, bitWidth: 64 };
    case 'timestamp':
    case 'timestampNtz':
      return {
        typeId: Type.Timestamp,
        unit: type.precision > 6 ? TimeUnit.NANOSECOND : TimeUnit.MICROSECOND,
        timezone: type.kind === 'timestamp' ? 'UTC' : null,
      };
    case 'array':
      return { typeId: type.layout === 'large' ? Type.LargeList : Type.List };
    case 'map':
      return { typeId: Type.Map };
    default:
      return SIMPLE_TYPES.find(
        ([spec]) => spec.kind === type.kind && spec.layout === type.layout,
      )![1];
  }
}

/** Adds the metadata by which Spark distinguishes types that have the same Arrow type. */
function addSparkMetadata(
  { metadata, children: [first, second] }: ArrowField,
  type: TypeSpec,
): void {
  switch (type.kind) {
    case 'time':
      metadata.set(TIME_PRECISION, String(type.precision));
      break;
    case 'timestamp':
    case 'timestampNtz':
      first?.metadata.set(NANOS_STRUCT, type.kind === 'timestamp' ? 'ltz' : 'ntz');
      if (type.precision > 6)
        (first?.metadata ?? metadata).set(NANOS_PRECISION, `${type.precision}`);
      break;
    case 'calendarInterval':
      first?.metadata.set(INTERVAL_STRUCT, 'true');
      break;
    case 'variant':
      second!.metadata.set('variant', 'true');
      break;
    case 'geometry':
    case 'geography':
      second!.metadata.set(type.kind, 'true').set('srid', String(type.srid));
  }
}

export function fromArrowField(field: ArrowField): FieldSpec {
  const children = field.children.map(fromArrowField);
  const shape = fromArrowType(field, children);
  const type = { ...shape, nullable: field.nullable || shape?.kind === 'void' } as TypeSpec;
  if (!shape || !hasExpectedChildren(type, children)) {
    const name = Type[field.type.typeId] ?? 'unknown';
    throw new ArrowError(
      `The Arrow field "${field.name}" has a type that Spark does not use: ${name} ${JSON.stringify(field.type)}.`,
    );
  }
  return { name: field.name, type };
}

function hasExpectedChildren(type: TypeSpec, actual: FieldSpec[]): boolean {
  const expected = getLayout(type).children;
  return (
    expected.length === actual.length &&
    expected.every(({ type }, i) => {
      const other = actual[i]!.type;
      return type.kind === other.kind && type.layout === other.layout;
    })
  );
}

type Shape = (TypeShape & Pick<TypeSpec, 'layout'>) | undefined;

function fromArrowType(field: ArrowField, children: FieldSpec[]): Shape {
  const { typeId, precision = 0, scale = 0, bitWidth, unit, timezone } = field.type;
  const child = children[0]?.type;
  switch (typeId) {
    case Type.Decimal:
      if (bitWidth !== 128 || precision < 1 || precision > 38 || Math.abs(scale) > 38) return;
      return { kind: 'decimal', precision, scale };
    case Type.Time:
      if (unit !== TimeUnit.NANOSECOND || bitWidth !== 64) return;
      return { kind: 'time', precision: readPrecision(field, TIME_PRECISION, 0, 6) };
    case Type.Timestamp: {
      const kind = timezone ? 'timestamp' : 'timestampNtz';
      if (unit === TimeUnit.MICROSECOND) return { kind, precision: 6 };
      if (unit !== TimeUnit.NANOSECOND) return;
      return { kind, precision: readPrecision(field, NANOS_PRECISION, 7, 9), layout: 'flat' };
    }
    case Type.List:
      return child && { kind: 'array', element: child };
    case Type.LargeList:
      return child && { kind: 'array', element: child, layout: 'large' };
    case Type.Map:
      if (child?.kind !== 'struct' || child.fields.length !== 2) return;
      return { kind: 'map', key: child.fields[0]!.type, value: child.fields[1]!.type };
    case Type.Struct_:
      return fromTaggedStruct(field, children) ?? { kind: 'struct', fields: children };
    default:
      return SIMPLE_TYPES.find(([, type]) =>
        Object.entries(type).every(([key, value]) => field.type[key as keyof ArrowType] === value),
      )?.[0] as Shape;
  }
}

function fromTaggedStruct({ children: [first, second] }: ArrowField, fields: FieldSpec[]): Shape {
  if (!first || !second) return;
  const zone = first.metadata.get(NANOS_STRUCT);
  if (zone) {
    const kind = zone === 'ltz' ? 'timestamp' : 'timestampNtz';
    return { kind, precision: readPrecision(first, NANOS_PRECISION, 7, 9) };
  }
  if (first.metadata.has(INTERVAL_STRUCT)) return { kind: 'calendarInterval' };
  const layout = fields[1]!.type.layout && { layout: fields[1]!.type.layout };
  if (second.metadata.has('variant')) return { kind: 'variant', ...layout };
  const kind = (['geometry', 'geography'] as const).find((key) => second.metadata.has(key));
  return kind && { kind, srid: Number(second.metadata.get('srid')), ...layout };
}

function readPrecision(field: ArrowField, key: string, min: number, defaultValue: number): number {
  const value = Number(field.metadata.get(key));
  return Number.isInteger(value) && value >= min && value <= 9 ? value : defaultValue;
}
