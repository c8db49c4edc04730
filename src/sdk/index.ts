// The `tsudf` package that authors import. It uses no Node API, so a module also loads in a
// browser.
export { Decimal } from './decimal.ts';
export {
  type AggregateFunction,
  type CogroupFunction,
  type ConnectorSetupContext,
  type GroupContext,
  type PartitionFunction,
  type ScalarFunction,
  type ScanHints,
  type SetupContext,
  type SinkFunction,
  type SourceFilter,
  type SourceFunction,
  type State,
  type StatefulContext,
  type StatefulFunction,
  type TableFunction,
  type Task,
  task,
  type Timers,
  type TypeContext,
  udf,
  type VectorFunction,
  type WriteContext,
} from './functions/index.ts';
export { type RetryAttempt, type RetryOptions, runWithRetry } from './retry/index.ts';
export { t } from './types/catalog.ts';
export type { Codec, Input, MlVector, Output, Spatial, Type, Variant } from './types/index.ts';
