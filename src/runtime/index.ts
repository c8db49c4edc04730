// Runs the calls of one stream in the current thread: Arrow batches in, Arrow batches out.
export { encodeDefaults } from './calls/constants.ts';
export { describeRunningInput } from './context/call-context.ts';
export type * from './contract.ts';
export { openExecution } from './execution.ts';
export { decodeValue, encodeValue } from './operators/connectors/methods.ts';
export { returnsKeys } from './operators/groups/operator.ts';
export { getCallSpec, getKindHandler } from './operators/index.ts';
export {
  applyResolvedTypes,
  type FieldLists,
  resolveTypes,
  restoreCodecs,
  runResolveRequest,
} from './resolve-types.ts';
