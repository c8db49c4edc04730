import type { MessageInitShape } from '@bufbuild/protobuf';
import { inspect } from 'node:util';
import Big from 'big.js';
import type { Decimal } from '../../sdk/index.ts';
import type {
  Expression_LiteralSchema,
  ExpressionSchema,
} from '../../generated/spark/connect_pb.ts';
import { checkCommonType, isDouble, isPlainObject, MAX_DECIMAL_DIGITS } from './common-type.ts';
import { toTemporalLiteral } from './temporal-parameters.ts';
import { replaceMarkers } from './tokenizer.ts';

/** A value that can be bound in SQL. */
export type Parameter =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Decimal
  | Date
  | Temporal.Instant
  | Temporal.ZonedDateTime
  | Temporal.PlainDate
  | Temporal.PlainTime
  | Temporal.PlainDateTime
  | Temporal.Duration
  | Int32Array
  | BigInt64Array
  | Float32Array
  | Float64Array
  | readonly Parameter[]
  | ReadonlyMap<Parameter, Parameter>
  | { readonly [field: string]: Parameter };

export const EMBED: unique symbol = Symbol('embed');

/** A query, a view or a list: a part of a statement that is not a single value. */
export interface SqlFragment {
  /** Adds the fragment's values to `bindings`, and returns its SQL. */
  [EMBED](bindings: ParameterBindings): string;
}

/** What a template's `${…}`, or a `?` or `:name` marker, can stand for. */
export type SqlValue = Parameter | SqlFragment;

type Expression = MessageInitShape<typeof ExpressionSchema>;
type Literal = NonNullable<MessageInitShape<typeof Expression_LiteralSchema>['literalType']>;

/** A literal. If `conversionFunction` is set, that SQL function converts it to the bound value. */
export type BoundLiteral = Literal & { conversionFunction?: string };

const MAX_DEPTH = 16;

/**
 * The named parameters of one statement.
 *
 * Spark formats each parameter as SQL text and parses it again. That shifts some dates and
 * timestamps, and does not escape a struct's field names. So only scalar literals are sent, and
 * generated SQL that contains nothing but markers combines them into arrays, maps and structs.
 */
export class ParameterBindings {
  readonly values: Record<string, Expression> = {};
  readonly #sessionId: string | undefined;
  #markerCount = 0;

  constructor(sessionId?: string) {
    this.#sessionId = sessionId;
  }

  /** Binds `value` and returns the SQL that refers to it. `label` identifies it in errors. */
  add(value: unknown, label: string): string {
    try {
      if (isFragment(value)) return value[EMBED](this);
      const sql = this.#toSql(value, 0);
      checkCommonType([value]);
      return sql;
    } catch (cause) {
      throw new TypeError(`Cannot bind ${label}: ${(cause as Error).message}.`);
    }
  }

  /** Binds `values`, which must have a common type, and returns their comma-separated SQL. */
  addList(values: unknown[]): string {
    const sql = values.map((value) => this.#toSql(value, 0)).join(', ');
    checkCommonType(values);
    return sql;
  }

  /**
   * Returns a query with a row for each of `values`, or `undefined` if one is not a scalar. It needs
   * only one marker for each type of literal.
   */
  addRows(values: unknown[]): string | undefined {
    const literals = values.map(toScalarLiteral).filter((literal) => literal !== undefined);
    if (literals.length < values.length) return undefined;
    checkCommonType(values);
    const selects = Map.groupBy(literals, getLiteralTypeKey)
      .values()
      .map((group) => {
        const { conversionFunction = '' } = group[0]!;
        return `SELECT ${conversionFunction}(col) FROM explode(${this.#addArrayMarker(group)})`;
      });
    return selects.toArray().join(' UNION ALL ');
  }

  /** Binds the `values` of another statement, and returns its `text` with the new markers. */
  addStatement(text: string, values: Record<string, Expression>): string {
    return replaceMarkers(text, (marker) => {
      const name = marker.slice(1);
      return Object.hasOwn(values, name) ? this.#addMarker(values[name]!) : marker;
    });
  }

  /** A name in another session's query or view would refer to something else in this session. */
  checkSession(sessionId: string): void {
    if (sessionId !== this.#sessionId) throw new Error('it belongs to another session');
  }

  #toSql(value: unknown, depth: number): string {
    if (isFragment(value)) throw new Error('a query, view or list cannot be inside a value');
    const scalar = toScalarLiteral(value);
    if (scalar) {
      const marker = this.#addMarker(toExpression(scalar));
      return scalar.conversionFunction ? `${scalar.conversionFunction}(${marker})` : marker;
    }
    if (depth === MAX_DEPTH) throw new Error(`it nests deeper than ${MAX_DEPTH} levels`);
    // Spark's time is quadratic in the number of markers, so a uniform array uses one marker.
    const elements = toUniformLiterals(value);
    if (elements) return this.#addArrayMarker(elements);
    const joinParts = (parts: unknown[]): string =>
      Array.from(parts, (part) => this.#toSql(part, depth + 1)).join(', ');
    if (Array.isArray(value)) return `array(${joinParts(value)})`;
    if (value instanceof Map) return `map(${joinParts([...value].flat())})`;
    if (isPlainObject(value)) return `named_struct(${joinParts(Object.entries(value).flat())})`;
    if (value instanceof Promise) throw new Error('it is a Promise; await it first');
    const hint = value === undefined ? '; pass null for NULL' : '';
    throw new Error(`Spark has no type for ${inspect(value, { depth: -1 })}${hint}`);
  }

  #addArrayMarker(elements: Literal[]): string {
    const call = { functionName: 'array', arguments: elements.map(toExpression) };
    return this.#addMarker({ exprType: { case: 'unresolvedFunction', value: call } });
  }

  #addMarker(expression: Expression): string {
    const name = `value_${++this.#markerCount}`;
    this.values[name] = expression;
    return `:${name}`;
  }
}

function isFragment(value: unknown): value is SqlFragment {
  return typeof value === 'object' && value !== null && EMBED in value;
}

/** Literals with equal keys have the same type, which for a decimal depends on its digit counts. */
function getLiteralTypeKey(literal: BoundLiteral): string {
  const digits = literal.case === 'decimal' ? literal.value.value! : '';
  const shape = digits.replace(/^-?0*/, '').replace(/\d/g, '9');
  return `${literal.case} ${literal.conversionFunction} ${shape}`;
}

function toExpression(literalType: Literal): Expression {
  return { exprType: { case: 'literal', value: { literalType } } };
}

/**
 * Returns the elements of `array` as literals of one type, or `undefined` if there is no such type.
 * A typed array's element type is preserved.
 */
function toUniformLiterals(array: unknown): Literal[] | undefined {
  const toDoubleLiterals = (values: number[]): Literal[] =>
    values.map((value) => ({ case: 'double', value }));
  if (array instanceof Float32Array) return [...array].map((value) => ({ case: 'float', value }));
  if (array instanceof Float64Array) return toDoubleLiterals([...array]);
  if (array instanceof Int32Array || array instanceof BigInt64Array)
    return toUniformLiterals([...array]);
  if (!Array.isArray(array)) return undefined;
  const scalars = Array.from(array, toScalarLiteral);
  const kinds = new Set(
    scalars.map((scalar) => (scalar?.conversionFunction ? undefined : scalar?.case)),
  );
  if (
    kinds.size > 1 &&
    array.every((element) => typeof element === 'number') &&
    !kinds.has(undefined)
  ) {
    return kinds.has('double')
      ? toDoubleLiterals(array)
      : array.map((n) => toBigintLiteral(BigInt(n)));
  }
  // Decimals differ in precision, and Spark rejects a parameter that needs a cast.
  return kinds.size > 1 || kinds.has(undefined) || kinds.has('decimal')
    ? undefined
    : (scalars as BoundLiteral[]);
}

function toScalarLiteral(value: unknown): BoundLiteral | undefined {
  if (value === null) return { case: 'null', value: { kind: { case: 'null', value: {} } } };
  if (typeof value === 'boolean') return { case: 'boolean', value };
  if (typeof value === 'number') return toNumberLiteral(value);
  if (typeof value === 'bigint') return toBigintLiteral(value);
  if (typeof value === 'string') return toStringLiteral(value);
  if (value instanceof Uint8Array) return { case: 'binary', value };
  if (value instanceof Big) return toDecimalLiteral(value.toFixed());
  return toTemporalLiteral(value);
}

function toNumberLiteral(value: number): Literal {
  if (isDouble(value)) return { case: 'double', value };
  return (value | 0) === value ? { case: 'integer', value } : toBigintLiteral(BigInt(value));
}

function toBigintLiteral(value: bigint): Literal {
  return BigInt.asIntN(64, value) === value
    ? { case: 'long', value }
    : toDecimalLiteral(`${value}`);
}

function toStringLiteral(value: string): Literal {
  if (!value.isWellFormed()) throw new Error('the string contains an unpaired surrogate');
  return { case: 'string', value };
}

function toDecimalLiteral(value: string): Literal {
  const digitCount = value.replace(/^-?0*|\./g, '').length;
  if (digitCount <= MAX_DECIMAL_DIGITS) return { case: 'decimal', value: { value } };
  throw new Error(`it has ${digitCount} digits, and a DECIMAL has at most ${MAX_DECIMAL_DIGITS}`);
}
