import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { CallMode, WriteRequestSchema } from '../../generated/tsudf/stream_pb.ts';
import { decodeValue } from '../../runtime/index.ts';
import type { OptionalInput, SinkDefinition, WriteContext } from '../../sdk/functions/index.ts';
import type { Fields, Type } from '../../sdk/types/index.ts';
import type { Driver } from '../driver.ts';
import { selectColumns, type TableRecord } from '../groups.ts';
import type { Harness, TableRow } from '../types.ts';

/** With a `batchId`, the default `queryId` is the same for all calls, as in one streaming query. */
type WriteOptions = Partial<Pick<WriteContext, 'mode' | 'batchId' | 'queryId'>>;

export interface SinkHarness<I extends Fields, M extends Type | undefined> extends Harness {
  /** Like `writePartitions`, with one partition. */
  write(rows: Iterable<TableRow<I>>, options?: WriteOptions): Promise<OptionalInput<M>[]>;
  /** Writes each partition, and commits. After a failure it aborts and throws. Returns the messages. */
  writePartitions(
    partitions: Iterable<Iterable<TableRow<I>>>,
    options?: WriteOptions,
  ): Promise<OptionalInput<M>[]>;
}

/** @internal */
export function createSinkMethods(definition: SinkDefinition, driver: Driver): object {
  const streamingQueryId = randomUUID();

  async function writePartitions(
    partitions: Iterable<Iterable<TableRecord>>,
    { mode = 'append', batchId, queryId }: WriteOptions = {},
  ): Promise<unknown[]> {
    if (!definition.modes.includes(mode))
      throw new TypeError(`The sink's modes are ${definition.modes.join(', ')}, not ${mode}.`);
    const write = create(WriteRequestSchema, {
      mode,
      queryId: queryId ?? (batchId === undefined ? randomUUID() : streamingQueryId),
      batchId: batchId === undefined ? undefined : BigInt(batchId),
    });
    const messages: unknown[] = [];
    const complete = (mode: CallMode): Promise<unknown> =>
      driver.collectValues({ mode, rows: [[messages]], call: { write } });
    try {
      for (const table of partitions) {
        const rows = Array.from(table, (row) => selectColumns(definition.args, row));
        const input = { mode: CallMode.WRITE, rows, call: { write }, partition: messages.length };
        messages.push(...(await driver.collectValues(input)));
      }
      await complete(CallMode.COMMIT);
    } catch (error) {
      await complete(CallMode.ABORT).catch((abortError: unknown) => {
        throw new SuppressedError(abortError, error, 'The write failed, and so did abort.');
      });
      throw error;
    }
    return messages.map((bytes) => decodeValue('message', definition.message, bytes));
  }

  return {
    writePartitions,
    write: (rows: Iterable<TableRecord>, options?: WriteOptions) =>
      writePartitions([rows], options),
  };
}
