// For a short string, the call into Node's UTF-8 encoder costs more than the encoding. So many rows
// are encoded in one call, and their offsets are then found by counting characters.
import type { Column } from '../../arrow/index.ts';
import { BytesWriter } from './binary.ts';
import { skipUtf16Units } from '../../common/index.ts';

const WINDOW_BYTES = 8192;
/** From this length on, encoding a string separately costs less than counting its characters. */
const LONG_STRING_LENGTH = 256;
/** For fewer rows, the two flushes of `tryWriteAll` cost more than it saves. */
const MIN_JOINT_CHECK_ROWS = 64;
const MAX_UTF8_BYTES_PER_UNIT = 3;
const UNPAIRED_SURROGATE = 'it has an unpaired surrogate.';

export class StringWriter extends BytesWriter {
  // The text of the rows from `#flushedCount` on. Until it is encoded, their offsets are in UTF-16
  // units.
  #pending = '';
  #flushedCount = 0;

  write(value: unknown): void {
    if (typeof value !== 'string') return this.writeNullOrThrow(value, 'a string');
    if (!value.isWellFormed()) throw this.createValueError(value, UNPAIRED_SURROGATE);
    if (value.length >= LONG_STRING_LENGTH) return this.#writeLong(value);
    if (this.#pending.length > WINDOW_BYTES) this.#flush();
    this.#pending += value;
    this.addRow(this.offsets[this.length]! + value.length);
  }

  override writeAll(values: ArrayLike<unknown>, start = 0, end: number = values.length): void {
    // Writing the rows again, with a check of each, throws for the first invalid one.
    if (end - start < MIN_JOINT_CHECK_ROWS || !this.tryWriteAll(values, start, end))
      super.writeAll(values, start, end);
  }

  /**
   * Writes the rows with one check of well-formedness for each window, and a NULL for each
   * `skipMarker`. If a value is rejected, it writes none of them and returns false.
   */
  tryWriteAll(
    values: ArrayLike<unknown>,
    start: number,
    end: number,
    skipMarker?: symbol,
  ): boolean {
    this.#flush();
    const { length } = this;
    try {
      this.reserveRows(end - start);
      for (let i = start; (i = this.#appendShortStrings(values, i, end)) < end;) {
        const value = values[i];
        if (typeof value === 'string') {
          this.#flush({ checksText: true });
          if (value.length >= LONG_STRING_LENGTH) this.write(values[i++]);
        } else if (typeof value === 'symbol' && value === skipMarker) {
          for (; i < end && values[i] === value; i++) this.writeNull();
        } else this.write(values[i++]);
      }
      this.#flush({ checksText: true });
      return true;
    } catch {
      this.#pending = '';
      this.truncate(length);
      return false;
    }
  }

  override truncate(length: number): void {
    this.#flush();
    super.truncate(length);
    this.#flushedCount = this.length;
  }

  protected override transferBuffers(column: Column): void {
    this.#flush();
    super.transferBuffers(column);
    this.#flushedCount = 0;
  }

  /** Stops at any other value, or when the window is full. Returns the index at which it stopped. */
  #appendShortStrings(values: ArrayLike<unknown>, index: number, end: number): number {
    // A store to a field would pass through V8's write barrier for each row.
    const { offsets } = this;
    let pending = this.#pending;
    let row = this.length;
    for (let offset = offsets[row]!; index < end && pending.length <= WINDOW_BYTES; index++) {
      const value = values[index];
      if (typeof value !== 'string' || value.length >= LONG_STRING_LENGTH) break;
      pending += value;
      offsets[++row] = offset += value.length;
    }
    this.#pending = pending;
    this.length = row;
    return index;
  }

  #writeLong(value: string): void {
    this.#flush();
    const start = this.offsets[this.length]!;
    this.addRow(start + this.#encode(value, start));
    this.#flushedCount = this.length;
  }

  #flush({ checksText = false } = {}): void {
    const start = this.offsets[this.#flushedCount]!;
    const size = this.#pending ? this.#encode(this.#pending, start) : 0;
    if (size !== this.#pending.length) {
      if (checksText && !this.#isPendingWellFormed())
        throw this.createValueError(this.#pending, UNPAIRED_SURROGATE);
      this.#convertOffsetsToBytes(start, start + size);
    }
    this.#pending = '';
    this.#flushedCount = this.length;
  }

  /** A surrogate pair may be split between two rows, so no row may start with a low surrogate. */
  #isPendingWellFormed(): boolean {
    const { offsets } = this;
    const text = this.#pending;
    const start = offsets[this.#flushedCount]!;
    for (let row = this.#flushedCount; offsets[row]! - start < text.length; row++) {
      if ((text.charCodeAt(offsets[row]! - start) & 0xfc00) === 0xdc00) return false;
    }
    return text.isWellFormed();
  }

  #encode(text: string, start: number): number {
    // Buffer.write() silently truncates at the end of the buffer.
    const isHuge = text.length > 8 * WINDOW_BYTES;
    this.reserve(start, isHuge ? Buffer.byteLength(text) : text.length * MAX_UTF8_BYTES_PER_UNIT);
    return this.bytes.write(text, start);
  }

  /** Converts the pending rows' offsets from UTF-16 units to bytes. */
  #convertOffsetsToBytes(start: number, end: number): void {
    const { offsets } = this;
    const view = new DataView(this.bytes.buffer);
    for (let row = this.#flushedCount, unit = start; row < this.length; row++) {
      const units = offsets[row + 1]! - unit;
      unit += units;
      offsets[row + 1] = skipUtf16Units(view, offsets[row]!, units, end);
    }
  }
}
