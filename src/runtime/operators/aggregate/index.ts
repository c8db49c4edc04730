// An aggregate function. Spark runs it in several modes: see CallMode in stream.proto.
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import {
  AGGREGATE_METHODS,
  type AggregateDefinition,
  VALUE_COLUMN_NAME,
} from '../../../sdk/functions/index.ts';
import { isView } from '../../calls/type-traits.ts';
import type { KindHandler } from '../operator.ts';
import { getMergeSpec } from './merge.ts';
import { getStateFields, getStateType, partialOperator } from './partial.ts';
import { windowOperator } from './window.ts';

export const aggregateHandler: KindHandler<AggregateDefinition> = {
  runMethods: AGGREGATE_METHODS,
  getSignature: (definition) => ({
    kind: FunctionKind.AGGREGATE,
    results: [{ name: VALUE_COLUMN_NAME, type: definition.returns }],
    state: getStateFields(definition),
  }),
  modes: {
    [CallMode.PARTIAL]: (definition) => ({
      operator: partialOperator,
      args: definition.args,
      results: [getStateType(definition)],
      retainsInput: isView(definition.state),
    }),
    [CallMode.MERGE]: (definition) => getMergeSpec(definition, { isFinal: false }),
    [CallMode.FINAL]: (definition) => getMergeSpec(definition, { isFinal: true }),
    [CallMode.WINDOW]: ({ args, returns }) => ({
      operator: windowOperator,
      args,
      results: [returns],
      // Sliding frames overlap, and a frame may span several batches.
      rereadsInput: true,
      retainsInput: true,
    }),
  },
};
