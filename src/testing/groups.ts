// Does what the Spark plugin does for a function of groups: groups and sorts the rows of its tables,
// and puts each group's key in front of its results.
import { returnsKeys } from '../runtime/index.ts';
import type { Definition, GroupedDefinition, SortColumn } from '../sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../sdk/types/index.ts';
import { convertFields, type Row } from './arguments.ts';
import { type Driver, type DriverInput, toObject } from './driver.ts';
import { compareValues } from './ordering.ts';
import { convertValue, fromStoredValue, toNullableType } from './stored-values.ts';

export type TableRecord = Record<string, unknown>;

/** One call's key, and its rows as the call's inputs after the key. */
export interface Group {
  key: Row;
  rows: Row[];
}

/** Returns the values of the columns `fields`, as Spark would pass them. */
export function selectColumns(fields: readonly FieldSpec[], row: TableRecord): unknown[] {
  const converted = convertFields(fields, row);
  return fields.map(({ name }) => converted[name]);
}

/** Returns the key of `row` in its stored form. As in GROUP BY, -0 is 0. */
export function getKey(keys: readonly FieldSpec[], row: TableRecord): unknown[] {
  // A misspelled nullable key would silently put all rows in one group.
  for (const { name } of keys) if (!(name in row)) throw new TypeError(`${name} is missing.`);
  return selectColumns(keys, row).map((value, i) => {
    const type = toNullableType(keys[i]!.type);
    return convertValue(value === 0 ? 0 : value, type, type);
  });
}

/** Returns the items of each distinct key, in ascending order of keys. Items keep their order. */
export function groupByKey<T extends { key: Row }>(items: readonly T[]): T[][] {
  const groups: T[][] = [];
  for (const item of items.toSorted((a, b) => compareValues(a.key, b.key))) {
    const group = groups.at(-1);
    if (group && compareValues(group[0]!.key, item.key) === 0) group.push(item);
    else groups.push([item]);
  }
  return groups;
}

/** `fields` are the declared columns. An `order` column that they lack is compared as it is. */
export function sortRows(
  rows: Iterable<TableRecord>,
  order: readonly SortColumn[],
  fields: readonly FieldSpec[],
): TableRecord[] {
  const entries = Array.from(rows, (row) => ({
    row,
    values: order.map(({ name }) => getSortValue(row, name, fields)),
  }));
  entries.sort((a, b) => {
    for (const [i, { descending, nullsFirst }] of order.entries()) {
      const [first, second] = [a.values[i], b.values[i]];
      const isReversed = first == null || second == null ? !nullsFirst : descending;
      const difference = compareValues(first, second);
      if (difference !== 0) return isReversed ? -difference : difference;
    }
    return 0;
  });
  return entries.map(({ row }) => row);
}

/** Returns the value of the column `name` in one form for each Spark type, whatever `row` has. */
export function getSortValue(
  row: TableRecord,
  name: string,
  fields: readonly FieldSpec[],
): unknown {
  const hasName = (other: string): boolean => other.toLowerCase() === name.toLowerCase();
  const field = fields.find((candidate) => hasName(candidate.name));
  if (field) {
    const type = toNullableType(field.type);
    return convertValue(selectColumns([field], row)[0], type, {
      ...type,
      as: undefined,
    } as TypeSpec);
  }
  const key = Object.keys(row).find(hasName);
  if (key === undefined) throw new TypeError(`${name} is missing.`);
  return row[key];
}

/** Runs `groups` in one task, and returns the results, with their keys if SQL has them. */
export async function runGroups(
  definition: Extract<Definition, GroupedDefinition>,
  driver: Driver,
  groups: readonly Group[],
  input: Omit<DriverInput, 'rows'>,
): Promise<TableRecord[]> {
  const { keys = [], columns } = definition;
  const rows = groups.flatMap(({ key, rows }) => rows.map((row, i) => [...key, ...row, i === 0]));
  const output = driver.run({ ...input, groupColumnKind: 'boolean', rows });
  if (!returnsKeys(definition))
    return Array.fromAsync(output, ({ values }) => toObject(columns, values) as TableRecord);
  const earlierGroupCounts = [0];
  for (const row of rows) earlierGroupCounts.push(earlierGroupCounts.at(-1)! + Number(row.at(-1)));
  return Array.fromAsync(output, ({ values: [index, ...values], batchStart }) => {
    const earlierCount = earlierGroupCounts[batchStart] ?? groups.length;
    const { key } = groups[earlierCount + (index as number)]!;
    const keyValues = keys.map(({ type }, i) => fromStoredValue(type, key[i]));
    return toObject([...keys, ...columns], [...keyValues, ...values]) as TableRecord;
  });
}
