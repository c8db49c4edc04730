import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { AggregateDefinition, ArgumentTypes } from '../../sdk/functions/index.ts';
import type { Input, Type } from '../../sdk/types/index.ts';
import { convertArgumentRows, type Row } from '../arguments.ts';
import type { Driver } from '../driver.ts';
import type { ArgumentsOf, Harness } from '../types.ts';

export interface AggregateHarness<A extends ArgumentTypes, R extends Type> extends Harness {
  /** Aggregates one group. Its halves are aggregated separately and merged, as on a cluster. */
  call(rows: Iterable<Readonly<ArgumentsOf<A>>>): Promise<Input<R>>;
  callMany(groups: Iterable<Iterable<Readonly<ArgumentsOf<A>>>>): Promise<Input<R>[]>;
}

/** @internal */
export function createAggregateMethods({ args }: AggregateDefinition, driver: Driver): object {
  async function callMany(groups: Iterable<Iterable<Row>>): Promise<unknown[]> {
    const halvesByGroup = [...groups].map((group) =>
      splitInHalves(convertArgumentRows(args, group)),
    );
    const states = await driver.collectValues({
      mode: CallMode.PARTIAL,
      groupColumnKind: 'int',
      rows: halvesByGroup.flat().flatMap((half, index) => half.map((row) => [...row, index])),
      flush: true,
    });
    const remainingStates = states.values();
    const rows = halvesByGroup.map((halves) => [
      halves.map(() => remainingStates.next().value),
      [],
    ]);
    return driver.collectValues({ mode: CallMode.FINAL, rows });
  }
  return { callMany, call: async (rows: Iterable<Row>) => (await callMany([rows]))[0] };
}

/** Omits an empty half. */
function splitInHalves(rows: Row[]): Row[][] {
  const middle = Math.ceil(rows.length / 2);
  return [rows.slice(0, middle), rows.slice(middle)].filter(({ length }) => length > 0);
}
