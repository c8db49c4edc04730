import type { Fields, Inputs, Output, Type, TypeSpec } from '../types/index.ts';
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
  type DefinitionRules,
  findArgumentProblems,
  typeRule,
} from './validate.ts';

export interface ScalarDefinition extends BaseDefinition<AnyRun>, CallPolicy, ErrorPolicy {
  readonly kind: 'scalar';
  readonly returns: TypeSpec;
}

export interface ScalarFunction<
  A extends ArgumentTypes = ArgumentTypes,
  R extends Type = Type,
  C extends Fields = Fields,
  E extends OnError = OnError,
> extends ScalarDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { args: A; returns: R; constants: C; onError: E };
}

type ScalarRun<A extends ArgumentTypes, R extends Type> = (
  ...args: Inputs<A>
) => Awaitable<Output<R>>;

const ERROR_MODES = ['null', 'capture'] as const;

const rules: DefinitionRules<ScalarDefinition> = {
  kind: 'scalar',
  options: {
    ...commonRules,
    args: argumentsRule,
    returns: typeRule,
    ...callRules,
    ...createErrorRules(ERROR_MODES),
  },
  findProblems: (definition) => [
    ...findErrorOptionProblems(definition, ERROR_MODES),
    ...findArgumentProblems(definition),
  ],
};

export function defineScalar<
  const A extends ArgumentTypes,
  R extends Type,
  C extends Fields = NoConstants,
  E extends OnError = 'fail',
>(
  options: { args: A; returns: Computed<R, A, C> } & CommonOptions &
    CallOptions &
    ErrorOptions<E> &
    Body<C, ScalarRun<A, R>>,
): NoInfer<ScalarFunction<A, R, C, E>> {
  return createDefinition(rules, options);
}
