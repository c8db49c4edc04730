import type { Fields, FieldSpec, Inputs, OutputRow } from '../types/index.ts';
import type { Columns } from './computed-types.ts';
import type {
  AnyIterable,
  AnyRun,
  ArgumentTypes,
  Awaitable,
  BaseDefinition,
  Body,
  CommonOptions,
  NoConstants,
} from './definition.ts';
import {
  createErrorRules,
  type ErrorOptions,
  type ErrorPolicy,
  findErrorOptionProblems,
} from './on-error.ts';
import {
  argumentsRule,
  columnsRule,
  commonRules,
  createDefinition,
  type DefinitionRules,
  findArgumentProblems,
  findDuplicateNames,
} from './validate.ts';

export interface TableDefinition extends BaseDefinition<AnyRun>, ErrorPolicy {
  readonly kind: 'table';
  readonly columns: readonly FieldSpec[];
}

export interface TableFunction<
  A extends ArgumentTypes = ArgumentTypes,
  R extends Fields = Fields,
  C extends Fields = Fields,
> extends TableDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { args: A; returns: R; constants: C };
}

type TableRun<A extends ArgumentTypes, R extends Fields> = (
  ...args: Inputs<A>
) => Awaitable<AnyIterable<OutputRow<R>>>;

const ERROR_MODES = ['null'] as const;

const rules: DefinitionRules<TableDefinition> = {
  kind: 'table',
  options: {
    ...commonRules,
    args: argumentsRule,
    returns: columnsRule,
    ...createErrorRules(ERROR_MODES),
  },
  findProblems: (definition) => [
    ...findErrorOptionProblems(definition, ERROR_MODES),
    ...findArgumentProblems(definition),
    ...findDuplicateNames(definition.columns),
  ],
};

export function defineTable<
  const A extends ArgumentTypes,
  R extends Fields,
  C extends Fields = NoConstants,
>(
  options: { args: A; returns: Columns<R, A, C> } & CommonOptions &
    ErrorOptions<'fail' | 'null'> &
    Body<C, TableRun<A, R>>,
): NoInfer<TableFunction<A, R, C>> {
  return createDefinition(rules, options);
}
