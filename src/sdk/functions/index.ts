// The registry of function kinds. The public API is the part that ../index.ts exports.
import { defineAggregate, type AggregateDefinition } from './aggregate.ts';
import { type CogroupDefinition, defineCogroup } from './cogroup.ts';
import { FUNCTION_BRAND } from './definition.ts';
import { definePartition, type PartitionDefinition } from './partition.ts';
import { defineScalar, type ScalarDefinition } from './scalar.ts';
import { defineSink, type SinkDefinition } from './sink.ts';
import { defineSource, type SourceDefinition } from './source.ts';
import { defineStateful, type StatefulDefinition } from './stateful.ts';
import { defineTable, type TableDefinition } from './table.ts';
import { defineVector, type VectorDefinition } from './vector.ts';

export * from './aggregate.ts';
export type * from './cogroup.ts';
export { isPolymorphic, type TypeContext } from './computed-types.ts';
export type * from './connector.ts';
export * from './definition.ts';
export type * from './groups.ts';
export type { ErrorPolicy, OnError } from './on-error.ts';
export type * from './partition.ts';
export type * from './scalar.ts';
export type * from './sink.ts';
export type * from './source.ts';
export * from './stateful.ts';
export type * from './table.ts';
export * from './task.ts';
export { isValidRun } from './validate.ts';
export type * from './vector.ts';

export const udf = {
  /** Returns one value for each row. */
  scalar: defineScalar,
  /** Returns one value for each row, and computes a column at a time. */
  vector: defineVector,
  /** Returns any number of rows for each row. */
  table: defineTable,
  /** Returns any number of rows for each group of rows. */
  partition: definePartition,
  /** Returns any number of rows for each key of two tables. */
  cogroup: defineCogroup,
  /** Returns any number of rows for each key, and keeps a state and timers for it in a stream. */
  stateful: defineStateful,
  /** Returns one value for each group of rows. */
  aggregate: defineAggregate,
  /** Reads rows from another system, as a table or as a stream. */
  source: defineSource,
  /** Writes the rows of a table or of a stream to another system. */
  sink: defineSink,
} as const;

type AnyDefinition =
  | ScalarDefinition
  | VectorDefinition
  | TableDefinition
  | PartitionDefinition
  | CogroupDefinition
  | StatefulDefinition
  | AggregateDefinition
  | SourceDefinition
  | SinkDefinition;

export type Kind = AnyDefinition['kind'];
export type Definition<K extends Kind = Kind> = Extract<AnyDefinition, { kind: K }>;

export function isDefinition(value: unknown): value is Definition {
  return typeof value === 'object' && value !== null && FUNCTION_BRAND in value;
}
