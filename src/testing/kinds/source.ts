import { create } from '@bufbuild/protobuf';
import {
  CallMode,
  type ScanHints as HintsMessage,
  ScanHintsSchema,
} from '../../generated/tsudf/stream_pb.ts';
import { decodeValue, encodeValue } from '../../runtime/index.ts';
import type { OptionalInput, ScanHints, SourceDefinition } from '../../sdk/functions/index.ts';
import type { Fields, Input, InputRow, Output, Type } from '../../sdk/types/index.ts';
import { convertArgument, type Row } from '../arguments.ts';
import { type Driver, toObject } from '../driver.ts';
import type { Harness } from '../types.ts';

export interface SourceHarness<R extends Fields, P extends Type | undefined> extends Harness {
  getPartitions(hints?: Partial<ScanHints<R>>): Promise<OptionalInput<P>[]>;
  /** Returns the rows of all partitions. It applies `columns` and `limit`, but not `filters`. */
  read(hints?: Partial<ScanHints<R>>): Promise<InputRow<R>[]>;
}

export interface StreamingSourceHarness<R extends Fields, F extends Type> extends Harness {
  /**
   * Runs and commits the next micro-batch. It starts at the previous one's end, or at `start`, as
   * after a restart from a checkpoint.
   */
  readMicroBatch(from?: {
    start: Output<F>;
  }): Promise<{ start: Input<F>; end: Input<F>; rows: InputRow<R>[] }>;
}

/** @internal */
export function createSourceMethods(definition: SourceDefinition, driver: Driver): object {
  const callMethod = (mode: CallMode, row: Row, hints?: HintsMessage): Promise<unknown[]> =>
    driver.collectValues({ mode, rows: [row], call: { hints } });

  async function readRows(offsets: Row, hints?: HintsMessage): Promise<object[]> {
    const columns = hints?.columns.map((index) => definition.columns[index]!) ?? definition.columns;
    const partitions = await callMethod(CallMode.GET_PARTITIONS, offsets, hints);
    const rows: object[] = [];
    for (const [partition, bytes] of partitions.entries()) {
      const input = {
        mode: CallMode.READ,
        rows: [[...offsets, bytes]],
        call: { hints },
        partition,
      };
      for await (const { values } of driver.run(input)) {
        if (rows.push(toObject(columns, values)) >= (hints?.limit ?? Infinity))
          return rows.slice(0, hints!.limit);
      }
    }
    return rows;
  }

  if (!definition.offset) {
    return {
      read: async (hints = {}) => readRows([], encodeHints(definition, hints)),
      async getPartitions(hints = {}) {
        const encoded = await callMethod(
          CallMode.GET_PARTITIONS,
          [],
          encodeHints(definition, hints),
        );
        return encoded.map((bytes) => decodeValue('partition', definition.partition, bytes));
      },
    };
  }

  const encodeOffset = (offset: unknown): Uint8Array =>
    encodeValue('offset', definition.offset, offset)!;
  let next: { start: unknown } | undefined;
  return {
    async readMicroBatch(from = next) {
      const [start] = from ? [from.start] : await callMethod(CallMode.GET_INITIAL_OFFSET, []);
      next = { start };
      const [end] = await callMethod(CallMode.GET_LATEST_OFFSET, [start]);
      if (Buffer.compare(encodeOffset(start), encodeOffset(end)) === 0)
        return { start, end, rows: [] };
      const rows = await readRows([start, end]);
      await callMethod(CallMode.COMMIT, [end]);
      next = { start: end };
      return { start, end, rows };
    },
  };
}

function encodeHints(definition: SourceDefinition, hints: Partial<ScanHints>): HintsMessage {
  const allNames = definition.columns.map(({ name }) => name);
  const { columns = allNames, filters = [], limit } = hints;
  function getColumnIndex(name: string): number {
    if (allNames.includes(name)) return allNames.indexOf(name);
    throw new TypeError(
      `The source has no column ${name}. Its columns are ${allNames.join(', ')}.`,
    );
  }
  if (columns.length === 0) throw new TypeError('columns needs at least one name.');
  return create(ScanHintsSchema, {
    columns: columns.map(getColumnIndex),
    limit,
    filters: filters.map(({ column: name, operator, value }) => {
      const column = getColumnIndex(name);
      const type = {
        kind: 'array',
        element: definition.columns[column]!.type,
        nullable: false,
      } as const;
      const list = operator === 'in' ? value : value === undefined ? [] : [value];
      const values = encodeValue(name, type, convertArgument(type, list, name))!;
      return { column, operator, values };
    }),
  });
}
