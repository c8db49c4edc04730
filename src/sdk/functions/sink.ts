import type { AnyType, Fields, Output, Type, TypeSpec } from '../types/index.ts';
import {
  type ConnectorOptions,
  type ConnectorRules,
  connectorRules,
  type ConnectorRun,
  createConnector,
  findMissingMethods,
  type OptionsContext,
  valueTypeRule,
} from './connector.ts';
import type { Awaitable, BaseDefinition, NoConstants } from './definition.ts';
import { type GroupInput, inputRule } from './groups.ts';
import type { OptionalInput } from './source.ts';
import {
  createBooleanRule,
  createOptionalRule,
  findArrowMisuse,
  findDuplicateNames,
} from './validate.ts';

const WRITE_MODES = ['append', 'overwrite', 'update'] as const;

/** A stream's output mode `complete` is 'overwrite', and only a stream has the mode 'update'. */
export type WriteMode = (typeof WRITE_MODES)[number];

export interface SinkDefinition extends BaseDefinition<ConnectorRun> {
  readonly kind: 'sink';
  readonly batches: boolean;
  readonly modes: readonly WriteMode[];
  readonly message?: TypeSpec;
}

export interface SinkFunction<
  I extends Fields = Fields,
  O extends Fields = Fields,
  M extends Type | undefined = Type | undefined,
> extends SinkDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { input: I; options: O; message: M };
}

export interface WriteContext<O extends Fields = Fields> extends OptionsContext<O> {
  readonly mode: WriteMode;
  /** A UUID for each batch write, or a streaming query's ID, which lasts as long as its checkpoint. */
  readonly queryId: string;
  /** The number of the micro-batch, also when Spark repeats it. It is absent in a batch write. */
  readonly batchId: number | undefined;
  /** The names of the input columns. */
  readonly columns: readonly string[];
}

interface SinkRun<Rows, M extends Type | undefined, Context> {
  /** Runs in one task for each partition. It must read all of `rows`, and returns the message. */
  write(rows: Rows, context: Context): Awaitable<M extends Type ? Output<M> : unknown>;
  /** Runs after all partitions have been written, with one message for each, in their order. */
  commit?(messages: OptionalInput<M>[], context: Context): unknown;
  /** Runs if a partition or `commit` fails, with the messages of the written partitions. */
  abort?(messages: OptionalInput<M>[], context: Context): unknown;
}

const rules: ConnectorRules<SinkDefinition> = {
  kind: 'sink',
  options: {
    ...connectorRules,
    input: inputRule,
    batches: createBooleanRule(false),
    message: valueTypeRule,
    modes: createOptionalRule(
      "a non-empty array of 'append', 'overwrite' and 'update'",
      (modes: WriteMode[]) =>
        Array.isArray(modes) &&
        modes.length > 0 &&
        modes.every((mode) => WRITE_MODES.includes(mode)),
      ['append'],
    ),
  },
  methodNames: ['write', 'commit', 'abort'],
  findProblems: ({ args, batches }) => [
    ...(args?.length === 0 ? ['input needs at least one column.'] : []),
    ...findDuplicateNames(args),
    ...findArrowMisuse(batches ? [] : args),
  ],
  findMethodProblems: (_, methods) => findMissingMethods(methods, ['write']),
};

export function defineSink<
  I extends Fields,
  O extends Fields = NoConstants,
  M extends Type | undefined = undefined,
  B extends boolean = false,
>(
  declaration: {
    /** The columns that `write` reads, or `t.any` for all. */
    input: I | AnyType;
    /** The type of the value that `write` returns for `commit`. */
    message?: M;
    /** The modes that the sink implements. The default is `['append']`. */
    modes?: readonly WriteMode[];
    /** If true, `write` reads objects of columns instead of rows. */
    batches?: B;
  } & ConnectorOptions<O, SinkRun<GroupInput<I, B>, M, WriteContext<O>>>,
): NoInfer<SinkFunction<I, O, M>> {
  return createConnector(rules, declaration);
}
