import { type Column, takeRows } from '../../../arrow/index.ts';
import { SharedStateIndex, type TsudfError } from '../../../common/index.ts';
import type { Writer } from '../../../converters/index.ts';
import { appendResult, type BatchSlice } from '../../calls/batch.ts';
import type { ResultWriter } from '../../calls/codegen.ts';
import type { PendingSlice } from '../../calls/ordered-concurrency.ts';
import type { InputPart } from '../../context/input-text.ts';
import type { ScalarCall } from './results.ts';

/** Writes the results of one slice in the order of completion, and sorts them by row at the end. */
export class ReorderBuffer {
  readonly #call: ScalarCall;
  readonly #batch: BatchSlice;
  /** The columns of `#batch`, which the function cannot mutate. */
  readonly #originalColumns: readonly Column[];
  readonly #start: number;
  readonly #writer: Writer;
  readonly #resultWriter: ResultWriter;
  /** For each row of the slice, the index of its result in `#writer`, once it has completed. */
  readonly #resultIndexes: (number | undefined)[] = [];
  /** The number of leading rows that have all completed. */
  #completedCount = 0;
  #calledCount = 0;
  readonly #failedRows: number[] = [];
  /** The earliest row so far whose error fails the task. */
  #failure: { row: number; error: TsudfError } | undefined;
  #onComplete: (() => void) | undefined;

  constructor(
    call: ScalarCall,
    batch: BatchSlice,
    originalColumns: readonly Column[],
    start: number,
  ) {
    this.#call = call;
    this.#batch = batch;
    this.#originalColumns = originalColumns;
    this.#start = start;
    ({ writer: this.#writer, resultWriter: this.#resultWriter } = call.results.createColumn());
  }

  get byteLength(): number {
    return this.#writer.byteLength;
  }

  /** Adds a row whose call is starting, and returns its index in the slice. */
  reserveRow(): number {
    this.#calledCount++;
    return this.#resultIndexes.push(undefined) - 1;
  }

  skipRow(): void {
    this.#writer.writeNull();
    this.#completeRow(this.#resultIndexes.push(undefined) - 1);
  }

  writeResult(row: number, result: unknown): void {
    if (row > (this.#failure?.row ?? Infinity)) return;
    this.#resultWriter.write(result);
    this.#completeRow(row);
  }

  /** Returns true if the task can continue. */
  writeError(row: number, thrown: unknown): boolean {
    if (row > (this.#failure?.row ?? Infinity)) return false;
    const error = this.#call.results.handleRowError(this.#writer, thrown, () =>
      this.readInput(row),
    );
    if (error) this.#failure = { row, error };
    else {
      this.#failedRows.push(row);
      this.#completeRow(row);
    }
    this.#notifyIfComplete();
    return !error;
  }

  readInput(row: number): InputPart[] {
    return this.#call.readInput(this.#originalColumns, this.#start + row);
  }

  /** Returns the rows whose calls have started and have not completed. */
  listPendingRows(): number[] {
    const endRow = this.#failure?.row ?? this.#resultIndexes.length;
    return this.#resultIndexes.flatMap((index, row) =>
      index === undefined && row < endRow ? [row] : [],
    );
  }

  /** Call this after the last row has been added. */
  close(): PendingSlice {
    const completion = new Promise<void>((resolve) => (this.#onComplete = resolve));
    this.#notifyIfComplete();
    return {
      rowCount: this.#resultIndexes.length,
      output: completion.then(() => [this.#toSlice()]),
    };
  }

  #completeRow(row: number): void {
    this.#resultIndexes[row] = this.#writer.length - 1;
    this.#call.context.monitor.state[SharedStateIndex.progress]!++;
    while (this.#resultIndexes[this.#completedCount] !== undefined) this.#completedCount++;
    this.#notifyIfComplete();
  }

  #notifyIfComplete(): void {
    const requiredCount = this.#failure?.row ?? this.#resultIndexes.length;
    if (this.#completedCount >= requiredCount) this.#onComplete?.();
  }

  #toSlice(): BatchSlice {
    const { context, results } = this.#call;
    const incompleteCount = this.#resultIndexes.length - this.#completedCount;
    results.countRows(this.#calledCount, Math.max(this.#calledCount - incompleteCount, 0));
    const indexes = this.#resultIndexes.slice(0, this.#completedCount) as number[];
    return context.runConversion(() => {
      const column = takeRows(this.#writer.finish(), indexes);
      return appendResult(this.#batch, this.#start, column, this.#failure?.error, this.#failedRows);
    });
  }
}
