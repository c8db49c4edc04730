// The WINDOW mode. Consecutive frames with the same start share a state, to which rows are added.
import { type Column, takeRows } from '../../../arrow/index.ts';
import { createReader, createWriter } from '../../../converters/index.ts';
import type { BatchArguments } from '../../calls/arguments.ts';
import { MAX_RESPONSE_BYTES, type ResponseBatch } from '../../calls/batch.ts';
import { checkState, getCompiledLoops } from '../../calls/codegen.ts';
import { ColumnSnapshot, LoopPosition } from '../../calls/input-rows.ts';
import { isView } from '../../calls/type-traits.ts';
import type { InputPart } from '../../context/input-text.ts';
import type { Operator } from '../operator.ts';
import { readStateInput } from './failed-input.ts';
import type { AggregateCall } from './partial.ts';
import {
  checkFrameColumns,
  type RetainedBatch,
  type WindowFrame,
  WindowFrameQueue,
} from './window-frames.ts';

/** Frames are evaluated in chunks whose states and results have about this size. */
const CHUNK_BYTES = 2 ** 20;
const MAX_RESPONSE_ROWS = 65_536;

export const windowOperator: Operator<AggregateCall> = {
  name: 'window aggregate',
  composition: 'independent',
  checkColumns: checkFrameColumns,
  async *run({ calls, list }, input) {
    const queue = new WindowFrameQueue(list);
    const aggregators = calls.map((call) => new WindowAggregator(call, queue.batches));
    let chunkSize = 1;
    for await (const rows of input) {
      const frames = queue.addBatch(rows);
      for (let index = 0; index < frames.length;) {
        const chunk = frames.slice(index, (index += chunkSize));
        const results = aggregators.map((aggregator) => aggregator.evaluateFrames(chunk));
        const byteCount = results.reduce((sum, result) => sum + result.byteCount, 0);
        chunkSize = Math.ceil(
          Math.min((chunk.length * CHUNK_BYTES) / byteCount, 8 * chunkSize, MAX_RESPONSE_ROWS),
        );
        yield* repeatResults(chunk, results);
      }
      // Adding the rows early lets a frame that spans a whole group use no memory but its state.
      const { incompleteFrame, rowCount } = queue;
      if (incompleteFrame && incompleteFrame.start < rowCount)
        for (const aggregator of aggregators) aggregator.addRows(incompleteFrame.start, rowCount);
      queue.dropBatches(aggregators[0]!.end);
      yield {
        length: 0,
        columns: aggregators.map((aggregator) => aggregator.evaluateFrames([]).column),
        lastForInput: true,
      };
    }
  },
};

interface FrameResults {
  /** One value for each frame. */
  column: Column;
  maxValueBytes: number;
  /** The size of the states and the results. */
  byteCount: number;
}

/** Yields each frame's results once for each of its output rows. */
function* repeatResults(
  frames: readonly WindowFrame[],
  results: FrameResults[],
): Generator<ResponseBatch> {
  const rowBytes = results.reduce((sum, result) => sum + result.maxValueBytes, 0);
  const maxRowCount = Math.ceil(Math.min(MAX_RESPONSE_BYTES / rowBytes, MAX_RESPONSE_ROWS));
  let indexes: number[] = [];
  for (const [index, { rowCount }] of frames.entries()) {
    for (let row = 1; row <= rowCount; row++) {
      if (indexes.push(index) < maxRowCount && (row < rowCount || index < frames.length - 1))
        continue;
      const columns = results.map(({ column }) => takeRows(column, indexes));
      yield { length: indexes.length, columns, lastForInput: false };
      indexes = [];
    }
  }
}

class WindowAggregator {
  /** `#state` contains the rows from `#start` up to `end`. */
  end = 0;
  readonly #call: AggregateCall;
  readonly #batches: readonly RetainedBatch[];
  readonly #argumentsByBatch = new WeakMap<RetainedBatch, BatchArguments>();
  #start = -1;
  #state: unknown;
  readonly #position: LoopPosition;
  /** Set while `add` runs, on the row at `#position`. */
  #addedBatch: RetainedBatch | undefined;
  /** Set while `finish` runs, on the state at `#position`. */
  #finishedStates: ColumnSnapshot | undefined;

  constructor(call: AggregateCall, batches: readonly RetainedBatch[]) {
    this.#call = call;
    this.#batches = batches;
    this.#position = new LoopPosition(call.context.monitor.state);
  }

  /** `finish` may mutate its state, so it receives a copy, made by writing and reading a column. */
  evaluateFrames(frames: readonly WindowFrame[]): FrameResults {
    const { definition, run, context, outputFields } = this.#call;
    return this.#runUserCode(() => {
      const states = createWriter(definition.state);
      for (const { start, end } of frames) {
        this.#moveFrame(start, end);
        states.write(this.#state);
      }
      const stateBytes = states.byteLength;
      const stateColumn = states.finish();
      const readState = createReader(definition.state, stateColumn);
      this.#finishedStates = new ColumnSnapshot([stateColumn], () => isView(definition.state));
      this.#position.startLoop(0, undefined);
      const results = createWriter(definition.returns, outputFields[0]?.type);
      let maxValueBytes = 0;
      for (const [index, { rowCount }] of frames.entries()) {
        const previousBytes = results.byteLength;
        results.write(run.finish(readState(index)));
        maxValueBytes = Math.max(maxValueBytes, results.byteLength - previousBytes);
        context.observer.rowsOut += rowCount;
        context.monitor.recordProgress();
      }
      this.#finishedStates.release();
      this.#finishedStates = undefined;
      return {
        byteCount: stateBytes + results.byteLength,
        maxValueBytes,
        column: results.finish(),
      };
    });
  }

  addRows(start: number, end: number): void {
    this.#runUserCode(() => this.#moveFrame(start, end));
  }

  #moveFrame(start: number, end: number): void {
    const { run, args, context } = this.#call;
    if (start !== this.#start) {
      this.#start = this.end = start;
      this.#state = checkState('init', run.init());
    }
    const { addRange } = getCompiledLoops(run, args.fields.length);
    let index = this.#batches.findLastIndex((batch) => batch.start <= this.end);
    while (this.end < end) {
      const batch = this.#batches[index++]!;
      const { readers, skipMask } = this.#argumentsByBatch.getOrInsertComputed(batch, ({ rows }) =>
        args.bindBatch(rows),
      );
      const endRow = Math.min(end - batch.start, batch.rows.length);
      this.#addedBatch = batch;
      this.#position.startLoop(this.end - batch.start, skipMask);
      this.#state = addRange(
        run,
        readers,
        skipMask,
        this.end - batch.start,
        endRow,
        this.#state,
        context,
      );
      this.#addedBatch = undefined;
      this.end = batch.start + endRow;
    }
  }

  #runUserCode<T>(action: () => T): T {
    return this.#call.context.runOnInput(() => this.#readInput(), action);
  }

  #readInput(): InputPart[] {
    if (this.#addedBatch)
      return this.#call.args.readInput(this.#addedBatch.rows.columns, this.#position.row);
    const stateColumn = this.#finishedStates?.columns[0];
    return stateColumn ? [readStateInput(stateColumn, this.#position.row)] : [];
  }
}
