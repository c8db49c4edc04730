// The compile-time side of a type: the values that a function receives, and those it may return.
import type { Vector } from 'apache-arrow';
import type { Decimal } from '../decimal.ts';
import type { Codec, TypeSpec } from './spec.ts';

/**
 * A Spark type. A function receives its values as `In` and may return `Out`. A vector function
 * receives a whole column as `Column`.
 */
export interface Type<In = unknown, Out = unknown, Column = unknown> {
  readonly spec: TypeSpec;
  /** Exists only at compile time. */
  readonly '~types': { input: In; output: Out; column: Column };
  /** Allows NULL values. Without this, a NULL argument skips the call. */
  nullable(): Type<In | null, Out | null | undefined, NullableColumn<Column, In>>;
  /** Names an argument, so that SQL can pass it as `name => value`. */
  named(name: string): this;
  /** Makes an argument or a constant optional. */
  default(value: Out): this & Defaulted;
  /** Passes a column to a vector or batch function as an apache-arrow vector. */
  asArrow(): Type<In, Out, Vector>;
  /** Gives a function the result of `decode`, and stores the result of `encode`. NULL skips both. */
  withCodec<Value, T extends Type>(
    this: T,
    codec: Codec<Exclude<Input<T>, null | undefined>, Value, Output<T>>,
  ): PlainType<Value | NullsOf<Input<T>>, Value | NullsOf<T['~types']['output']>>;
}

type NullsOf<T> = Extract<T, null | undefined>;

/**
 * The compiler checks a function that has no untyped parameter before it infers the signature, when
 * the result's type is still `unknown`. It would widen a result's `'paid'` to `string`, and report
 * that field instead of the wrong one. `AnyValue` equals `unknown`, but keeps literals and tuples.
 */
export type KeepLiterals<T> = unknown extends T ? AnyValue : T;
type AnyValue =
  | {}
  | null
  | undefined
  | void
  | ''
  | 0
  | 0n
  | true
  | AnyValue[]
  | [AnyValue]
  | { [key: string]: AnyValue };

export interface Defaulted {
  readonly '~defaulted': true;
}

type NullableColumn<Column, In> = Column extends Vector ? Vector : readonly (In | null)[];

/** A type whose columns are plain arrays. */
export type PlainType<In, Out = In> = Type<In, Out, readonly In[]>;

export type Fields = Readonly<Record<string, Type>>;

/** The value that a function receives for type `T`. */
export type Input<T extends Type> = T['~types']['input'];
/** The values that a function may return for type `T`. */
export type Output<T extends Type> = KeepLiterals<T['~types']['output']>;
/** The column that a vector function receives for type `T`. */
export type InputColumn<T extends Type> = T['~types']['column'];
/** The columns that a vector function may return for type `T`. */
export type OutputColumn<T extends Type> =
  | readonly Output<T>[]
  | (T extends Type<infer In> ? MatchingTypedArray<T, In> : never)
  | Vector;

// `.nullable()` erases the typed array from the type, so only a run-time check detects a wrong one.
type MatchingTypedArray<T extends Type, In> = null extends In
  ? Extract<NumericArray, ArrayLike<In>>
  : Extract<InputColumn<T>, NumericArray>;

export type NumericArray =
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Float32Array
  | Float64Array;

export type Inputs<A extends readonly Type[]> = { -readonly [K in keyof A]: Input<A[K]> };
export type InputColumns<A extends readonly Type[]> = {
  -readonly [K in keyof A]: InputColumn<A[K]>;
};

export type InputRow<F extends Fields> = { -readonly [K in keyof F]: Input<F[K]> };
/** A nullable field may also be omitted. */
export type OutputRow<F extends Fields> = Flatten<
  { [K in Exclude<keyof F, NullableKeys<F>>]: Output<F[K]> } & {
    [K in NullableKeys<F>]?: Output<F[K]>;
  }
>;
export type InputBatch<F extends Fields> = { -readonly [K in keyof F]: InputColumn<F[K]> };
export type OutputBatch<F extends Fields> = { [K in keyof F]: OutputColumn<F[K]> };

type NullableKeys<F extends Fields> = {
  [K in keyof F]: undefined extends Output<F[K]> ? K : never;
}[keyof F];
type Flatten<T> = { [K in keyof T]: T[K] } & {};

/** A result of `JSON.parse`, or one of the additional values that a VARIANT can contain. */
export type Variant =
  | null
  | boolean
  | number
  | bigint
  | Decimal
  | string
  | Uint8Array
  | Temporal.PlainDate
  | Temporal.PlainDateTime
  | Temporal.Instant
  | Variant[]
  | { [key: string]: Variant };

/** A geometry or a geography: its spatial reference system and its well-known binary form. */
export interface Spatial {
  srid: number;
  wkb: Uint8Array;
}

/** A vector of MLlib. `indices` has the index of each value, and is `null` for a dense vector. */
export interface MlVector {
  size: number;
  indices: number[] | null;
  values: number[];
}
