// `tsudf/testing`: runs a function through the worker's own runtime and Arrow encoding.
import { disposeSetups } from '../modules/index.ts';
import {
  type AggregateFunction,
  type ArgumentTypes,
  type CogroupFunction,
  type Definition,
  isDefinition,
  isPolymorphic,
  type Kind,
  type OnError,
  type PartitionFunction,
  type ScalarFunction,
  type SinkFunction,
  type SourceFunction,
  type StatefulFunction,
  type TableFunction,
  type VectorFunction,
} from '../sdk/functions/index.ts';
import type { Fields, Type } from '../sdk/types/index.ts';
import { Driver } from './driver.ts';
import { addEqualityTester } from './equality.ts';
import { type AggregateHarness, createAggregateMethods } from './kinds/aggregate.ts';
import { type CogroupHarness, createCogroupMethods } from './kinds/cogroup.ts';
import { createPartitionMethods, type PartitionHarness } from './kinds/partition.ts';
import { createScalarMethods, type ResultOf, type ScalarHarness } from './kinds/scalar.ts';
import { createSinkMethods, type SinkHarness } from './kinds/sink.ts';
import {
  createSourceMethods,
  type SourceHarness,
  type StreamingSourceHarness,
} from './kinds/source.ts';
import { createStatefulMethods, type StatefulHarness } from './kinds/stateful.ts';
import { createTableMethods, type TableHarness } from './kinds/table.ts';
import { applyWorkerLocale } from './locale.ts';
import { createResolvingMethods } from './polymorphic.ts';
import type {
  ConnectorHarnessOptions,
  Harness,
  HarnessOptions,
  LogEntry,
  StatefulHarnessOptions,
} from './types.ts';

export type {
  AggregateHarness,
  CogroupHarness,
  ConnectorHarnessOptions,
  Harness,
  HarnessOptions,
  LogEntry,
  PartitionHarness,
  ScalarHarness,
  SinkHarness,
  SourceHarness,
  StatefulHarness,
  StatefulHarnessOptions,
  StreamingSourceHarness,
  TableHarness,
};

type MethodFactory<K extends Kind> = (
  definition: Definition<K>,
  driver: Driver,
  options: HarnessOptions,
) => object;

/** The registry of function kinds. Each also has an overload of `harness`. */
const methodFactories: { [K in Kind]: MethodFactory<K> } = {
  scalar: createScalarMethods,
  vector: createScalarMethods,
  table: createTableMethods,
  partition: createPartitionMethods,
  cogroup: createCogroupMethods,
  stateful: createStatefulMethods,
  aggregate: createAggregateMethods,
  source: createSourceMethods,
  sink: createSinkMethods,
};

applyWorkerLocale();
addEqualityTester();

/** Each harness behaves like a separate worker thread: `setup` runs at its first call. */
export function harness<
  A extends ArgumentTypes,
  R extends Type,
  C extends Fields,
  E extends OnError,
>(
  fn: ScalarFunction<A, R, C, E>,
  options?: HarnessOptions<NoInfer<C>>,
): ScalarHarness<A, ResultOf<R, E>>;
export function harness<
  A extends ArgumentTypes,
  R extends Type,
  C extends Fields,
  E extends OnError,
>(
  fn: VectorFunction<A, R, C, E>,
  options?: HarnessOptions<NoInfer<C>>,
): ScalarHarness<A, ResultOf<R, E>>;
export function harness<A extends ArgumentTypes, R extends Fields, C extends Fields>(
  fn: TableFunction<A, R, C>,
  options?: HarnessOptions<NoInfer<C>>,
): TableHarness<A, R>;
export function harness<
  I extends Fields,
  R extends Fields,
  C extends Fields,
  K extends Fields,
  P extends boolean,
>(
  fn: PartitionFunction<I, R, C, K, P>,
  options?: HarnessOptions<NoInfer<C>>,
): PartitionHarness<I, R, K, P>;
export function harness<
  Left extends Fields,
  Right extends Fields,
  R extends Fields,
  C extends Fields,
  K extends Fields,
>(
  fn: CogroupFunction<Left, Right, R, C, K>,
  options?: HarnessOptions<NoInfer<C>>,
): CogroupHarness<Left, Right, R, K>;
export function harness<
  I extends Fields,
  R extends Fields,
  C extends Fields,
  K extends Fields,
  S extends Type,
>(
  fn: StatefulFunction<I, R, C, K, S>,
  options?: StatefulHarnessOptions<NoInfer<C>>,
): StatefulHarness<I, R, K, S>;
export function harness<A extends ArgumentTypes, R extends Type, C extends Fields>(
  fn: AggregateFunction<A, R, C>,
  options?: HarnessOptions<NoInfer<C>>,
): AggregateHarness<A, R>;
export function harness<
  R extends Fields,
  O extends Fields,
  P extends Type | undefined,
  F extends Type | undefined,
>(
  fn: SourceFunction<R, O, P, F>,
  options?: ConnectorHarnessOptions<NoInfer<O>>,
): F extends Type ? StreamingSourceHarness<R, F> : SourceHarness<R, P>;
export function harness<I extends Fields, O extends Fields, M extends Type | undefined>(
  fn: SinkFunction<I, O, M>,
  options?: ConnectorHarnessOptions<NoInfer<O>>,
): SinkHarness<I, M>;
export function harness(
  fn: Definition,
  { options: constants, ...otherOptions }: HarnessOptions & ConnectorHarnessOptions = {},
): Harness {
  // The options of a source or a sink are its constants.
  const options: HarnessOptions = { ...(constants && { constants }), ...otherOptions };
  if (!isDefinition(fn))
    throw new TypeError('harness() takes a function made by udf.scalar, udf.table and so on.');
  // Setups are cached by definition, so a copy gets a separate one.
  const definition = { ...fn };
  const driver = new Driver(definition, options);
  const createMethods = (): object =>
    (methodFactories[definition.kind] as MethodFactory<Kind>)(definition, driver, options);
  return {
    ...(isPolymorphic(definition)
      ? createResolvingMethods(definition, options, createMethods)
      : createMethods()),
    logs: driver.logs,
    [Symbol.asyncDispose]: () => disposeSetups(definition),
  };
}
