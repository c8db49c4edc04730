// A `returns` or `state` option may be a function that computes the type from a call's arguments.
import {
  type AnyType,
  containsAny,
  createAnyType,
  type Fields,
  type FieldSpec,
  type InputRow,
  isType,
  isTypeFactory,
  toFields,
  toType,
} from '../types/index.ts';
import type { Awaitable, BaseDefinition } from './definition.ts';
import type { DefinitionRules } from './validate.ts';

type Options = Record<string, unknown>;

/** What a call's arguments are known to be while Spark analyzes the query. */
export interface TypeContext<ArgTypes, C extends Fields = Fields> {
  /** The declared types, with each `t.any` replaced by the type that the call passes. */
  readonly argTypes: ArgTypes;
  /** The constants that are literals or have their defaults. One that is a subquery is absent. */
  readonly constants: Partial<InputRow<C>>;
}

/** A type, or a function that computes it once for each distinct `TypeContext`. */
export type Computed<T, ArgTypes, C extends Fields> =
  | T
  | ((context: TypeContext<NoInfer<ArgTypes>, NoInfer<C>>) => Awaitable<T>);

/** The `returns` of a kind that returns rows. A function may also compute a struct of the columns. */
export type Columns<R extends Fields, ArgTypes, C extends Fields> =
  | Computed<R, ArgTypes, C>
  | ((context: TypeContext<NoInfer<ArgTypes>, NoInfer<C>>) => Awaitable<AnyType>);

const COMPUTABLE_OPTIONS = ['returns', 'state'];

/** Returns `options` with `t.any` in place of each function that computes a type. */
export function replaceComputedOptions(options: Options): Options {
  const placeholders = listComputedOptions(options).map((name) => [name, createAnyType()]);
  return { ...options, ...Object.fromEntries(placeholders) };
}

/** A result cannot have `t.any`, since nothing would say which type it is. */
export function findUncomputedAny(options: Options): string[] {
  return COMPUTABLE_OPTIONS.filter((name) => hasAny(options[name])).map(
    (name) =>
      `${name} cannot have t.any. Compute it, as in ${name}: ({ argTypes }) => argTypes[0].`,
  );
}

/** Returns the definition's `computeTypes`, or `undefined` if no option is computed. */
export function createTypeComputer<D extends { kind: string }>(
  rules: DefinitionRules<D>,
  options: Options,
): BaseDefinition<unknown>['computeTypes'] {
  const names = listComputedOptions(options);
  if (names.length === 0) return undefined;
  return async (definition, constants) => {
    const resolved = definition as unknown as D;
    const argTypes =
      rules.getArgTypes?.(resolved) ?? definition.args.map(({ type }) => toType(type));
    const types = {};
    for (const name of names) {
      let value = await (options[name] as (context: object) => unknown)({ argTypes, constants });
      if (hasAny(value)) throw new TypeError(`${name} returned t.any. Use a type from argTypes.`);
      // The columns of a function that returns rows may be the fields of a struct.
      if (name === 'returns' && 'columns' in definition && isType(value))
        value = value.spec.kind === 'struct' ? toFields(value.spec.fields) : value;
      Object.assign(types, rules.options[name]!(value, name));
    }
    const problems = rules.findProblems({ ...resolved, ...types });
    if (problems.length > 0) throw new TypeError(problems.join(' '));
    return types;
  };
}

/** Returns true for a definition that a call has to resolve before it can run. */
export function isPolymorphic(definition: BaseDefinition<unknown>): boolean {
  const {
    args,
    constants,
    keys = [],
    right = [],
  } = definition as typeof definition & Partial<Record<'keys' | 'right', FieldSpec[]>>;
  const fields = [...args, ...constants, ...keys, ...right];
  return !!definition.computeTypes || fields.some(({ type }) => containsAny(type));
}

function listComputedOptions(options: Options): string[] {
  return COMPUTABLE_OPTIONS.filter(
    (name) => typeof options[name] === 'function' && !isTypeFactory(options[name]),
  );
}

/** `value` is a type or an object of types. */
function hasAny(value: unknown): boolean {
  const candidates = isType(value) ? [value] : Object.values(value ?? {});
  return candidates.some((candidate) => isType(candidate) && containsAny(candidate.spec));
}
