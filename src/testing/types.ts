import type { Defaulted, Fields, Output, OutputRow, Type } from '../sdk/types/index.ts';

export interface HarnessOptions<C extends Fields = Fields> {
  /** The name in errors and logs, unless the function has a `name` option. */
  name?: string;
  constants?: Partial<OutputRow<C>>;
  secrets?: Record<string, string>;
  /** The session's time zone. The default is UTC. */
  timeZone?: string;
  partition?: number;
  attempt?: number;
  cpus?: number;
  resources?: Record<string, string[]>;
  /** The directory in which `task().getFilePath` finds files. */
  filesDirectory?: string;
  /**
   * The types that Spark would pass for `t.any`: an array for arguments, or an object for a table's
   * columns. The tables of a cogroup function may have one each, as `{ left, right }`.
   */
  argTypes?: readonly Type[] | Fields | Record<'left' | 'right', Fields>;
  constantTypes?: Fields;
  /** The number of rows in a batch. The default is 1024. */
  batchRows?: number;
  /** Cancels the running calls. */
  signal?: AbortSignal;
}

export interface StatefulHarnessOptions<C extends Fields = Fields> extends HarnessOptions<C> {
  /** The input column that has the watermark. The default is the first `t.timestamp` of `input`. */
  watermarkColumn?: string;
  /** The initial processing time. The default is the current time. */
  processingTime?: Temporal.Instant;
}

export interface ConnectorHarnessOptions<O extends Fields = Fields> extends Omit<
  HarnessOptions,
  'constants' | 'constantTypes' | 'partition'
> {
  /** The options of the source or the sink. */
  options?: Partial<OutputRow<O>>;
}

/** A row of a table argument. Beside the declared columns, it may have others, such as for `orderBy`. */
export type TableRow<F extends Fields> = OutputRow<F> | (OutputRow<F> & Record<string, unknown>);

export interface LogEntry {
  level: string;
  message: string;
  logger: string;
  context: Record<string, string>;
  exception?: { className: string; message: string };
}

/** Disposing of a harness runs the clean-ups that `setup` registered. */
export interface Harness extends AsyncDisposable {
  /** The records that the function has logged so far. */
  readonly logs: LogEntry[];
}

/** As in SQL, any argument may be NULL, and one that has a default may be omitted. */
export type ArgumentsOf<A extends readonly Type[]> = A extends readonly [
  infer First extends Type,
  ...infer Rest extends readonly Type[],
]
  ? First extends Defaulted
    ? [(Output<First> | null)?, ...ArgumentsOf<Rest>]
    : [Output<First> | null, ...ArgumentsOf<Rest>]
  : number extends A['length']
    ? unknown[]
    : [];
