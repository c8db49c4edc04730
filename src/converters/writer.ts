// The base classes of the writers in values/.
import type { TypeSpec } from '../sdk/types/index.ts';
import { type ArrayView, type Column, createColumn, viewAs } from '../arrow/index.ts';
import { createWriteError, describeClass, NOT_NULLABLE, type ValueError } from './errors.ts';

/** Validates JavaScript values and appends them to a column. */
export abstract class Writer {
  readonly type: TypeSpec;
  length = 0;
  // A list instead of a bitmap, so that a non-NULL row costs nothing.
  #nullRows: number[] = [];

  constructor(type: TypeSpec) {
    this.type = type;
  }

  /** The approximate size of the column's buffers. */
  abstract get byteLength(): number;

  /** Copies the value, or throws a ValueError and leaves the column as it was. */
  abstract write(value: unknown): void;

  /** Appends the placeholder that a NULL row occupies in the column's buffers. */
  protected abstract writeNullSlot(): void;

  /** Moves the buffers to `column`, and starts new ones. */
  protected abstract transferBuffers(column: Column): void;

  /** Appends a NULL even if the type is not nullable, since a skipped call has a NULL result. */
  writeNull(): void {
    this.#nullRows.push(this.length);
    this.writeNullSlot();
  }

  /** If this throws, the values before the rejected one have been written. */
  writeAll(values: ArrayLike<unknown>, start = 0, end: number = values.length): void {
    for (let i = start; i < end; i++) this.write(values[i]);
  }

  /** Drops the rows from `length` on. */
  truncate(length: number): void {
    while ((this.#nullRows.at(-1) ?? -1) >= length) this.#nullRows.pop();
    this.length = Math.min(this.length, length);
  }

  /** Returns the rows written so far, and resets the writer. */
  finish(): Column {
    const column = createColumn(this.type, this.length);
    column.nullCount = this.#nullRows.length;
    if (column.nullCount > 0) {
      const validity = new Uint8Array(Math.ceil(this.length / 8)).fill(0xff);
      const rows = this.#nullRows;
      for (let i = 0; i < rows.length; i++) validity[rows[i]! >> 3]! &= ~(1 << (rows[i]! & 7));
      column.validity = validity;
    }
    this.transferBuffers(column);
    this.#nullRows = [];
    this.length = 0;
    return column;
  }

  /** Handles a value that is not of the `expected` class: writes an allowed NULL, or throws. */
  protected writeNullOrThrow(value: unknown, expected: string): void {
    if (value == null && this.type.nullable) return this.writeNull();
    if (value == null) throw this.createValueError(value, NOT_NULLABLE);
    const hint = value instanceof Promise ? ' Await the promise.' : '';
    throw this.createValueError(value, `expected ${expected}, not ${describeClass(value)}.${hint}`);
  }

  protected createValueError(value: unknown, reason: string): ValueError {
    return createWriteError(value, this.type, reason);
  }
}

type Elements = ArrayBufferView & { length: number };

/** A writer whose rows are `stride` elements each of one typed array. */
export abstract class FixedWidthWriter<T extends Elements> extends Writer {
  protected values: T;
  readonly #View: ArrayView<T>;
  readonly #rowBytes: number;
  #capacity = 0;
  #previousLength = 0;

  constructor(type: TypeSpec, View: ArrayView<T>, stride = 1) {
    super(type);
    this.#View = View;
    this.#rowBytes = View.BYTES_PER_ELEMENT * stride;
    this.values = new View(new ArrayBuffer(0), 0, 0);
  }

  get byteLength(): number {
    return this.length * this.#rowBytes;
  }

  /** Appends `count` rows and returns the first one's index. It may replace `values`. */
  protected addRows(count: number): number {
    const row = this.length;
    if (row + count > this.#capacity) this.#grow(row + count);
    this.length = row + count;
    return row;
  }

  protected writeNullSlot(): void {
    this.addRows(1);
  }

  protected transferBuffers(column: Column): void {
    column.data = new Uint8Array(this.values.buffer, 0, this.byteLength);
    this.values = new this.#View(new ArrayBuffer(0), 0, 0);
    this.#capacity = 0;
    this.#previousLength = this.length;
  }

  #grow(rowCount: number): void {
    this.#capacity = Math.max(rowCount, 2 * this.#capacity, this.#previousLength);
    const bytes = new Uint8Array(this.#capacity * this.#rowBytes);
    bytes.set(viewAs(Uint8Array, this.values));
    this.values = viewAs(this.#View, bytes);
  }
}

/** A writer whose rows are ranges of bytes or of elements. */
export abstract class OffsetsWriter extends Writer {
  protected offsets: Int32Array = new Int32Array(16);

  /** Appends a row that ends at the offset `end`. */
  protected addRow(end: number): void {
    this.reserveRows(1);
    this.offsets[++this.length] = end;
  }

  /** Ensures that `offsets` has capacity for `count` more rows. */
  protected reserveRows(count: number): void {
    if (this.length + count < this.offsets.length) return;
    const offsets = new Int32Array(2 * (this.length + count));
    offsets.set(this.offsets);
    this.offsets = offsets;
  }

  protected writeNullSlot(): void {
    this.addRow(this.offsets[this.length]!);
  }

  protected transferBuffers(column: Column): void {
    column.offsets = this.offsets.subarray(0, this.length + 1);
    this.offsets = new Int32Array(this.length + 1);
  }
}

/** A writer that stores each value in several child columns. */
export abstract class CompositeWriter<Children extends Writer[] = Writer[]> extends Writer {
  readonly children: Children;

  constructor(type: TypeSpec, children: Children) {
    super(type);
    this.children = children;
  }

  get byteLength(): number {
    let sum = 0;
    for (const child of this.children) sum += child.byteLength;
    return sum;
  }

  override truncate(length: number): void {
    super.truncate(length);
    for (const child of this.children) child.truncate(length);
  }

  protected writeNullSlot(): void {
    for (const child of this.children) child.writeNull();
    this.length++;
  }

  protected transferBuffers(column: Column): void {
    column.children = this.children.map((child) => child.finish());
  }
}
