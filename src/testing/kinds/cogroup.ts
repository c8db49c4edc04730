import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { CogroupDefinition } from '../../sdk/functions/index.ts';
import type { Fields, InputRow } from '../../sdk/types/index.ts';
import type { Driver } from '../driver.ts';
import {
  getKey,
  groupByKey,
  runGroups,
  selectColumns,
  sortRows,
  type TableRecord,
} from '../groups.ts';
import type { Harness, TableRow } from '../types.ts';

export interface CogroupHarness<
  Left extends Fields,
  Right extends Fields,
  R extends Fields,
  K extends Fields,
> extends Harness {
  /** Calls the function on each key of the two tables. */
  call(
    left: Iterable<TableRow<K & Left>>,
    right: Iterable<TableRow<K & Right>>,
  ): Promise<InputRow<K & R>[]>;
}

type Table = Iterable<TableRecord>;

/** @internal */
export function createCogroupMethods(definition: CogroupDefinition, driver: Driver): object {
  const { keys, args: left, right, order = [], rightOrder } = definition;
  const [leftNulls, rightNulls] = [left.map(() => null), right.map(() => null)];
  async function call(leftTable: Table, rightTable: Table): Promise<object[]> {
    const leftRows = sortRows(leftTable, order, left).map((row) => ({
      key: getKey(keys, row),
      values: [...selectColumns(left, row), ...rightNulls, false],
    }));
    const rightRows = sortRows(rightTable, rightOrder, right).map((row) => ({
      key: getKey(keys, row),
      values: [...leftNulls, ...selectColumns(right, row), true],
    }));
    const groups = groupByKey([...leftRows, ...rightRows]).map((group) => ({
      key: group[0]!.key,
      rows: group.map(({ values }) => values),
    }));
    return runGroups(definition, driver, groups, { mode: CallMode.CALL });
  }
  return { call };
}
