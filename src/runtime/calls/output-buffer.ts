// Collects the rows that a function yields into responses, with backpressure.
import { setInterval } from 'node:timers';
import {
  createRowWriter,
  createWriter,
  formatFieldAccess,
  getColumnValues,
  prependErrorPath,
  type RowWriter,
  type Writer,
} from '../../converters/index.ts';
import type { FieldSpec } from '../../sdk/types/index.ts';
import type { CallContext } from '../context/call-context.ts';
import type { ResponseBatch } from './batch.ts';
import { isFixedWidth } from './type-traits.ts';
import {
  forEachItem,
  ignore,
  isIterable,
  isThenable,
  raceWithAbort,
  returnsMoreItems,
} from '../../common/index.ts';

// Responses start small and grow while rows arrive quickly, so a LIMIT stops a slow function early.
const INITIAL_ROW_LIMIT = 64;
const MAX_ROW_LIMIT = 65_536;
const MAX_BYTES = 2 * 2 ** 20;
const LINGER_MS = 50;

interface OutputOptions {
  hasIndexColumn?: boolean;
  /** All declared columns, if the response has only some of them. */
  knownNames?: readonly string[];
}

export class OutputBuffer {
  /** With `hasIndexColumn`, each response starts with a column of this value for each row. */
  inputRowIndex = 0;
  /** The number of rows that may still be added. It is finite only with `passThrough`. */
  remainingRowCount = Infinity;
  readonly #context: CallContext;
  readonly #fields: readonly FieldSpec[];
  readonly #rowWriter: RowWriter;
  readonly #indexWriter: Writer | undefined;
  /** The most rows of a yielded batch to write between two checks of the response's size. */
  readonly #rowsPerSizeCheck: number;
  readonly #stringColumnIndexes: readonly number[];
  readonly #queue: { response: ResponseBatch; onConsumed: () => void }[] = [];
  #wakeConsumer = ignore;
  #rowCount = 0;
  #rowLimit = INITIAL_ROW_LIMIT;
  #responseStartedAt = performance.now();

  constructor(
    context: CallContext,
    fields: readonly FieldSpec[],
    wireFields: readonly FieldSpec[],
    { hasIndexColumn = false, knownNames }: OutputOptions = {},
  ) {
    this.#context = context;
    this.#fields = fields;
    const isMeasurable = fields.every(({ type }) => isFixedWidth(type) || type.kind === 'string');
    this.#rowsPerSizeCheck = isMeasurable ? MAX_ROW_LIMIT : 1;
    this.#stringColumnIndexes = fields.flatMap(({ type }, i) => (type.kind === 'string' ? i : []));
    this.#rowWriter = createRowWriter(fields, wireFields, knownNames);
    if (hasIndexColumn) this.#indexWriter = createWriter({ kind: 'int', nullable: false });
  }

  /** Runs `produce` as user code, and yields the responses that it fills. */
  async *runProducer(produce: () => Promise<void>): AsyncGenerator<ResponseBatch> {
    const context = this.#context;
    let hasEnded = false;
    const producer = context.runUserCode(produce).finally(() => {
      hasEnded = true;
      this.#wakeConsumer();
    });
    const outcome = producer.then(ignore, (thrown: unknown) => ({ thrown }));
    // Sends buffered rows periodically, in case the function is waiting for I/O.
    using _lingerTimer = setInterval(() => this.#wakeConsumer(), LINGER_MS).unref();
    try {
      while (!hasEnded || this.#queue.length > 0 || this.#rowCount > 0) {
        if (this.#queue.length === 0 && !hasEnded)
          await new Promise<void>((resolve) => (this.#wakeConsumer = resolve));
        context.monitor.throwIfStopped();
        const next = this.#queue.shift();
        if (next || this.#rowCount > 0) yield next?.response ?? this.#finishResponse(false);
        next?.onConsumed();
      }
      const failure = await outcome;
      if (failure) throw context.recordFailure(failure.thrown);
    } finally {
      if (!hasEnded) context.monitor.stop('The query needs no more rows.');
      await outcome;
    }
  }

  /** Adds the rows that a call returned. Returns a promise only if it has to wait. */
  addRows(result: unknown): Promise<void> | undefined {
    if (isThenable(result)) return Promise.resolve(result).then((rows) => this.addRows(rows));
    if (!isIterable(result)) return forEachItem(result, (row) => this.addRow(row));
    const iterator = result[Symbol.iterator]();
    const end = this.#drain(iterator);
    return end ? this.#addReturnValue(end) : this.#drainWithFlushes(iterator);
  }

  /** Returns a promise only if it has to wait. */
  addRow(row: unknown): Promise<void> | undefined {
    return this.#writeRow(row) ? this.flush() : undefined;
  }

  async addBatches(result: unknown): Promise<void> {
    await forEachItem(isThenable(result) ? await result : result, (batch) => this.#addBatch(batch));
  }

  /** Sends the buffered rows, and waits until the host requests the next response. */
  flush(lastForInput = false): Promise<void> {
    return this.send(this.#finishResponse(lastForInput));
  }

  /** Sends `response` ahead of the buffered rows, and waits until the host requests the next. */
  send(response: ResponseBatch): Promise<void> {
    const context = this.#context;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#queue.push({ response, onConsumed: resolve });
    this.#wakeConsumer();
    return context.waitForHost(() => raceWithAbort(promise, context.monitor.signal));
  }

  /** Returns true if the response is now full. */
  #writeRow(row: unknown): boolean {
    this.#consumeRowCount(1);
    this.#rowWriter.write(row);
    this.#indexWriter?.write(this.inputRowIndex);
    this.#context.monitor.recordProgress();
    this.#rowCount++;
    return this.#isFull();
  }

  /** Returns the iterator's final result, or `undefined` if the response fills up first. */
  #drain(iterator: Iterator<unknown>): IteratorReturnResult<unknown> | undefined {
    try {
      let next;
      while (!(next = iterator.next()).done) if (this.#writeRow(next.value)) return undefined;
      return next;
    } catch (error) {
      iterator.return?.();
      throw error;
    }
  }

  async #drainWithFlushes(iterator: Iterator<unknown>): Promise<void> {
    let end;
    do {
      await this.flush().catch((error: unknown) => {
        iterator.return?.();
        throw error;
      });
    } while (!(end = this.#drain(iterator)));
    await this.#addReturnValue(end);
  }

  #addReturnValue(end: IteratorReturnResult<unknown>): Promise<void> | undefined {
    return returnsMoreItems(end) ? this.addRows(end.value) : undefined;
  }

  #addBatch(batch: unknown): Promise<void> | undefined {
    const columns = getBatchColumns(this.#fields, batch);
    this.#consumeRowCount(columns[0]!.length);
    const end = this.#writeColumns(columns, 0);
    return this.#isFull() ? this.#writeWithFlushes(columns, end) : undefined;
  }

  async #writeWithFlushes(columns: ArrayLike<unknown>[], start: number): Promise<void> {
    for (; this.#isFull(); start = this.#writeColumns(columns, start)) await this.flush();
  }

  /** Writes rows from `start` until the response is full, and returns the first unwritten row. */
  #writeColumns(columns: ArrayLike<unknown>[], start: number): number {
    const { length } = columns[0]!;
    while (start < length && !this.#isFull()) {
      this.#writeRange(columns, start, (start = this.#findRangeEnd(columns, start)));
    }
    this.#context.monitor.recordProgress();
    return start;
  }

  /** Returns the end of the rows from `start` whose strings have about `MAX_BYTES` characters. */
  #findRangeEnd(columns: ArrayLike<unknown>[], start: number): number {
    let end = Math.min(start + this.#rowsPerSizeCheck, columns[0]!.length);
    for (const index of this.#stringColumnIndexes) {
      const values = columns[index]!;
      let row = start;
      for (
        let remaining = MAX_BYTES / this.#stringColumnIndexes.length;
        row < end && remaining > 0;
      ) {
        const value = values[row++];
        if (typeof value === 'string') remaining -= value.length;
      }
      end = row;
    }
    return end;
  }

  #writeRange(columns: ArrayLike<unknown>[], start: number, end: number): void {
    let i = 0;
    try {
      for (; i < columns.length; i++) this.#rowWriter.writers[i]!.writeAll(columns[i]!, start, end);
      this.#rowCount += end - start;
      if (this.#indexWriter)
        for (let row = start; row < end; row++) this.#indexWriter.write(this.inputRowIndex);
    } catch (error) {
      this.#rowWriter.truncate(this.#rowCount);
      if (end - start === 1)
        throw prependErrorPath(error, formatFieldAccess(this.#fields[i]!.name));
      // Retry row by row, so that the rows before the rejected one are still sent.
      for (let row = start; row < end; row++) this.#writeRange(columns, row, row + 1);
    }
  }

  #consumeRowCount(rowCount: number): void {
    if ((this.remainingRowCount -= rowCount) >= 0) return;
    throw new RangeError(
      'With passThrough, run must return one row for each input row, but it returned more rows than it has read.',
    );
  }

  #isFull(): boolean {
    return this.#rowCount >= this.#rowLimit || this.#rowWriter.byteLength > MAX_BYTES;
  }

  #finishResponse(lastForInput: boolean): ResponseBatch {
    const length = this.#rowCount;
    const now = performance.now();
    if (length >= this.#rowLimit && now - this.#responseStartedAt < LINGER_MS)
      this.#rowLimit = Math.min(4 * this.#rowLimit, MAX_ROW_LIMIT);
    this.#responseStartedAt = now;
    this.#rowCount = 0;
    this.#context.observer.rowsOut += length;
    const indexColumns = this.#indexWriter ? [this.#indexWriter.finish()] : [];
    return {
      length,
      lastForInput,
      columns: [...indexColumns, ...this.#context.runConversion(() => this.#rowWriter.finish())],
    };
  }
}

function getBatchColumns(fields: readonly FieldSpec[], batch: unknown): ArrayLike<unknown>[] {
  const columns = fields.map(({ name, type }) => {
    const column = (batch as Record<string, unknown> | null)?.[name];
    if (column === undefined) throw new TypeError(`It yielded a batch without the column ${name}.`);
    return getColumnValues(type, column);
  });
  if (columns.every(({ length }) => length === columns[0]!.length)) return columns;
  const lengths = fields.map(({ name }, i) => `${name} has ${columns[i]!.length}`);
  throw new RangeError(`It yielded columns of unequal length: ${lengths.join(', ')}.`);
}
