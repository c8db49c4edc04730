// A table function: one call for each input row, which returns any number of rows.
import { FunctionKind } from '../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { AnyRun, TableDefinition } from '../../sdk/functions/index.ts';
import type { BatchSlice } from '../calls/batch.ts';
import { getCompiledLoops } from '../calls/codegen.ts';
import { OutputBuffer } from '../calls/output-buffer.ts';
import { RowErrorHandler } from '../calls/row-errors.ts';
import { INT } from '../calls/type-traits.ts';
import type { ReadInput } from '../context/input-text.ts';
import type { Call, KindHandler, Operator } from './operator.ts';

type TableCall = Call<TableDefinition, AnyRun>;

export const tableHandler: KindHandler<TableDefinition> = {
  getSignature: ({ columns }) => ({ kind: FunctionKind.TABLE, results: columns }),
  modes: {
    [CallMode.CALL]: ({ args, columns }) => ({
      operator: tableOperator,
      args,
      // The first column is the index of the input row in its batch.
      results: [INT, ...columns.map(({ type }) => type)],
    }),
  },
};

const tableOperator: Operator<TableCall> = {
  name: 'table',
  composition: 'single',
  run({ calls }, input) {
    const call = calls[0]!;
    const { context, definition, outputFields } = call;
    const wireFields = outputFields.slice(1);
    const output = new OutputBuffer(context, definition.columns, wireFields, {
      hasIndexColumn: true,
    });
    const errors = new RowErrorHandler(context, definition);
    return output.runProducer(async () => {
      for (let next; !(next = await context.waitForHost(() => input.next())).done;) {
        await callForEachRow(call, next.value, output, errors);
        await output.flush(true);
      }
    });
  },
};

async function callForEachRow(
  { context, run, args }: TableCall,
  batch: BatchSlice,
  output: OutputBuffer,
  errors: RowErrorHandler,
): Promise<void> {
  const { readers, skipMask } = context.runConversion(() => args.bindBatch(batch));
  const callRow = getCompiledLoops(run, readers.length).bind(run, readers);
  const snapshot = args.takeSnapshot(batch);
  const readInput: ReadInput = () => args.readInput(snapshot.columns, output.inputRowIndex);
  context.readRunningInput = readInput;
  for (let row = 0; row < batch.length; row++) {
    if (skipMask?.[row]) continue;
    context.observer.rowsIn++;
    output.inputRowIndex = row;
    try {
      const pending = output.addRows(callRow(row));
      if (pending) await pending;
    } catch (thrown) {
      const error = errors.handleError(thrown, readInput);
      if (error) throw error;
      const { throttle } = context;
      if (throttle.isPaused) await context.waitForHost(() => throttle.waitUntilResumed());
    }
    context.monitor.recordProgress();
  }
  context.readRunningInput = undefined;
  snapshot.release();
}
