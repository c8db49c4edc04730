// Reads an input that is sorted into groups. A group may span any number of batches.
import type { Column } from '../../../arrow/index.ts';
import {
  createColumnReader,
  createReader,
  createRowReader,
  type Reader,
} from '../../../converters/index.ts';
import type { GroupContext } from '../../../sdk/functions/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import type { BatchSlice } from '../../calls/batch.ts';
import type { OutputBuffer } from '../../calls/output-buffer.ts';
import { BOOLEAN } from '../../calls/type-traits.ts';
import { GroupInput } from './group-input.ts';
import type { GroupedCall } from './operator.ts';

/** Returns the row at `start`, or with `batches`, the rows up to `end` as an object of columns. */
export type RangeReader = (start: number, end: number) => unknown;

/** The unread rows of the current group. */
export interface RowSource {
  /** Changes when a group's call has ended, which invalidates that group's iterators. */
  readonly groupId: number;
  /** True if `readNext` can return a row without another batch. */
  readonly hasRow: boolean;
  /** True if the rows may continue in the next batch. */
  readonly isAtBatchEnd: boolean;
  readNext(): unknown;
  loadNextBatch(): Promise<boolean>;
}

/** See the fields of CallList with these names. */
interface GroupColumns {
  groupColumn: number | undefined;
  shownKeys: (FieldSpec & { column: number })[];
}

const DONE: IteratorResult<unknown> = Object.freeze({ done: true, value: undefined });

/** A function's input. An async generator would cost three times as much for each row. */
export class GroupIterator implements AsyncIterableIterator<unknown> {
  readonly #source: RowSource;
  readonly #groupId: number;

  constructor(source: RowSource) {
    this.#source = source;
    this.#groupId = source.groupId;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    const source = this.#source;
    if (source.groupId !== this.#groupId) return Promise.resolve(DONE);
    if (source.hasRow) return Promise.resolve({ done: false, value: source.readNext() });
    if (!source.isAtBatchEnd) return Promise.resolve(DONE);
    return source.loadNextBatch().then((hasBatch) => (hasBatch ? this.next() : DONE));
  }
}

/** The read position in the input. */
export class GroupCursor implements RowSource {
  groupId = 0;
  /** The number of the current group's rows that have been read. */
  readCount = 0;
  protected readonly call: GroupedCall;
  protected readonly output: OutputBuffer;
  protected batchLength = 0;
  protected row = 0;
  /** The end of the current group's rows in the current batch. */
  protected groupEnd = 0;
  protected readRange: RangeReader = () => undefined;
  /** If it is absent, all rows are one group. */
  readonly #groupColumn: number | undefined;
  readonly #shownKeys: GroupColumns['shownKeys'];
  readonly #input: AsyncIterator<BatchSlice>;
  readonly #groupInput: GroupInput;
  #pendingLoad: Promise<boolean> | undefined;
  #hasStartedGroup = false;
  #hasLoadedBatch = false;
  #groupStart = 0;
  #isGroupStart: Reader | undefined;
  #readKey: Reader<GroupContext['key']> = () => ({});

  constructor(
    call: GroupedCall,
    { groupColumn, shownKeys }: GroupColumns,
    input: AsyncIterator<BatchSlice>,
    output: OutputBuffer,
  ) {
    this.call = call;
    this.#groupColumn = groupColumn;
    this.#shownKeys = shownKeys;
    this.#input = input;
    this.output = output;
    const { keys = shownKeys, batches } = call.definition;
    this.#groupInput = new GroupInput(keys, this.getShownFields(), batches);
    call.context.readRunningInput = () => this.#groupInput.read();
  }

  get hasRow(): boolean {
    return this.row < this.groupEnd;
  }

  get isAtBatchEnd(): boolean {
    return this.row === this.batchLength;
  }

  readNext(): unknown {
    const start = this.row;
    this.row = this.call.definition.batches ? this.groupEnd : start + 1;
    this.readCount += this.row - start;
    this.#groupInput.recordRead(start, this.row);
    this.output.remainingRowCount += this.row - start;
    this.call.context.monitor.recordProgress();
    return this.readRange(start, this.row);
  }

  /**
   * Returns the context of the group that has just started. A key that cannot be converted, such as
   * a NULL of a type that is not nullable, is an error only for a function that reads `key`.
   */
  createContext(): GroupContext {
    try {
      return { key: this.#readKey(this.#groupStart) };
    } catch (error) {
      return {
        get key(): never {
          throw error;
        },
      };
    }
  }

  /** Skips the group's unread rows, and returns true if another group starts in this batch. */
  nextGroupInBatch(): boolean {
    this.groupId++;
    this.#groupInput.endGroup();
    this.row = this.groupEnd;
    if (this.isAtBatchEnd) return false;
    this.#hasStartedGroup = true;
    this.#groupStart = this.row;
    this.#groupInput.startGroup(this.row);
    this.readCount = 0;
    this.output.inputRowIndex++;
    this.startRange(this.#findGroupStart(this.row + 1));
    this.call.context.monitor.recordProgress();
    return true;
  }

  async nextGroupInLaterBatch(): Promise<boolean> {
    while (await this.loadNextBatch()) if (this.nextGroupInBatch()) return true;
    return false;
  }

  /** Skips the group's unread rows in all batches, and returns their number. */
  async skipUnreadRows(): Promise<number> {
    let skippedCount = 0;
    do {
      skippedCount += this.groupEnd - this.row;
      this.row = this.groupEnd;
    } while (this.isAtBatchEnd && (await this.loadNextBatch()));
    return skippedCount;
  }

  /**
   * Resolves to false at the end of the input. A function may have several `next()` calls pending,
   * so they share one load.
   */
  loadNextBatch(): Promise<boolean> {
    return (this.#pendingLoad ??= this.#fetchBatch().then((hasBatch) => {
      if (hasBatch) this.#pendingLoad = undefined;
      return hasBatch;
    }));
  }

  /** Returns the columns after the keys that an error shows of the rows that were read last. */
  protected getShownFields(): readonly FieldSpec[] {
    return this.call.definition.args;
  }

  /** Prepares to read a batch. `columns` are the call's inputs after the keys. */
  protected bindColumns(columns: Column[]): void {
    const { args, batches } = this.call.definition;
    this.readRange = createRangeReader(args, columns, batches);
  }

  /** The current group has the rows from `row` up to `end` in this batch. */
  protected startRange(end: number): void {
    this.groupEnd = end;
  }

  /** Tells the plugin that the batch has been read. Its buffers are then released. */
  protected finishBatch(): Promise<void> {
    this.#groupInput.finishBatch();
    const flushed = this.output.flush(true);
    this.output.inputRowIndex = -1;
    return flushed;
  }

  async #fetchBatch(): Promise<boolean> {
    const { context, args, definition } = this.call;
    if (this.#hasLoadedBatch) await this.finishBatch();
    const { done, value: batch } = await context.waitForHost(() => this.#input.next());
    if (done) return false;
    context.observer.rowsIn += batch.length;
    context.runConversion(() => {
      const { keys = [] } = definition;
      const columns = args.getColumns(batch);
      const keyColumns = this.#shownKeys.map(({ column }) => batch.columns[column]!);
      this.#groupInput.bindColumns([...keyColumns, ...columns]);
      this.#readKey = createRowReader(keys, columns);
      this.bindColumns(columns.slice(keys.length));
    });
    if (this.#groupColumn !== undefined)
      this.#isGroupStart = createReader(BOOLEAN, batch.columns[this.#groupColumn]!);
    this.#hasLoadedBatch = true;
    this.batchLength = batch.length;
    this.row = 0;
    this.startRange(this.#hasStartedGroup ? this.#findGroupStart(0) : 0);
    return true;
  }

  /** Returns the first row from `row` on that starts a group, or the batch's length. */
  #findGroupStart(row: number): number {
    const isGroupStart = this.#isGroupStart;
    if (!isGroupStart) return this.batchLength;
    while (row < this.batchLength && !isGroupStart(row)) row++;
    return row;
  }
}

export function createRangeReader(
  fields: readonly FieldSpec[],
  columns: readonly Column[],
  batches: boolean,
): RangeReader {
  if (!batches) return createRowReader(fields, columns);
  const readers = fields.map(({ name, type }, i) => createColumnReader(type, columns[i]!, name));
  // In a copy of the template, "__proto__" is an ordinary key, and all batches share a hidden
  // class.
  const template = Object.fromEntries(fields.map(({ name }) => [name, undefined as unknown]));
  return (start, end) => {
    const batch = { ...template };
    for (let i = 0; i < readers.length; i++) batch[fields[i]!.name] = readers[i]!(start, end);
    return batch;
  };
}
