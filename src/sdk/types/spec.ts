// Types as plain data. Code outside the SDK uses these, never the builders.

export type NumericKind = 'byte' | 'short' | 'int' | 'long' | 'float' | 'double';

export type TypeShape =
  | { kind: 'void' | 'boolean' | 'string' | 'binary' }
  | { kind: 'date'; as?: 'epochDays' }
  /** With `rawNull`, a value that is JSON's null is read as `JSON.rawJSON('null')`. */
  | { kind: 'variant'; rawNull?: boolean }
  | { kind: 'byte' | 'short' | 'int' | 'float' | 'double' }
  | { kind: 'long'; as?: 'number' }
  | { kind: 'decimal'; precision: number; scale: number; as?: 'number' | 'string' }
  | { kind: 'time' | 'timestampNtz'; precision: number }
  | { kind: 'timestamp'; precision: number; as?: 'date' | 'epochMicros' }
  | { kind: 'dayTimeInterval' | 'yearMonthInterval' | 'calendarInterval' }
  | { kind: 'array'; element: TypeSpec; as?: 'typedArray' }
  | { kind: 'map'; key: TypeSpec; value: TypeSpec }
  | { kind: 'struct'; fields: readonly FieldSpec[]; as?: 'mlVector' }
  | { kind: 'geometry' | 'geography'; srid: number };

export type TypeSpec = TypeShape & {
  nullable: boolean;
  /** A column of this type is passed as an apache-arrow vector. */
  arrow?: boolean;
  /** Set for `t.any`, whose kind is 'void' until a call replaces it with `replaceAny`. */
  isAny?: boolean;
  /**
   * Set if a client's schema differs from the default Arrow layout. 'large' means 64-bit offsets.
   * 'flat' means a nanosecond timestamp or calendar interval as one fixed-width value, not a
   * struct.
   */
  layout?: 'large' | 'flat';
  /** Set by `.withCodec`. It is the one property that is not JSON. */
  codec?: Codec;
  /**
   * Set by `t.fromSchema`, on the whole type and on each part that differs from a `t.` type. With
   * it, a map is a plain object, and a struct rejects undeclared keys.
   */
  schema?: SchemaRules;
  /** Set by `t.fromSchema` on a field that a STRUCT or a table may lack. It is then NULL. */
  isOmittable?: boolean;
};

/** Converts between the values of a type and the `Value` that a function works with. */
export interface Codec<In = unknown, Value = unknown, Out = In> {
  decode: (stored: In) => Value;
  /** Must not change `value`, which may still be in use as a state. */
  encode: (value: Value) => Out;
}

export type Literal = string | number | boolean;

export interface SchemaRules {
  /** The only values of an enum. */
  values?: readonly Literal[];
  /** NULL is a missing property or element, instead of `null`. */
  isOptional?: boolean;
  /** Replaces a missing result, and NULL if the type is not nullable. */
  default?: unknown;
  /** The struct is an array of its fields. */
  isTuple?: boolean;
  /** The bounds of an array that is a tuple. */
  minLength?: number;
  maxLength?: number;
  /** The struct has the fields of all members. The field `discriminator` selects one member. */
  union?: { discriminator: string; members: readonly (readonly FieldSpec[])[] };
}

export type SpecOf<Kind extends TypeSpec['kind']> = TypeSpec & { kind: Kind };

/** An argument, a constant, a column or a struct's field. */
export interface FieldSpec {
  /** An argument with no name is called `_0`, `_1` and so on. */
  name: string;
  type: TypeSpec;
  default?: { value: unknown };
}

/** The SRID of a geometry or geography column whose values may have different SRIDs. */
export const ANY_SRID = -1;

/** The name of the one field of `input: t.any`, which stands for all of a table's columns. */
export const ALL_COLUMNS_NAME = '*';

/** The maximum nesting depth of arrays, maps and structs in a type. */
export const MAX_TYPE_DEPTH = 64;

const NUMERIC_KINDS: ReadonlySet<string> = new Set<NumericKind>([
  'byte',
  'short',
  'int',
  'long',
  'float',
  'double',
]);

/** Returns the kind of number that represents `type`, if that is the number in its Arrow data. */
export function getNumericKind(type: TypeSpec): NumericKind | undefined {
  if (type.codec || type.schema) return undefined;
  const as = 'as' in type ? type.as : undefined;
  if (as === 'epochDays') return 'int';
  if (as === 'epochMicros') return 'long';
  return NUMERIC_KINDS.has(type.kind) && !as ? (type.kind as NumericKind) : undefined;
}

/** Returns true if the Arrow data of this type can be used as a typed array without conversion. */
export function isPlainNumeric(type: TypeSpec): boolean {
  return !type.nullable && getNumericKind(type) !== undefined;
}

export function getChildTypes(type: TypeShape): TypeSpec[] {
  if (type.kind === 'array') return [type.element];
  if (type.kind === 'map') return [type.key, type.value];
  return type.kind === 'struct' ? type.fields.map((field) => field.type) : [];
}

export function containsAny(type: TypeSpec): boolean {
  return !!type.isAny || getChildTypes(type).some(containsAny);
}

export function containsCodec(type: TypeSpec): boolean {
  return !!type.codec || getChildTypes(type).some(containsCodec);
}

/** Returns `declared` with each `t.any` replaced by the type at its position in `actual`. */
export function replaceAny(declared: TypeSpec, actual: TypeSpec): TypeSpec {
  if (!containsAny(declared)) return declared;
  const { nullable, arrow, codec } = declared;
  if (declared.isAny) return { ...markVariants(actual), nullable, arrow, codec };
  const actualChildren = getChildTypes(actual);
  if (actual.kind !== declared.kind || actualChildren.length !== getChildTypes(declared).length)
    throw new TypeError(`${formatSqlType(actual)} does not match ${formatSqlType(declared)}.`);
  const children = getChildTypes(declared).map((child, i) => replaceAny(child, actualChildren[i]!));
  if (declared.kind === 'array') return { ...declared, element: children[0]! };
  if (declared.kind === 'map') return { ...declared, key: children[0]!, value: children[1]! };
  const { fields } = declared as SpecOf<'struct'>;
  return {
    ...declared,
    fields: fields.map(({ name }, i) => ({ name, type: children[i]! })),
  } as TypeSpec;
}

/** Returns `field` with each variant set to read JSON's null as `JSON.rawJSON('null')`. */
export function withRawNull(field: FieldSpec): FieldSpec {
  return { ...field, type: markVariants(field.type) };
}

function markVariants(type: TypeSpec): TypeSpec {
  if (type.kind === 'variant') return { ...type, rawNull: true };
  if (type.kind === 'array') return { ...type, element: markVariants(type.element) };
  if (type.kind === 'map') return { ...type, value: markVariants(type.value) };
  return type.kind === 'struct' ? { ...type, fields: type.fields.map(withRawNull) } : type;
}

const SQL_NAMES: Partial<Record<TypeSpec['kind'], string>> = {
  byte: 'TINYINT',
  short: 'SMALLINT',
  long: 'BIGINT',
  timestampNtz: 'TIMESTAMP_NTZ',
  dayTimeInterval: 'INTERVAL DAY TO SECOND',
  yearMonthInterval: 'INTERVAL YEAR TO MONTH',
  calendarInterval: 'INTERVAL',
};

/** Returns the name of `type` in Spark SQL. */
export function formatSqlType(type: TypeShape): string {
  if ('isAny' in type && type.isAny) return 'ANY';
  const name = SQL_NAMES[type.kind] ?? type.kind.toUpperCase();
  switch (type.kind) {
    case 'decimal':
      return `${name}(${type.precision},${type.scale})`;
    case 'time':
      return `${name}(${type.precision})`;
    case 'timestamp':
      return type.precision === 6 ? name : `TIMESTAMP_LTZ(${type.precision})`;
    case 'timestampNtz':
      return type.precision === 6 ? name : `${name}(${type.precision})`;
    case 'geometry':
    case 'geography':
      return `${name}(${type.srid === ANY_SRID ? 'ANY' : type.srid})`;
    case 'array':
    case 'map':
      return `${name}<${getChildTypes(type).map(formatSqlType).join(', ')}>`;
    case 'struct':
      return `${name}<${type.fields.map(formatSqlField).join(', ')}>`;
    default:
      return name;
  }
}

function formatSqlField({ name, type }: FieldSpec): string {
  const quoted = /^[a-z_]\w*$/i.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
  return `${quoted}: ${formatSqlType(type)}`;
}
