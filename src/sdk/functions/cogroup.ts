import { type AnyType, type Fields, type FieldSpec, toFields } from '../types/index.ts';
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
  parseOrder,
  type SortColumn,
} from './groups.ts';
import {
  createDefinition,
  type DefinitionRules,
  type OptionRule,
  requireColumns,
} from './validate.ts';

/** `args` and `order` belong to the left table. */
export interface CogroupDefinition extends GroupedDefinition<AnyRun> {
  readonly kind: 'cogroup';
  readonly keys: readonly FieldSpec[];
  readonly right: readonly FieldSpec[];
  readonly rightOrder: readonly SortColumn[];
}

export interface CogroupFunction<
  Left extends Fields = Fields,
  Right extends Fields = Fields,
  R extends Fields = Fields,
  C extends Fields = Fields,
  K extends Fields = Fields,
> extends CogroupDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { left: Left; right: Right; returns: R; constants: C; key: K };
}

const orderRule: OptionRule = (value = [], option) => {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    const order = parseOrder(value, option);
    return { order, rightOrder: order };
  }
  const { left = [], right = [], ...others } = value as Record<string, unknown>;
  const [unknownName] = Object.keys(others);
  if (unknownName) throw new TypeError(`${option} takes left and right, not ${unknownName}.`);
  return {
    order: parseOrder(left, `${option}.left`),
    rightOrder: parseOrder(right, `${option}.right`),
  };
};

const rules: DefinitionRules<CogroupDefinition> = {
  kind: 'cogroup',
  options: {
    ...groupRules,
    orderBy: orderRule,
    left: inputRule,
    right: (value, option) => ({ right: requireColumns(value, option) }),
  },
  findProblems: (definition) => findGroupProblems(definition, definition.args, definition.right),
  getArgTypes: ({ args, right }) => ({ left: toFields(args), right: toFields(right) }),
};

export function defineCogroup<
  K extends Fields,
  Left extends Fields,
  Right extends Fields,
  R extends Fields,
  C extends Fields = NoConstants,
  B extends boolean = false,
>(
  options: {
    /** The columns that define a group. Both tables must have them, and the result starts with them. */
    partitionBy: K;
    /** The order of a group's rows in both tables, such as `['day DESC']`, or in each table. */
    orderBy?: readonly string[] | { left?: readonly string[]; right?: readonly string[] };
    left: Left | AnyType;
    right: Right | AnyType;
    returns: Columns<R, { left: Left; right: Right }, C>;
  } & BatchesOption<B> &
    CommonOptions &
    Body<
      C,
      (
        left: GroupInput<Left, B>,
        right: GroupInput<Right, B>,
        context: GroupContext<K>,
      ) => GroupOutput<R, B>
    >,
): NoInfer<CogroupFunction<Left, Right, R, C, K>> {
  return createDefinition(rules, options);
}
