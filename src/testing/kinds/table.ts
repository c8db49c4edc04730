import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { ArgumentTypes, TableDefinition } from '../../sdk/functions/index.ts';
import type { Fields, InputRow } from '../../sdk/types/index.ts';
import { convertArgumentRows, type Row } from '../arguments.ts';
import { type Driver, toObject } from '../driver.ts';
import type { ArgumentsOf, Harness } from '../types.ts';

export interface TableHarness<A extends ArgumentTypes, R extends Fields> extends Harness {
  call(...args: ArgumentsOf<A>): Promise<InputRow<R>[]>;
  /** Returns one array of output rows for each element of `rows`. */
  callMany(rows: Iterable<Readonly<ArgumentsOf<A>>>): Promise<InputRow<R>[][]>;
  /** Leaving the loop stops the function, as LIMIT does. */
  stream(...args: ArgumentsOf<A>): AsyncGenerator<InputRow<R>>;
}

/** @internal */
export function createTableMethods({ args, columns }: TableDefinition, driver: Driver): object {
  async function* stream(...row: Row): AsyncGenerator<object> {
    const rows = convertArgumentRows(args, [row]);
    for await (const { values } of driver.run({ mode: CallMode.CALL, rows }))
      yield toObject(columns, values.slice(1));
  }
  async function callMany(argumentRows: Iterable<Row>): Promise<object[][]> {
    const rows = convertArgumentRows(args, argumentRows);
    const results = rows.map((): object[] => []);
    for await (const { values, batchStart } of driver.run({ mode: CallMode.CALL, rows })) {
      const [indexInBatch, ...columnValues] = values;
      results[batchStart + (indexInBatch as number)]!.push(toObject(columns, columnValues));
    }
    return results;
  }
  return { stream, callMany, call: (...row: Row) => Array.fromAsync(stream(...row)) };
}
