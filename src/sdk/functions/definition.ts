// What the function kinds have in common: the options that an author writes, and the definition
// that `udf.*` returns, which is plain data with every default filled in.
import type { Fields, FieldSpec, InputRow, Type } from '../types/index.ts';

// A bundle may contain a second copy of this module, so `instanceof` cannot identify a definition.
export const FUNCTION_BRAND: unique symbol = Symbol.for('tsudf.function');

/** The name of the one result column of a function that returns a value instead of rows. */
export const VALUE_COLUMN_NAME = '_0';

export type AnyRun = (...args: unknown[]) => unknown;
export type ArgumentTypes = readonly Type[];
export type NoConstants = Record<never, never>;
export type Awaitable<T> = T | PromiseLike<T>;
export type AnyIterable<T> = Iterable<T> | AsyncIterable<T>;

export interface SetupContext<C extends Fields = Fields> {
  readonly constants: InputRow<C>;
  /** Disposes of `resource` when the thread shuts down, or before `setup` runs again. */
  use<R extends Disposable | AsyncDisposable | null | undefined>(resource: R): R;
  /** Runs `cleanUp` when the resources passed to `use` are disposed of. */
  defer(cleanUp: () => unknown): void;
}

// With NoInfer, types come only from the signature, so the compiler reports a mismatch at the body.
export type Body<C extends Fields, Run> =
  | { run: NoInfer<Run>; setup?: never; constants?: never }
  | {
      run?: never;
      /** Values that are the same for a whole query. SQL passes them by name. */
      constants?: C;
      /** Runs once per thread, and again when constants or secrets change. Returns `run`. */
      setup: (context: SetupContext<NoInfer<C>>) => Awaitable<NoInfer<Run>>;
    };

export interface CommonOptions {
  /** The name in SQL. The default is the export's name. */
  name?: string;
  /** Shown by DESCRIBE FUNCTION. */
  comment?: string;
  /** Set to false if equal arguments can have different results, or if calls have side effects. */
  deterministic?: boolean;
}

export interface BaseDefinition<Run> {
  readonly [FUNCTION_BRAND]: true;
  readonly name?: string;
  readonly comment: string;
  readonly deterministic: boolean;
  /** The arguments, or the input columns of a table argument. */
  readonly args: readonly FieldSpec[];
  readonly constants: readonly FieldSpec[];
  /**
   * Set if `returns` or `state` is a function. It takes this definition without `t.any` in its
   * inputs, and returns the properties that those options define.
   */
  readonly computeTypes?: (
    definition: BaseDefinition<unknown>,
    constants: Record<string, unknown>,
  ) => Promise<object>;
  /** Exactly one of `run` and `setup` is set. */
  readonly run?: Run;
  readonly setup?: (context: SetupContext) => Awaitable<Run>;
}

export const DEFAULT_CONCURRENCY = 8;

export interface CallOptions {
  /** The maximum number of pending asynchronous calls in a task. The default is 8. */
  concurrency?: number;
  /** The time limit for one attempt of a call. */
  timeoutMs?: number;
  /** How many times a failed call is retried, with backoff. The default is 0. */
  retries?: number;
  maxCallsPerSecondPerTask?: number;
  /** Reuses a result for equal arguments within a task. A failure is never reused. */
  memoize?: boolean;
}

/** `CallOptions` with the defaults filled in. */
export interface CallPolicy extends Readonly<CallOptions> {
  readonly concurrency: number;
  readonly retries: number;
}
