// One call of a vector function: reads its columns, and scatters its values to the selected rows.
import type { TsudfError } from '../../../common/index.ts';
import { getColumnValues, ValueError, type Writer } from '../../../converters/index.ts';
import type { AnyRun, VectorDefinition } from '../../../sdk/functions/index.ts';
import { type CallArguments, countSkippedRows, type SkipMask } from '../../calls/arguments.ts';
import { appendResult, type BatchSlice } from '../../calls/batch.ts';
import type { ResultWriter } from '../../calls/codegen.ts';
import type { ColumnSnapshot } from '../../calls/input-rows.ts';
import type { PendingSlice } from '../../calls/ordered-concurrency.ts';
import type { RetryRunner } from '../../calls/retry.ts';
import { isPrimitive } from '../../calls/type-traits.ts';
import type { CallContext } from '../../context/call-context.ts';
import type { InputPart } from '../../context/input-text.ts';
import type { ResultHandler } from '../scalar/index.ts';

export interface VectorCall {
  readonly context: CallContext;
  readonly definition: VectorDefinition;
  readonly run: AnyRun;
  readonly args: CallArguments;
  readonly results: ResultHandler;
  readonly retryRunner: RetryRunner;
  /** The size at which an output slice ends. */
  readonly maxBytes: number;
}

export class SliceCall {
  readonly #call: VectorCall;
  readonly #input: BatchSlice;
  readonly #skipMask: SkipMask;
  readonly #snapshot: ColumnSnapshot;
  readonly #writer: Writer;
  readonly #resultWriter: ResultWriter;
  /** The rows to pass to the function, or `undefined` for all rows. */
  #selectedRows: Int32Array | undefined;
  /** By row, the error from reading its arguments. The function does not receive such a row. */
  #readErrors: Map<number, unknown> | undefined;
  readonly #slices: BatchSlice[] = [];
  #sliceStart = 0;
  /** The rows of the current output slice whose error `onError` has handled. */
  readonly #failedRows: number[] = [];
  /** The row whose value threw while it was written, if that failed the latest attempt. */
  #throwingRow: number | undefined;
  /** Fails the task at the row after the written ones. */
  #error: TsudfError | undefined;

  constructor(call: VectorCall, input: BatchSlice) {
    this.#call = call;
    this.#input = input;
    this.#skipMask = call.args.getSkipMask(input);
    this.#selectedRows = selectRows(this.#skipMask);
    this.#snapshot = call.args.takeSnapshot(input, { asVectors: !this.#selectedRows });
    ({ writer: this.#writer, resultWriter: this.#resultWriter } = call.results.createColumn());
  }

  get #selectedCount(): number {
    return this.#selectedRows?.length ?? this.#input.length;
  }

  run(): PendingSlice['output'] {
    const { context, run, retryRunner } = this.#call;
    if (this.#selectedCount === 0) {
      this.#writeValues([]);
      return this.#finish();
    }
    context.observer.rowsIn += this.#selectedCount;
    const onThrow = (thrown: unknown): BatchSlice[] => {
      this.#failCall(thrown);
      return this.#finish();
    };
    try {
      const pending = retryRunner.run(
        () => {
          this.#discardResults();
          const vectors = context.runConversion(() => this.#readVectors());
          return this.#selectedCount > 0 ? run(...vectors) : [];
        },
        (result) => context.runConversion(() => this.#writeResult(result)),
      );
      if (pending) return pending.then(() => this.#finish(), onThrow);
    } catch (thrown) {
      return onThrow(thrown);
    }
    return this.#finish();
  }

  /** Reads the arguments of `row`, or without it, of all rows that the function received. */
  readInput(row?: number): InputPart[] {
    const selection = row ?? { count: this.#selectedCount, indexes: this.#selectedRows };
    return this.#call.args.readInput(this.#snapshot.columns, selection);
  }

  #readVectors(): unknown[] {
    const { args } = this.#call;
    try {
      return args.readVectors(this.#input, this.#selectedRows);
    } catch {
      this.#deselectUnreadableRows();
      return args.readVectors(this.#input, this.#selectedRows);
    }
  }

  #deselectUnreadableRows(): void {
    const { length } = this.#input;
    const { readers, skipMask = new Uint8Array(length) } = this.#call.args.bindBatch(this.#input);
    this.#readErrors = new Map();
    for (let row = 0; row < length; row++) {
      try {
        if (!skipMask[row]) for (const read of readers) read(row);
      } catch (thrown) {
        this.#readErrors.set(row, thrown);
        skipMask[row] = 1;
      }
    }
    this.#selectedRows = selectRows(skipMask);
  }

  #writeResult(result: unknown): void {
    const { returns, onError } = this.#call.definition;
    const values = getColumnValues(returns, result);
    if (values.length !== this.#selectedCount) {
      const message = `It returned ${values.length} values for ${this.#selectedCount} rows.`;
      throw Object.assign(new RangeError(message), { retryable: false });
    }
    if (this.#selectedRows || onError === 'capture' || !isPrimitive(returns))
      return this.#writeValues(values);
    try {
      this.#writer.writeAll(values);
    } catch {
      // A primitive's writer also refuses an Error. The values before it have been written.
      this.#writeValues(values, this.#writer.length);
    }
  }

  /** `start` is both an index in `values` and a row, so it is 0 unless all rows are selected. */
  #writeValues(values: ArrayLike<unknown>, start = 0): void {
    const canFailAttempt = this.#call.definition.onError === 'fail';
    for (let row = start, index = start; row < this.#input.length && !this.#error; row++) {
      if (!this.#startRow(row)) continue;
      const value = values[index++];
      if (value instanceof Error) this.#failRow(row, value);
      else {
        try {
          this.#resultWriter.write(value);
        } catch (thrown) {
          // Unlike a refused value, a getter that throws may succeed in another attempt.
          if (canFailAttempt && !(thrown instanceof ValueError)) {
            this.#throwingRow = row;
            throw thrown;
          }
          this.#failRow(row, thrown);
        }
      }
    }
  }

  #failCall(thrown: unknown): void {
    const { context, definition } = this.#call;
    if (definition.onError === 'fail') {
      const readInput = (): InputPart[] => this.readInput(this.#throwingRow);
      this.#error = context.recordFailure(thrown, undefined, readInput);
      return;
    }
    this.#discardResults();
    for (let row = 0; row < this.#input.length && !this.#error; row++)
      if (this.#startRow(row)) this.#failRow(row, thrown);
  }

  /** Returns true if the function received `row`. Otherwise it writes the row's result. */
  #startRow(row: number): boolean {
    if (this.#writer.byteLength > this.#call.maxBytes) this.#flushSlice();
    if (this.#skipMask?.[row]) this.#writer.writeNull();
    else if (this.#readErrors?.has(row)) this.#failRow(row, this.#readErrors.get(row));
    else return true;
    return false;
  }

  #failRow(row: number, thrown: unknown): void {
    const readInput = (): InputPart[] => this.readInput(row);
    this.#error = this.#call.results.handleRowError(this.#writer, thrown, readInput);
    if (!this.#error) this.#failedRows.push(row - this.#sliceStart);
  }

  /** Discards the rows that an earlier attempt wrote before its result threw. */
  #discardResults(): void {
    this.#writer.truncate(0);
    this.#slices.length = this.#failedRows.length = this.#sliceStart = 0;
    this.#throwingRow = undefined;
  }

  #finish(): BatchSlice[] {
    this.#flushSlice();
    this.#snapshot.release();
    const rowCount = this.#sliceStart;
    const skippedCount = countSkippedRows(this.#skipMask?.subarray(0, rowCount));
    this.#call.results.countRows(0, rowCount - skippedCount);
    return this.#slices;
  }

  #flushSlice(): void {
    const [column, failedRows] = [this.#writer.finish(), this.#failedRows.splice(0)];
    this.#slices.push(appendResult(this.#input, this.#sliceStart, column, this.#error, failedRows));
    this.#sliceStart += column.length;
  }
}

/** Returns the indexes of the rows to pass to the function, or `undefined` if no row is skipped. */
function selectRows(skipMask: SkipMask): Int32Array | undefined {
  if (!skipMask?.includes(1)) return undefined;
  const rows = new Int32Array(skipMask.length);
  let count = 0;
  for (let row = 0; row < skipMask.length; row++) if (skipMask[row] === 0) rows[count++] = row;
  return rows.subarray(0, count);
}
