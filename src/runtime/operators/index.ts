// The registry of function kinds. The rest of the runtime never tests a kind.
import type { Call, CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { Definition, Kind } from '../../sdk/functions/index.ts';
import { aggregateHandler } from './aggregate/index.ts';
import { sinkHandler } from './connectors/sink.ts';
import { sourceHandler } from './connectors/source.ts';
import { cogroupHandler } from './groups/cogroup.ts';
import { partitionHandler } from './groups/partition.ts';
import { statefulHandler } from './groups/stateful.ts';
import type { CallSpec, KindHandler } from './operator.ts';
import { scalarHandler } from './scalar/index.ts';
import { tableHandler } from './table.ts';
import { vectorHandler } from './vector/index.ts';

const handlers: { [K in Kind]: KindHandler<Definition<K>> } = {
  scalar: scalarHandler,
  vector: vectorHandler,
  table: tableHandler,
  partition: partitionHandler,
  cogroup: cogroupHandler,
  stateful: statefulHandler,
  aggregate: aggregateHandler,
  source: sourceHandler,
  sink: sinkHandler,
};

export function getKindHandler({ kind }: Definition): KindHandler {
  return handlers[kind] as KindHandler;
}

/** Returns `undefined` if the kind of `definition` does not support `mode`. */
export function getCallSpec(
  definition: Definition,
  mode: CallMode,
  request?: Partial<Call>,
): CallSpec | undefined {
  return getKindHandler(definition).modes[mode]?.(definition, request);
}
