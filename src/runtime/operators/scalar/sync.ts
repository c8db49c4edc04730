// Runs a scalar function until it returns its first promise. This is the hot path.
import type { Column } from '../../../arrow/index.ts';
import { ignore, type TsudfError } from '../../../common/index.ts';
import type { Writer } from '../../../converters/index.ts';
import { countSkippedRows, type SkipMask } from '../../calls/arguments.ts';
import { appendResult, type BatchSlice, sliceBatch, type Slices } from '../../calls/batch.ts';
import {
  type Chunk,
  type CompiledLoops,
  getCompiledLoops,
  type LoopExit,
  type ResultWriter,
} from '../../calls/codegen.ts';
import { needsRetryRunner } from '../../calls/retry.ts';
import { isMutable, isPrimitive } from '../../calls/type-traits.ts';
import type { InputPart } from '../../context/input-text.ts';
import { runScalarAsync } from './async.ts';
import type { ScalarCall } from './results.ts';

// Each chunk is read, called and written in separate loops, so that the phases are timed
// separately. At this size, a chunk's values stay in the CPU cache and die in V8's young
// generation.
const CHUNK_ROWS = 1024;

export async function* runScalar(call: ScalarCall, input: Slices): Slices {
  if (needsRetryRunner(call.definition)) return yield* runScalarAsync(call, input);
  const runner = new SyncCallRunner(call);
  for await (const batch of input) {
    const snapshot = call.args.takeSnapshot(batch);
    const exit = yield* runner.processBatch(batch, snapshot.columns);
    if (runner.error) return;
    if (exit) {
      // The pending call may already have mutated its arguments in `batch`.
      const remainingInput = resumeAt({ ...batch, columns: snapshot.columns }, exit.row, input);
      return yield* runScalarAsync(call, remainingInput, exit.promise);
    }
    snapshot.release();
  }
}

async function* resumeAt(batch: BatchSlice, row: number, remainingBatches: Slices): Slices {
  yield sliceBatch(batch, row, batch.length);
  yield* remainingBatches;
}

class SyncCallRunner {
  error: TsudfError | undefined;
  readonly #call: ScalarCall;
  readonly #loops: CompiledLoops;
  readonly #writer: Writer;
  readonly #resultWriter: ResultWriter;
  /** If true, one loop reads, calls and writes, so that V8 does not have to box numbers. */
  readonly #isFused: boolean;
  /** Defers the writes of a chunk. It is absent if a later call could mutate an earlier result. */
  readonly #buffer: ResultBuffer | undefined;
  /** Only a call that has thrown waits for a `Retry-After`, so other calls do not delay rows. */
  #hasThrown = false;
  readonly #failedRows: number[] = [];
  /** The current batch's columns, which the function cannot mutate. */
  #originalColumns: readonly Column[] = [];
  /** The row of the current batch that the first result in `#writer` belongs to. */
  #sliceStart = 0;

  constructor(call: ScalarCall) {
    this.#call = call;
    const { args, returns } = call.definition;
    this.#isFused = isPrimitive(returns) && args.every(({ type }) => isPrimitive(type));
    this.#loops = getCompiledLoops(call.run, args.length);
    ({ writer: this.#writer, resultWriter: this.#resultWriter } = call.results.createColumn());
    if (!this.#isFused && !isMutable(returns)) this.#buffer = new ResultBuffer();
  }

  /** Yields `batch` in slices, with the results. Returns early at a row that returns a promise. */
  async *processBatch(
    batch: BatchSlice,
    originalColumns: readonly Column[],
  ): AsyncGenerator<BatchSlice, Extract<LoopExit, { reason: 'promise' }> | undefined> {
    const { context, args, maxBytes } = this.#call;
    const { monitor, throttle } = context;
    const { readers, skipMask } = context.runConversion(() => args.bindBatch(batch));
    const chunkRows = this.#isFused ? batch.length : Math.min(CHUNK_ROWS, batch.length);
    const chunk: Chunk = { start: 0, end: 0, readers, values: [] };
    // A row whose arguments cannot be read fails only after the rows before it have been called.
    let readError: LoopExit | undefined;
    this.#originalColumns = originalColumns;
    this.#sliceStart = 0;
    let deadlineTick = monitor.getDeadlineTick();
    for (let row = 0; row < batch.length && !this.error;) {
      if (
        this.#writer.byteLength > maxBytes ||
        (row > this.#sliceStart && monitor.hasReached(deadlineTick))
      ) {
        yield this.#flushSlice(batch, skipMask);
        this.#sliceStart = row;
        deadlineTick = monitor.getDeadlineTick();
      }
      if (this.#hasThrown && throttle.isPaused) await throttle.waitUntilResumed();
      if (row >= chunk.end && !readError) {
        Object.assign(chunk, { start: row, end: Math.min(row + chunkRows, batch.length) });
        if (!this.#isFused) {
          chunk.values = readers.map(() => allocateArray(chunkRows));
          readError = context.runConversion(() => this.#loops.read(chunk, skipMask));
        }
        if (readError) chunk.end = readError.row;
      }
      let exit: LoopExit | undefined;
      if (row < chunk.end) exit = this.#callChunk(chunk, row, skipMask, deadlineTick);
      else [exit, readError] = [readError, undefined];
      row = exit?.row ?? chunk.end;
      if (this.error) break;
      if (exit?.reason === 'error') {
        this.#handleRowError(exit.thrown);
        row++;
      }
      if (exit?.reason === 'promise') {
        if (row > this.#sliceStart) yield this.#flushSlice(batch, skipMask);
        return exit;
      }
    }
    yield this.#flushSlice(batch, skipMask);
    return undefined;
  }

  #callChunk(
    chunk: Chunk,
    row: number,
    skipMask: SkipMask,
    deadlineTick: number,
  ): LoopExit | undefined {
    const { context, run, maxBytes } = this.#call;
    const { monitor } = context;
    const buffer = this.#buffer;
    const output = buffer ?? this.#resultWriter;
    const maxOutputBytes = buffer ? maxBytes - this.#writer.byteLength : maxBytes;
    const loop = this.#isFused ? this.#loops.readAndCall : this.#loops.call;
    context.readRunningInput = () => this.#readNextInput(buffer?.length);
    const exit = context.runUserCode(() =>
      loop(run, chunk, row, skipMask, output, maxOutputBytes, monitor.state, deadlineTick),
    );
    context.readRunningInput = undefined;
    // The promise may reject before the asynchronous runner attaches its handler.
    if (exit?.reason === 'promise') (exit.promise = Promise.resolve(exit.promise)).catch(ignore);
    monitor.throwIfStopped();
    if (buffer) context.runConversion(() => this.#drainBuffer(buffer));
    return exit;
  }

  #drainBuffer(buffer: ResultBuffer): void {
    const { values, length } = buffer;
    const isWritten = this.#resultWriter.tryWriteAll?.(values, 0, length, SKIPPED_ROW);
    for (let i = 0; i < length && !isWritten && !this.error; i++) {
      const exit = this.#loops.write(values, i, length, SKIPPED_ROW, this.#resultWriter);
      if (exit?.reason !== 'error') break;
      i = exit.row;
      this.#handleRowError(exit.thrown);
    }
    buffer.clear();
  }

  #handleRowError(thrown: unknown): void {
    this.#hasThrown = true;
    this.error = this.#call.results.handleRowError(this.#writer, thrown, () =>
      this.#readNextInput(),
    );
    if (!this.error) this.#failedRows.push(this.#writer.length - 1);
  }

  /** Results are written in order, so the running or failed row is the first without one. */
  #readNextInput(bufferedCount = 0): InputPart[] {
    const row = this.#sliceStart + this.#writer.length + bufferedCount;
    return this.#call.readInput(this.#originalColumns, row);
  }

  #flushSlice(batch: BatchSlice, skipMask: SkipMask): BatchSlice {
    const { context, results } = this.#call;
    const start = this.#sliceStart;
    const { length } = this.#writer;
    const resultCount = length - countSkippedRows(skipMask?.subarray(start, start + length));
    results.countRows(resultCount + (this.error ? 1 : 0), resultCount);
    return context.runConversion(() =>
      appendResult(batch, start, this.#writer.finish(), this.error, this.#failedRows.splice(0)),
    );
  }
}

const SKIPPED_ROW = Symbol('skipped row');

/**
 * Arrays are not reused: in the old generation, each store would hit the write barrier, and the
 * array would keep its values alive through a minor collection.
 */
function allocateArray(length: number): unknown[] {
  // oxlint-disable-next-line no-new-array -- several times faster than Array.from
  return new Array<unknown>(length);
}

class ResultBuffer implements ResultWriter {
  values = allocateArray(CHUNK_ROWS);
  length = 0;
  byteLength = 0;

  clear(): void {
    this.values = allocateArray(CHUNK_ROWS);
    this.length = this.byteLength = 0;
  }

  write(value: unknown): void {
    this.values[this.length++] = value;
    if (typeof value === 'string') this.byteLength += value.length;
  }

  writeNull(): void {
    this.values[this.length++] = SKIPPED_ROW;
  }
}
