import type {
  Fields,
  Input,
  Inputs,
  KeepLiterals,
  Output,
  Type,
  TypeSpec,
} from '../types/index.ts';
import type { Computed } from './computed-types.ts';
import type {
  AnyRun,
  ArgumentTypes,
  BaseDefinition,
  Body,
  CommonOptions,
  NoConstants,
} from './definition.ts';
import {
  argumentsRule,
  commonRules,
  createDefinition,
  createOptionalRule,
  type DefinitionRules,
  findArgumentProblems,
  isValidRun,
  typeRule,
} from './validate.ts';

export const AGGREGATE_METHODS = ['init', 'add', 'merge', 'finish'] as const;

export type AnyAggregateRun = Record<(typeof AGGREGATE_METHODS)[number], AnyRun>;

export interface AggregateDefinition extends BaseDefinition<AnyAggregateRun> {
  readonly kind: 'aggregate';
  readonly returns: TypeSpec;
  readonly state: TypeSpec;
}

export interface AggregateFunction<
  A extends ArgumentTypes = ArgumentTypes,
  R extends Type = Type,
  C extends Fields = Fields,
> extends AggregateDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { args: A; returns: R; constants: C };
}

/** `add` and `merge` may mutate the state that they receive, and return it. */
interface AggregateRun<A extends ArgumentTypes, S extends Type, R extends Type> {
  init: () => KeepLiterals<Input<S>>;
  add: (state: Input<S>, ...args: Inputs<A>) => Input<S>;
  merge: (left: Input<S>, right: Input<S>) => Input<S>;
  finish: (state: Input<S>) => Output<R>;
}

const rules: DefinitionRules<AggregateDefinition> = {
  kind: 'aggregate',
  options: {
    ...commonRules,
    args: argumentsRule,
    returns: typeRule,
    state: typeRule,
    run: createOptionalRule('an object with the functions init, add, merge and finish', (run) =>
      isValidRun(run, AGGREGATE_METHODS),
    ),
  },
  findProblems: findArgumentProblems,
};

export function defineAggregate<
  const A extends ArgumentTypes,
  S extends Type,
  R extends Type,
  C extends Fields = NoConstants,
>(
  options: { args: A; returns: Computed<R, A, C>; state: Computed<S, A, C> } & CommonOptions &
    Body<C, AggregateRun<A, S, R>>,
): NoInfer<AggregateFunction<A, R, C>> {
  return createDefinition(rules, options);
}
