import type { Fields, InputColumns, Output, OutputColumn, Type, TypeSpec } from '../types/index.ts';
import type { Computed } from './computed-types.ts';
import type {
  AnyRun,
  ArgumentTypes,
  Awaitable,
  BaseDefinition,
  Body,
  CallOptions,
  CallPolicy,
  CommonOptions,
  NoConstants,
} from './definition.ts';
import {
  createErrorRules,
  type ErrorOptions,
  type ErrorPolicy,
  findErrorOptionProblems,
  type OnError,
} from './on-error.ts';
import {
  argumentsRule,
  callRules,
  commonRules,
  createDefinition,
  createIntegerRule,
  type DefinitionRules,
  findArrowMisuse,
  findDuplicateNames,
  typeRule,
} from './validate.ts';

export interface VectorDefinition extends BaseDefinition<AnyRun>, CallPolicy, ErrorPolicy {
  readonly kind: 'vector';
  readonly returns: TypeSpec;
  readonly maxRowsPerCall?: number;
}

export interface VectorFunction<
  A extends ArgumentTypes = ArgumentTypes,
  R extends Type = Type,
  C extends Fields = Fields,
  E extends OnError = OnError,
> extends VectorDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { args: A; returns: R; constants: C; onError: E };
}

/** An Error in a row's position fails that row. */
type VectorRun<A extends ArgumentTypes, R extends Type> = (
  ...columns: InputColumns<A>
) => Awaitable<OutputColumn<R> | readonly (Output<R> | Error)[]>;

const ERROR_MODES = ['null', 'capture'] as const;

const rules: DefinitionRules<VectorDefinition> = {
  kind: 'vector',
  options: {
    ...commonRules,
    args: argumentsRule,
    returns: typeRule,
    ...callRules,
    maxRowsPerCall: createIntegerRule(1),
    ...createErrorRules(ERROR_MODES),
  },
  findProblems: ({ args = [], constants = [], ...policy }) => [
    ...findErrorOptionProblems(policy, ERROR_MODES),
    ...findDuplicateNames([...args, ...constants]),
    ...findArrowMisuse(constants),
  ],
};

export function defineVector<
  const A extends ArgumentTypes,
  R extends Type,
  C extends Fields = NoConstants,
  E extends OnError = 'fail',
>(
  options: {
    args: A;
    returns: Computed<R, A, C>;
    /** The maximum number of rows in one call. By default, a call receives a whole batch. */
    maxRowsPerCall?: number;
  } & CommonOptions &
    CallOptions &
    ErrorOptions<E> &
    Body<C, VectorRun<A, R>>,
): NoInfer<VectorFunction<A, R, C, E>> {
  return createDefinition(rules, options);
}
