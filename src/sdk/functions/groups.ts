// What the kinds that run once for each group of rows have in common: partition, cogroup, stateful.
import {
  type Fields,
  type FieldSpec,
  type InputBatch,
  type InputRow,
  type OutputBatch,
  type OutputRow,
  requireFields,
} from '../types/index.ts';
import type { AnyIterable, Awaitable, BaseDefinition } from './definition.ts';
import {
  columnsRule,
  commonRules,
  createBooleanRule,
  findArrowMisuse,
  findDuplicateNames,
  type OptionRule,
  requireColumns,
} from './validate.ts';

export type NoKey = Record<never, never>;

export interface SortColumn {
  readonly name: string;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface GroupedDefinition<Run = unknown> extends BaseDefinition<Run> {
  /** The `partitionBy` option. */
  readonly keys?: readonly FieldSpec[];
  /** The `orderBy` option. */
  readonly order?: readonly SortColumn[];
  readonly columns: readonly FieldSpec[];
  /** If true, the function reads and yields objects of columns instead of rows. */
  readonly batches: boolean;
}

export interface GroupContext<K extends Fields = Fields> {
  /** The group's value of each `partitionBy` column. */
  readonly key: InputRow<K>;
}

export type GroupInput<I extends Fields, B extends boolean> = AsyncIterable<
  B extends true ? InputBatch<I> : InputRow<I>
>;

export type GroupOutput<R extends Fields, B extends boolean> = Awaitable<
  AnyIterable<B extends true ? OutputBatch<R> : OutputRow<R>>
>;

export interface BatchesOption<B extends boolean> {
  /** If true, the function reads and yields objects of columns instead of rows. */
  batches?: B;
}

const SORT_COLUMN = /^(.+?)(?:\s+(ASC|DESC))?(?:\s+NULLS\s+(FIRST|LAST))?$/is;

/** Parses an array such as `['day', 'amount DESC NULLS FIRST']`. */
export function parseOrder(value: unknown, option: string): SortColumn[] {
  if (!Array.isArray(value) || !value.every((item) => typeof item === 'string' && item.trim()))
    throw new TypeError(`${option} must be an array of column names, such as ['day', 'id DESC'].`);
  return value.map((item: string) => {
    const [, name, direction, nulls] = SORT_COLUMN.exec(item.trim())!;
    const descending = direction?.toUpperCase() === 'DESC';
    return {
      name: /^`.+`$/s.test(name!) ? name!.slice(1, -1).replaceAll('``', '`') : name!,
      descending,
      nullsFirst: nulls ? nulls.toUpperCase() === 'FIRST' : !descending,
    };
  });
}

export const keysRule: OptionRule = (value, option) => {
  const keys = requireFields(value, option);
  if (keys.length === 0) throw new TypeError(`${option} needs at least one column.`);
  return { keys };
};

export const inputRule: OptionRule = (value, option) => ({ args: requireColumns(value, option) });

export const groupRules: Record<string, OptionRule> = {
  ...commonRules,
  partitionBy: keysRule,
  orderBy: (value = [], option) => ({ order: parseOrder(value, option) }),
  returns: columnsRule,
  batches: createBooleanRule(false),
};

/** `inputs` has the declared columns of each table. */
export function findGroupProblems(
  { keys = [], constants = [], columns = [], batches }: Partial<GroupedDefinition>,
  ...inputs: (readonly FieldSpec[] | undefined)[]
): string[] {
  const keyNames = new Set(keys.map(({ name }) => name.toLowerCase()));
  const inputColumns = inputs.flatMap((fields) => fields ?? []);
  return [
    ...[...inputs, keys, constants, columns].flatMap(findDuplicateNames),
    ...columns
      .filter(({ name }) => keyNames.has(name.toLowerCase()))
      .map(
        ({ name }) =>
          `The result already has the partitionBy column ${name}. Omit it from returns.`,
      ),
    ...findArrowMisuse([...keys, ...constants, ...(batches ? [] : inputColumns)]),
  ];
}
