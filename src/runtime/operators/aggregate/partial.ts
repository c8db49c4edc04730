// The PARTIAL mode, which runs before the shuffle. It keeps a state for each group until an input
// batch has `flush` set.
import type { Column } from '../../../arrow/index.ts';
import { createProtocolError } from '../../../common/index.ts';
import { createColumnReader, createWriter, type Writer } from '../../../converters/index.ts';
import type { AggregateDefinition, AnyAggregateRun } from '../../../sdk/functions/index.ts';
import { containsCodec, type FieldSpec, type TypeSpec } from '../../../sdk/types/index.ts';
import { countSkippedRows } from '../../calls/arguments.ts';
import { type InputBatch, MAX_RESPONSE_BYTES, type ResponseBatch } from '../../calls/batch.ts';
import { getCompiledLoops } from '../../calls/codegen.ts';
import { LoopPosition } from '../../calls/input-rows.ts';
import { checkOptionalColumn, INT, isFixedWidth } from '../../calls/type-traits.ts';
import type { Call, Operator } from '../operator.ts';
import { RetentionMonitor } from './retention.ts';

export type AggregateCall = Call<AggregateDefinition, AnyAggregateRun>;

/** States are measured by their size in Arrow. In the heap they take several times as much. */
const FLUSH_THRESHOLD_BYTES = 32 * 2 ** 20;
const MIN_MEASURE_INTERVAL_BYTES = 2 * 2 ** 20;
const SAMPLE_COUNT = 16;

/** The field's name is stored in bundle headers and checkpoints, so it must not change. */
export function getStateFields({ state }: AggregateDefinition): FieldSpec[] {
  return [{ name: 'state', type: state }];
}

/** On the wire a state is inside a struct, so that a NULL state differs from no state. */
export function getStateType(definition: AggregateDefinition): TypeSpec {
  return { kind: 'struct', fields: getStateFields(definition), nullable: true };
}

export const partialOperator: Operator<AggregateCall> = {
  name: 'partial aggregate',
  composition: 'independent',
  checkColumns: ({ groupColumn }, fields) => checkOptionalColumn('group', INT, fields, groupColumn),
  async *run({ calls, list }, input) {
    const aggregators = calls.map((call) => new PartialAggregator(call));
    let estimator = new StateSizeEstimator();
    // A decoded state may also be far larger than its size in Arrow.
    const canRetainMemory = calls.some(
      ({ args, definition }) =>
        containsCodec(definition.state) || args.fields.some(({ type }) => !isFixedWidth(type)),
    );
    // Only the worker exposes `gc`, without which live memory cannot be measured.
    const retention = canRetainMemory && globalThis.gc ? new RetentionMonitor() : undefined;
    let groupCount = 0;
    for await (const batch of input) {
      const groupIndexes = readGroupIndexes(batch, list.groupColumn);
      groupCount = countGroups(groupIndexes, groupCount);
      for (const aggregator of aggregators) aggregator.addBatch(batch, groupIndexes, groupCount);
      if (batch.flush) {
        yield* flushStates(aggregators, groupCount);
        [groupCount, estimator] = [0, new StateSizeEstimator()];
        retention?.reset();
      } else {
        const stateBytes = estimator.estimate(batch.byteLength, groupCount, () =>
          aggregators.reduce((sum, aggregator) => sum + aggregator.measureStates(groupIndexes), 0),
        );
        const flushRequested = stateBytes > FLUSH_THRESHOLD_BYTES || retention?.isOverLimit();
        const columns = aggregators.map(({ writer }) => writer.finish());
        yield { length: 0, columns, lastForInput: true, flushRequested };
      }
    }
  },
};

function readGroupIndexes(
  { length, columns }: InputBatch,
  groupColumn: number | undefined,
): Int32Array {
  if (groupColumn === undefined) return new Int32Array(length);
  const readRange = createColumnReader({ kind: 'int', nullable: false }, columns[groupColumn]!);
  return readRange(0, length) as Int32Array;
}

/** Returns `groupCount` plus the number of new groups, which must be numbered consecutively. */
function countGroups(groupIndexes: Int32Array, groupCount: number): number {
  for (let row = 0; row < groupIndexes.length; row++) {
    const group = groupIndexes[row]!;
    if (group === groupCount) groupCount++;
    else if (group >>> 0 > groupCount)
      throw createProtocolError(`Group ${group} comes before group ${groupCount}.`);
  }
  return groupCount;
}

function* flushStates(
  aggregators: readonly PartialAggregator[],
  groupCount: number,
): Generator<ResponseBatch> {
  const maxBytes = MAX_RESPONSE_BYTES / aggregators.length;
  let start = 0;
  do {
    let end = groupCount;
    for (const aggregator of aggregators) end = aggregator.writeStates(start, end, maxBytes);
    const columns = aggregators.map((aggregator) => aggregator.finishColumn(end - start));
    yield { length: end - start, columns, lastForInput: end === groupCount };
    start = end;
  } while (start < groupCount);
  for (const aggregator of aggregators) aggregator.clearStates();
}

/** Measuring takes time in proportion to the states' size, so it is repeated only after growth. */
class StateSizeEstimator {
  #measuredBytes = 0;
  #measuredGroupCount = 0;
  #inputBytesSinceMeasured = 0;

  estimate(inputBytes: number, groupCount: number, measure: () => number): number {
    this.#inputBytesSinceMeasured += inputBytes;
    const intervalBytes = Math.max(MIN_MEASURE_INTERVAL_BYTES, this.#measuredBytes / 2);
    if (
      this.#inputBytesSinceMeasured > intervalBytes ||
      groupCount > 1.5 * this.#measuredGroupCount
    ) {
      this.#measuredBytes = measure();
      this.#measuredGroupCount = groupCount;
      this.#inputBytesSinceMeasured = 0;
    }
    return this.#measuredBytes;
  }
}

/** The states of one call, by group index. */
class PartialAggregator {
  readonly writer: Writer;
  readonly #call: AggregateCall;
  /** An element is `undefined` until a row has been added to its group. */
  #states: unknown[] = [];

  constructor(call: AggregateCall) {
    this.#call = call;
    this.writer = createWriter(getStateType(call.definition), call.outputFields[0]?.type);
  }

  addBatch(batch: InputBatch, groupIndexes: Int32Array, groupCount: number): void {
    const { context, run, args } = this.#call;
    const states = this.#states;
    while (states.length < groupCount) states.push(undefined);
    const { readers, skipMask } = context.runConversion(() => args.bindBatch(batch));
    const { fold } = getCompiledLoops(run, readers.length);
    context.observer.rowsIn += batch.length - countSkippedRows(skipMask);
    const snapshot = args.takeSnapshot(batch);
    const position = new LoopPosition(context.monitor.state);
    position.startLoop(0, skipMask);
    context.runOnInput(
      () => args.readInput(snapshot.columns, position.row),
      () => fold(run, readers, skipMask, groupIndexes, states, context.monitor.state),
    );
    snapshot.release();
    context.monitor.throwIfStopped();
  }

  /**
   * Writes states from `start` until `end` or `maxBytes`, and returns the first unwritten group.
   */
  writeStates(start: number, end: number, maxBytes: number): number {
    return this.#runConversion(() => {
      let group = start;
      while (group < end && this.writer.byteLength <= maxBytes) this.#writeState(group++);
      return group;
    });
  }

  finishColumn(length: number): Column {
    this.writer.truncate(length);
    return this.#call.context.runConversion(() => this.writer.finish());
  }

  clearStates(): void {
    this.#states = [];
  }

  /**
   * Estimates the size of all states from an even sample of the groups. That sample could miss a
   * few large groups, so the groups that the latest batch added rows to are sampled too.
   */
  measureStates(latestGroupIndexes: Int32Array): number {
    const groupCount = this.#states.length;
    const evenSample = sampleIndexes(groupCount);
    const meanBytes = this.#measureGroups(evenSample) / Math.max(evenSample.length, 1);
    const latestSample = sampleIndexes(latestGroupIndexes.length).map(
      (row) => latestGroupIndexes[row]!,
    );
    return Math.max(meanBytes * groupCount, this.#measureGroups(new Set(latestSample)));
  }

  #measureGroups(groups: Iterable<number>): number {
    return this.#runConversion(() => {
      for (const group of groups) this.#writeState(group);
      const { byteLength } = this.writer;
      this.writer.truncate(0);
      return byteLength;
    });
  }

  #writeState(group: number): void {
    const state = this.#states[group];
    if (state === undefined) this.writer.writeNull();
    else this.writer.write({ state });
  }

  #runConversion<T>(action: () => T): T {
    const { context } = this.#call;
    return context.attributeErrors(() => context.runConversion(action));
  }
}

/** Returns at most `SAMPLE_COUNT` evenly spaced indexes below `count`. */
function sampleIndexes(count: number): number[] {
  const length = Math.min(count, SAMPLE_COUNT);
  return Array.from({ length }, (_, i) => Math.floor((i * count) / length));
}
