// A partition function: one call for each group, which reads the group's rows as they arrive.
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import type { PartitionDefinition } from '../../../sdk/functions/index.ts';
import type { OutputBuffer } from '../../calls/output-buffer.ts';
import type { KindHandler } from '../operator.ts';
import { GroupCursor, GroupIterator } from './cursor.ts';
import { addResult, createGroupOperator, createGroupSpec, describeGrouping } from './operator.ts';

export const partitionHandler: KindHandler<PartitionDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.PARTITION,
    results: definition.columns,
    grouping: { ...describeGrouping(definition), passThrough: definition.passThrough ?? false },
  }),
  modes: { [CallMode.CALL]: (definition) => createGroupSpec(partitionOperator, definition) },
};

const partitionOperator = createGroupOperator<PartitionDefinition>(
  'partition',
  ({ definition, run }, output, cursorArguments) => {
    const cursor = new GroupCursor(...cursorArguments);
    const callGroup = (): Promise<void> | undefined =>
      addResult(definition, output, run!(new GroupIterator(cursor), cursor.createContext()));
    if (!definition.passThrough) return { cursor, callGroup };
    // The cursor adds each row that the function reads.
    output.remainingRowCount = 0;
    return {
      cursor,
      async callGroup() {
        await callGroup();
        if (output.remainingRowCount > 0 || cursor.hasRow || cursor.isAtBatchEnd)
          await checkRowCount(cursor, output);
      },
    };
  },
);

/** Throws unless the call has returned one row for each row of its group. */
async function checkRowCount(cursor: GroupCursor, output: OutputBuffer): Promise<void> {
  const returnedCount = cursor.readCount - output.remainingRowCount;
  const groupSize = cursor.readCount + (await cursor.skipUnreadRows());
  if (returnedCount === groupSize) return;
  throw new RangeError(
    `With passThrough, run must return one row for each input row, but it returned ${returnedCount} for a group of ${groupSize}.`,
  );
}
