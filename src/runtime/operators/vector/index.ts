// A vector function: one call for each batch, on the rows that are not skipped.
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import {
  type AnyRun,
  VALUE_COLUMN_NAME,
  type VectorDefinition,
} from '../../../sdk/functions/index.ts';
import { type BatchSlice, sliceBatch, type Slices } from '../../calls/batch.ts';
import { readPendingInputs } from '../../calls/input-rows.ts';
import { type PendingSlice, yieldInOrder } from '../../calls/ordered-concurrency.ts';
import { RetryRunner } from '../../calls/retry.ts';
import { limitSyncTime } from '../../calls/sync-timeout.ts';
import type { Call, KindHandler } from '../operator.ts';
import { rowWiseOperator, type RowWiseSpec } from '../row-wise.ts';
import { getResultType, ResultHandler } from '../scalar/index.ts';
import { SliceCall, type VectorCall } from './slice-call.ts';

const MAX_ROWS_IN_FLIGHT = 2 ** 20;

export const vectorHandler: KindHandler<VectorDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.VECTOR,
    results: [{ name: VALUE_COLUMN_NAME, type: getResultType(definition) }],
    concurrency: Math.min(
      definition.concurrency * (definition.maxRowsPerCall ?? 1),
      MAX_ROWS_IN_FLIGHT,
    ),
    memoize: definition.memoize,
  }),
  modes: {
    [CallMode.CALL]: (definition): RowWiseSpec<Call<VectorDefinition, AnyRun>> => ({
      operator: rowWiseOperator,
      args: definition.args,
      results: [getResultType(definition)],
      rereadsInput: definition.retries > 0,
      // Numeric columns and apache-arrow vectors are views of the input.
      retainsInput: true,
      appendResults({ context, run, args, outputFields }, input, maxBytes) {
        const call: VectorCall = {
          context,
          definition,
          run: limitSyncTime(run, definition.timeoutMs),
          args,
          results: new ResultHandler(context, definition, outputFields[0]?.type),
          retryRunner: new RetryRunner(context, definition),
          maxBytes,
        };
        return runVector(call, input);
      },
    }),
  },
};

function runVector(call: VectorCall, input: Slices): Slices {
  const { context, definition } = call;
  const pendingCalls = new Set<SliceCall>();
  context.readRunningInput = () =>
    readPendingInputs([...pendingCalls], (pendingCall) => pendingCall.readInput());
  async function* startCalls(): AsyncGenerator<PendingSlice> {
    for await (const batch of input) {
      for (const slice of splitBatch(batch, definition.maxRowsPerCall)) {
        if (context.throttle.isPaused) await context.throttle.waitUntilResumed();
        const sliceCall = new SliceCall(call, slice);
        const onEnd = (): void => void pendingCalls.delete(sliceCall);
        pendingCalls.add(sliceCall);
        const output = sliceCall.run();
        context.isAsync ||= output instanceof Promise;
        if (output instanceof Promise) output.then(onEnd, onEnd);
        else onEnd();
        yield { rowCount: slice.length, output };
      }
    }
  }
  const canStartMore = ({ length }: readonly unknown[]): boolean => length < definition.concurrency;
  return yieldInOrder(startCalls(), canStartMore, context.monitor.signal);
}

function* splitBatch(batch: BatchSlice, maxRowCount = Infinity): Generator<BatchSlice> {
  let start = 0;
  do yield sliceBatch(batch, start, (start = Math.min(start + maxRowCount, batch.length)));
  while (start < batch.length);
}
