import {
  type AnyType,
  type Fields,
  type FieldSpec,
  type Input,
  toFields,
  type Type,
  type TypeSpec,
} from '../types/index.ts';
import type { Columns, Computed } from './computed-types.ts';
import type { AnyRun, Awaitable, Body, CommonOptions, NoConstants } from './definition.ts';
import {
  type BatchesOption,
  findGroupProblems,
  type GroupContext,
  type GroupedDefinition,
  type GroupInput,
  type GroupOutput,
  groupRules,
  inputRule,
} from './groups.ts';
import {
  createDefinition,
  createOptionalRule,
  type DefinitionRules,
  isValidRun,
  typeRule,
} from './validate.ts';

export const STATEFUL_METHODS = ['onRows'] as const;

export type TimeMode = 'none' | 'event' | 'processing';

export interface AnyStatefulRun {
  onRows: AnyRun;
  onTimer?: AnyRun;
}

export interface StatefulDefinition extends GroupedDefinition<AnyStatefulRun> {
  readonly kind: 'stateful';
  readonly keys: readonly FieldSpec[];
  readonly state: TypeSpec;
  readonly timeMode: TimeMode;
  readonly stateTtlMs?: number;
  readonly eventTimeColumn?: string;
}

export interface StatefulFunction<
  I extends Fields = Fields,
  R extends Fields = Fields,
  C extends Fields = Fields,
  K extends Fields = Fields,
  S extends Type = Type,
> extends StatefulDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { input: I; returns: R; constants: C; key: K; state: S };
}

/** The value that a key keeps from one micro-batch to the next. */
export interface State<T> {
  /** Returns `undefined` for a new key, after `clear`, and after `stateTtlMs` has elapsed. */
  get(): T | undefined;
  /** Replaces the value, and restarts `stateTtlMs`. */
  set(value: T): void;
  clear(): void;
}

/** The times at which `onTimer` is called for a key. They have microsecond precision. */
export interface Timers {
  /** Does nothing if the key already has a timer at `time`. */
  add(time: Temporal.Instant | Date): void;
  delete(time: Temporal.Instant | Date): void;
  /** Returns the pending times in ascending order. */
  list(): Temporal.Instant[];
}

export interface StatefulContext<
  K extends Fields = Fields,
  S extends Type = Type,
> extends GroupContext<K> {
  readonly state: State<Input<S>>;
  readonly timers: Timers;
  /** The event time up to which the input is complete. It starts at the Unix epoch. */
  readonly watermark: Temporal.Instant;
  /** The start time of the micro-batch. A micro-batch that Spark repeats has the same one. */
  readonly processingTime: Temporal.Instant;
}

interface StatefulRun<Rows, Context, Result> {
  /** Called for each key that has rows in a micro-batch. */
  onRows(rows: Rows, context: Context): Result | Awaitable<void>;
  /** Called for each timer that is due, after the key's rows. */
  onTimer?(time: Temporal.Instant, context: Context): Result | Awaitable<void>;
}

const rules: DefinitionRules<StatefulDefinition> = {
  kind: 'stateful',
  options: {
    ...groupRules,
    input: inputRule,
    state: typeRule,
    timeMode: createOptionalRule(
      "'none', 'event' or 'processing'",
      (mode) => ['none', 'event', 'processing'].includes(mode),
      'none',
    ),
    stateTtlMs: createOptionalRule(
      'an integer above 0',
      (durationMs) => Number.isSafeInteger(durationMs) && durationMs > 0,
    ),
    eventTimeColumn: createOptionalRule('a column name', (name) => typeof name === 'string'),
    run: createOptionalRule('an object with the function onRows, and optionally onTimer', (run) =>
      isValidRun(run, STATEFUL_METHODS),
    ),
  },
  findProblems: (definition) => [
    ...findGroupProblems(definition, definition.args),
    ...findTimeProblems(definition),
  ],
  getArgTypes: ({ args }) => toFields(args),
};

function findTimeProblems({
  run,
  timeMode,
  eventTimeColumn,
  columns,
}: Partial<StatefulDefinition>): string[] {
  if (run?.onTimer && timeMode === 'none')
    return ["onTimer needs timeMode to be 'event' or 'processing'."];
  if (eventTimeColumn === undefined || !columns) return [];
  if (timeMode !== 'event') return ["eventTimeColumn needs timeMode to be 'event'."];
  if (columns[0]?.type.isAny) return [];
  const type = columns.find(({ name }) => name === eventTimeColumn)?.type;
  if (type?.kind === 'timestamp' && type.precision === 6) return [];
  return [`eventTimeColumn must name a t.timestamp column of returns, not ${eventTimeColumn}.`];
}

export function defineStateful<
  K extends Fields,
  I extends Fields,
  R extends Fields,
  S extends Type,
  C extends Fields = NoConstants,
  B extends boolean = false,
>(
  options: {
    /** The columns that define a key. The result starts with them. */
    partitionBy: K;
    /** The order of a key's rows within a micro-batch, such as `['ts']`. */
    orderBy?: readonly string[];
    /** The columns that `run` reads, or `t.any` for all that are not keys. */
    input: I | AnyType;
    returns: Columns<R, I, C>;
    state: Computed<S, I, C>;
    /** Timers follow the watermark ('event') or the clock ('processing'). The default is 'none'. */
    timeMode?: TimeMode;
    /** A state expires this long after its last `set`, in processing time. */
    stateTtlMs?: number;
    /** The column of `returns` that carries the watermark, so that a windowed aggregate can follow. */
    eventTimeColumn?: string;
  } & BatchesOption<B> &
    CommonOptions &
    Body<C, StatefulRun<GroupInput<I, B>, StatefulContext<K, S>, GroupOutput<R, B>>>,
): NoInfer<StatefulFunction<I, R, C, K, S>> {
  return createDefinition(rules, options);
}
