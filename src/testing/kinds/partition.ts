import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { NoKey, PartitionDefinition } from '../../sdk/functions/index.ts';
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

type ResultRow<Row, R extends Fields, K extends Fields, P extends boolean> = [P] extends [true]
  ? Row & InputRow<R>
  : InputRow<keyof K extends never ? R : K & R>;

export interface PartitionHarness<
  I extends Fields,
  R extends Fields,
  K extends Fields = NoKey,
  P extends boolean = false,
> extends Harness {
  /** Calls the function on one group, or with `partitionBy`, on each group of a table. */
  call<Row extends TableRow<K & I>>(rows: Iterable<Row>): Promise<ResultRow<Row, R, K, P>[]>;
  /** Like `call` for each element, in one task. Returns the rows of all calls. */
  callMany<Row extends TableRow<K & I>>(
    groups: Iterable<Iterable<Row>>,
  ): Promise<ResultRow<Row, R, K, P>[]>;
}

/** @internal */
export function createPartitionMethods(definition: PartitionDefinition, driver: Driver): object {
  const { keys = [], order = [], args, passThrough } = definition;
  async function callMany(tables: Iterable<Iterable<TableRecord>>): Promise<object[]> {
    const members = [...tables].flatMap((table) =>
      groupByKey(sortRows(table, order, args).map((row) => ({ key: getKey(keys, row), row }))),
    );
    const groups = members.map((group) => ({
      key: group[0]!.key,
      rows: group.map(({ row }) => selectColumns(args, row)),
    }));
    const results = await runGroups(definition, driver, groups, { mode: CallMode.CALL });
    return passThrough ? members.flat().map(({ row }, i) => mergeRows(row, results[i]!)) : results;
  }
  return { callMany, call: (table: Iterable<TableRecord>) => callMany([table]) };
}

/** Spark would return two columns of one name, which an object cannot hold. */
function mergeRows(row: TableRecord, result: TableRecord): TableRecord {
  const duplicate = Object.keys(result).find((name) => Object.hasOwn(row, name));
  if (duplicate === undefined) return { ...row, ...result };
  throw new TypeError(`Both the table and the result have a column ${duplicate}. Rename one.`);
}
