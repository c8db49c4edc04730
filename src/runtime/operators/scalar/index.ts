// A scalar function: one call for each row.
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import {
  type AnyRun,
  type ScalarDefinition,
  VALUE_COLUMN_NAME,
} from '../../../sdk/functions/index.ts';
import { limitSyncTime } from '../../calls/sync-timeout.ts';
import type { Call, KindHandler } from '../operator.ts';
import { rowWiseOperator, type RowWiseSpec } from '../row-wise.ts';
import { getResultType, ResultHandler, type ScalarCall } from './results.ts';
import { runScalar } from './sync.ts';

export { getResultType, ResultHandler, runScalar, type ScalarCall };

export const scalarHandler: KindHandler<ScalarDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.SCALAR,
    results: [{ name: VALUE_COLUMN_NAME, type: getResultType(definition) }],
    concurrency: definition.concurrency,
    memoize: definition.memoize,
  }),
  modes: {
    [CallMode.CALL]: (definition): RowWiseSpec<Call<ScalarDefinition, AnyRun>> => ({
      operator: rowWiseOperator,
      args: definition.args,
      results: [getResultType(definition)],
      rereadsInput: definition.retries > 0,
      appendResults({ request, context, run, args, outputFields }, input, maxBytes) {
        const isInsideTry = request.nullOnError && definition.onError === 'fail';
        const onError = isInsideTry ? 'null' : definition.onError;
        const results = new ResultHandler(
          context,
          { ...definition, onError },
          outputFields[0]?.type,
        );
        const call: ScalarCall = {
          context,
          definition,
          run: limitSyncTime(run, definition.timeoutMs),
          args,
          results,
          maxBytes,
          readInput: (columns, row) => args.readInput(columns, row),
        };
        return runScalar(call, input);
      },
    }),
  },
};
