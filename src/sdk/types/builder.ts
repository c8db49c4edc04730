// The run-time class of every `t.` value. catalog.ts declares which methods each type has.
import { createOrderedFields, getFieldNames } from './field-order.ts';
import type { Fields, Type } from './infer.ts';
import {
  type Codec,
  containsAny,
  containsCodec,
  type FieldSpec,
  isPlainNumeric,
  MAX_TYPE_DEPTH,
  getChildTypes,
  formatSqlType,
  type TypeShape,
  type TypeSpec,
} from './spec.ts';

// A bundle may contain a second copy of this module, so `instanceof` cannot identify a type.
const TYPE_BRAND = Symbol.for('tsudf.type');

const ARROW_WITH_CODEC = 'asArrow() passes values unconverted, so the type cannot have a codec.';

type ArgumentOptions = Partial<Omit<FieldSpec, 'type'>>;

export class TypeBuilder {
  readonly spec: TypeSpec;
  readonly argument: ArgumentOptions;

  constructor(spec: TypeSpec, argument: ArgumentOptions = {}) {
    this.spec = spec;
    this.argument = argument;
  }

  get [TYPE_BRAND](): true {
    return true;
  }

  nullable(): TypeBuilder {
    return this.#with({ nullable: true });
  }

  named(name: string): TypeBuilder {
    if (typeof name !== 'string' || !name) throw new TypeError('named() needs a name.');
    return new TypeBuilder(this.spec, { ...this.argument, name });
  }

  default(value: unknown): TypeBuilder {
    if (containsAny(this.spec)) throw new TypeError('A type with t.any cannot have a default.');
    return new TypeBuilder(this.spec, { ...this.argument, default: { value } });
  }

  withCodec(codec: Codec): TypeBuilder {
    if (typeof codec?.decode !== 'function' || typeof codec.encode !== 'function')
      throw new TypeError('withCodec() needs an object with the functions decode and encode.');
    if (this.argument.default) throw new TypeError('Call default() after withCodec().');
    if (this.spec.arrow) throw new TypeError(ARROW_WITH_CODEC);
    const outer = { decode: codec.decode.bind(codec), encode: codec.encode.bind(codec) };
    return this.#with({ codec: this.spec.codec ? composeCodecs(this.spec.codec, outer) : outer });
  }

  /** Defined for an object from `t.fromSchema`. */
  get fields(): Fields | undefined {
    const { spec } = this;
    if (spec.kind !== 'struct' || !spec.schema || spec.codec) return undefined;
    if (spec.schema.isTuple || spec.schema.union) return undefined;
    return toFields(
      spec.fields.map(({ name, type }) => ({ name, type: { ...type, schema: type.schema ?? {} } })),
    );
  }

  asArrow(): TypeBuilder {
    if (containsCodec(this.spec)) throw new TypeError(ARROW_WITH_CODEC);
    return this.#with({ arrow: true });
  }

  asNumber(): TypeBuilder {
    return this.#requireKind('asNumber', ['long', 'decimal']).#with({ as: 'number' });
  }

  asString(): TypeBuilder {
    return this.#requireKind('asString', ['decimal']).#with({ as: 'string' });
  }

  asDate(): TypeBuilder {
    return this.#requireKind('asDate', ['timestamp']).#with({ as: 'date' });
  }

  asEpochMicros(): TypeBuilder {
    return this.#requireKind('asEpochMicros', ['timestamp']).#with({ as: 'epochMicros' });
  }

  asEpochDays(): TypeBuilder {
    return this.#requireKind('asEpochDays', ['date']).#with({ as: 'epochDays' });
  }

  asTypedArray(): TypeBuilder {
    if (this.spec.codec) throw new TypeError('Call asTypedArray() before withCodec().');
    if (this.spec.kind !== 'array' || !isPlainNumeric(this.spec.element)) {
      throw new TypeError(
        'asTypedArray() needs an array of t.byte, t.short, t.int, t.long, t.float or t.double, with elements that are not nullable.',
      );
    }
    return this.#with({ as: 'typedArray' });
  }

  precision(digits: number): TypeBuilder {
    this.#requireKind('precision', ['time', 'timestamp', 'timestampNtz']);
    checkRange(
      `The precision of t.${this.spec.kind}`,
      digits,
      this.spec.kind === 'time' ? 0 : 6,
      9,
    );
    return this.#with({ precision: digits });
  }

  #requireKind(method: string, kinds: TypeSpec['kind'][]): this {
    if (this.spec.codec) throw new TypeError(`Call ${method}() before withCodec().`);
    if (kinds.includes(this.spec.kind)) return this;
    throw new TypeError(`${method}() does not apply to ${formatSqlType(this.spec)}.`);
  }

  #with(changes: object): TypeBuilder {
    const spec = { ...this.spec, ...changes };
    if (spec.kind === 'timestamp' && spec.as === 'epochMicros' && spec.precision > 6)
      throw new TypeError(`asEpochMicros() needs a precision of 6, not ${spec.precision}.`);
    return new TypeBuilder(spec, this.argument);
  }
}

/** As with a single codec, `null` passes unchanged. */
function composeCodecs(inner: Codec, outer: Codec): Codec {
  const apply = (convert: Codec['decode'], value: unknown): unknown =>
    value == null ? value : convert(value);
  return {
    decode: (stored) => apply(outer.decode, inner.decode(stored)),
    encode: (value) => apply(inner.encode, outer.encode(value)),
  };
}

export function createType<T>(shape: TypeShape): T {
  if (getDepth(shape) > MAX_TYPE_DEPTH) {
    throw new RangeError(`A type may nest at most ${MAX_TYPE_DEPTH} levels deep.`);
  }
  return new TypeBuilder({ ...shape, nullable: shape.kind === 'void' }) as T;
}

export function createAnyType<T = Type>(): T {
  return new TypeBuilder({ kind: 'void', isAny: true, nullable: false }) as T;
}

/** Returns the `t.` value whose spec is `spec`. */
export function toType(spec: TypeSpec): Type {
  return new TypeBuilder(spec) as unknown as Type;
}

export function toFields(fields: readonly FieldSpec[]): Fields {
  return createOrderedFields(fields.map(({ name, type }) => [name, toType(type)] as const));
}

function getDepth(shape: TypeShape): number {
  return getChildTypes(shape).reduce((depth, child) => Math.max(depth, getDepth(child) + 1), 0);
}

export function checkRange(subject: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  throw new RangeError(`${subject} must be an integer from ${min} to ${max}, not ${value}.`);
}

export function isType(value: unknown): value is TypeBuilder {
  return typeof value === 'object' && value !== null && TYPE_BRAND in value;
}

export function requireType(value: unknown, subject: string): TypeBuilder {
  if (isType(value)) return value;
  const hint =
    typeof value === 'function' ? ' Call it, as in t.decimal(18, 2) or .nullable().' : '';
  throw new TypeError(`${subject} must be a type such as t.string.${hint}`);
}

/** Like `requireType`, for a position other than an argument, where a default would be ignored. */
export function requireBareType(value: unknown, subject: string): TypeSpec {
  const { spec, argument } = requireType(value, subject);
  if (argument.default) {
    throw new TypeError(`${subject} cannot have a default: only arguments and constants can.`);
  }
  return spec;
}

export function requireFields(value: unknown, subject: string, withDefaults = false): FieldSpec[] {
  if (typeof value !== 'object' || value === null || Array.isArray(value) || isType(value)) {
    throw new TypeError(`${subject} must be an object of types, such as { word: t.string }.`);
  }
  return getFieldNames(value, subject).map((name) => {
    const type: unknown = Reflect.get(value, name);
    return withDefaults
      ? toField(requireType(type, `${subject}.${name}`), name)
      : { name, type: requireBareType(type, `${subject}.${name}`) };
  });
}

export function toField({ spec, argument }: TypeBuilder, name: string): FieldSpec {
  return { ...argument, name, type: spec };
}
