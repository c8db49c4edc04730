import type { TypeSpec } from '../../sdk/types/index.ts';
import { type Column, NO_BYTES, releaseBuffer, viewAs } from '../../arrow/index.ts';
import { ValueError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { OffsetsWriter } from '../writer.ts';

/** Keeps 32-bit offsets from overflowing. */
const MAX_COLUMN_BYTES = 2 ** 30;

/** Each value has its own buffer, which a function may keep, modify or transfer. */
export function createBinaryReader(_: TypeSpec, { offsets, data }: Column): Reader<Uint8Array> {
  // `data` may be a Buffer, whose slice() does not copy.
  const bytes = viewAs(Uint8Array, data);
  return (row) => bytes.slice(offsets[row], offsets[row + 1]);
}

/** A writer whose rows are ranges of one growing buffer. */
export abstract class BytesWriter extends OffsetsWriter {
  protected bytes: Buffer = Buffer.alloc(0);
  #previousCapacity = 0;

  get byteLength(): number {
    return this.offsets[this.length]! + 4 * this.length;
  }

  /** Ensures capacity for `count` bytes at `start`, and preserves the bytes before `start`. */
  protected reserve(start: number, count: number): void {
    if (start + count <= this.bytes.length) return;
    if (start + count > MAX_COLUMN_BYTES) {
      const reason = `its column needs ${start + count} bytes, over the limit of ${MAX_COLUMN_BYTES}.`;
      throw new ValueError('A value is too large', reason);
    }
    const capacity = Math.max(start + count, 2 * this.bytes.length, this.#previousCapacity);
    const bytes = Buffer.allocUnsafeSlow(Math.min(capacity, MAX_COLUMN_BYTES));
    this.bytes.copy(bytes, 0, 0, start);
    releaseBuffer(this.bytes);
    this.bytes = bytes;
  }

  protected override transferBuffers(column: Column): void {
    const size = this.offsets[this.length]!;
    column.data = size ? new Uint8Array(this.bytes.buffer, 0, size) : NO_BYTES;
    this.#previousCapacity = Math.ceil(size * 1.25);
    this.bytes = Buffer.alloc(0);
    super.transferBuffers(column);
  }
}

export class BinaryWriter extends BytesWriter {
  write(value: unknown): void {
    if (!(value instanceof Uint8Array)) return this.writeNullOrThrow(value, 'a Uint8Array');
    const start = this.offsets[this.length]!;
    this.reserve(start, value.length);
    this.bytes.set(value, start);
    this.addRow(start + value.length);
  }
}
