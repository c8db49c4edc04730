import { type AnyType, type Fields, toFields } from '../types/index.ts';
import type { Columns } from './computed-types.ts';
import type { AnyRun, Body, CommonOptions, NoConstants } from './definition.ts';
import {
  type BatchesOption,
  findGroupProblems,
  type GroupContext,
  type GroupedDefinition,
  type GroupInput,
  type GroupOutput,
  groupRules,
  inputRule,
  keysRule,
  type NoKey,
} from './groups.ts';
import { createBooleanRule, createDefinition, type DefinitionRules } from './validate.ts';

export interface PartitionDefinition extends GroupedDefinition<AnyRun> {
  readonly kind: 'partition';
  readonly passThrough?: boolean;
}

export interface PartitionFunction<
  I extends Fields = Fields,
  R extends Fields = Fields,
  C extends Fields = Fields,
  K extends Fields = NoKey,
  P extends boolean = boolean,
> extends PartitionDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { input: I; returns: R; constants: C; key: K; passThrough: P };
}

type PartitionRun<I extends Fields, R extends Fields, K extends Fields, B extends boolean> = (
  rows: GroupInput<I, B>,
  context: GroupContext<K>,
) => GroupOutput<R, B>;

const rules: DefinitionRules<PartitionDefinition> = {
  kind: 'partition',
  options: {
    ...groupRules,
    partitionBy: (value, option) => (value === undefined ? {} : keysRule(value, option)),
    input: inputRule,
    passThrough: createBooleanRule(false),
  },
  findProblems: (definition) => findGroupProblems(definition, definition.args),
  getArgTypes: ({ args }) => toFields(args),
};

export function definePartition<
  I extends Fields,
  R extends Fields,
  C extends Fields = NoConstants,
  B extends boolean = false,
  K extends Fields = NoKey,
  P extends boolean = false,
>(
  options: {
    /** The columns that define a group. The result starts with them. */
    partitionBy?: K;
    /** The order of a group's rows, such as `['day', 'amount DESC']`. */
    orderBy?: readonly string[];
    /** The columns that `run` reads, or `t.any` for all that are not keys. */
    input: I | AnyType;
    returns: Columns<R, I, C>;
    /** If true, `run` yields one row for each input row, and the result has the table's columns too. */
    passThrough?: P;
  } & BatchesOption<B> &
    CommonOptions &
    Body<C, PartitionRun<I, R, K, B>>,
): NoInfer<PartitionFunction<I, R, C, K, P>> {
  return createDefinition(rules, options);
}
