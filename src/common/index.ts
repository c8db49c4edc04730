// Every process loads this directory, so it imports only Node's own modules.
export { isCredentialName, maskCredentials } from './credentials.ts';
export {
  DEBUG_VARIABLE,
  DEBUGGER_READY_LINE,
  type DebugSettings,
  debugSettings,
} from './debug-settings.ts';
export {
  createProtocolError,
  createUserError,
  type ErrorData,
  type ErrorKind,
  type InputText,
  TsudfError,
} from './error.ts';
export { matchExportName } from './export-name.ts';
export { enableTemporalInspection } from './inspect-temporal.ts';
export { forEachItem, isIterable, mapItems, returnsMoreItems } from './iterables.ts';
export { ignore, isThenable, raceWithAbort } from './promises.ts';
export { AsyncQueue } from './queue.ts';
export { describeResponse, isResponse } from './response.ts';
export { createSharedState, NO_CALL, SharedStateIndex, TICK_MS } from './shared-state.ts';
export {
  formatSourceMapComment,
  SourceMapReader,
  type SourcePosition,
  splitLines,
  splitSourceMap,
} from './source-map.ts';
export { getErrorName, parseStack, type StackFrame } from './stack.ts';
export { truncateText } from './truncate.ts';
export { countUtf16Units, isContinuationByte, skipUtf16Units } from './utf8.ts';
