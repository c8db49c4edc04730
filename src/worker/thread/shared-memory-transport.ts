// Passes large batches through two files instead of gRPC: see SharedMemoryFiles in stream.proto.
import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { encodeMetadataBatch, readBatchMetadata, releaseBuffer } from '../../arrow/index.ts';
import { createProtocolError } from '../../common/index.ts';
import type { SharedMemoryFiles, SharedMemoryRegion } from '../../generated/tsudf/stream_pb.ts';
import type { BatchTransport } from '../ipc/stream-port.ts';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';

/** For a smaller batch, two system calls and a reference message cost more than they save. */
const MIN_SHARED_BATCH_BYTES = 16 * 1024;
const HEADER_BYTES = 8;

/** Wraps another transport, which carries the small batches and the references to the large ones. */
export class SharedMemoryTransport implements BatchTransport, Disposable {
  readonly #inner: BatchTransport;
  readonly #requestFd: number;
  readonly #responseFd: number;
  readonly #capacity: number;
  /** The regions of the response file that the client has not read yet, oldest first. */
  readonly #usedRegions: { offset: number; end: number }[] = [];
  /** A buffer for a file's header: the number of the other side's regions that its writer has read. */
  readonly #header = new Uint32Array(1);
  #freedRegionCount = 0;
  #readRegionCount = 0;
  #isClosed = false;

  /** Returns `undefined` if the files cannot be opened. The stream then uses `inner` alone. */
  static open(files: SharedMemoryFiles, inner: BatchTransport): SharedMemoryTransport | undefined {
    using cleanUp = new DisposableStack();
    try {
      const requestFd = cleanUp.adopt(openFile(files.requestPath, constants.O_RDONLY), closeSync);
      const responseFd = cleanUp.adopt(openFile(files.responsePath, constants.O_WRONLY), closeSync);
      if (!fstatSync(requestFd).isFile() || !fstatSync(responseFd).isFile()) return undefined;
      cleanUp.move();
      return new SharedMemoryTransport(inner, requestFd, responseFd, Number(files.capacity));
    } catch {
      return undefined;
    }
  }

  private constructor(
    inner: BatchTransport,
    requestFd: number,
    responseFd: number,
    capacity: number,
  ) {
    this.#inner = inner;
    this.#requestFd = requestFd;
    this.#responseFd = responseFd;
    this.#capacity = capacity;
  }

  async *receiveBatches(): AsyncGenerator<Uint8Array> {
    for await (const batch of this.#inner.receiveBatches()) {
      // A read-ahead may outlive the stream, and by then another file may have the descriptor.
      if (this.#isClosed) return;
      const region = readBatchMetadata(batch)?.region;
      yield region ? this.#readRegion(region) : batch;
    }
  }

  sendBatch(batch: Uint8Array): Promise<void> {
    const { length } = batch;
    const offset = length < MIN_SHARED_BATCH_BYTES ? undefined : this.#findFreeOffset(length);
    if (offset === undefined || !this.#tryWrite(batch, offset)) return this.#inner.sendBatch(batch);
    this.#usedRegions.push({ offset, end: offset + length });
    releaseBuffer(batch);
    const region = { offset: BigInt(offset), length: BigInt(length) };
    return this.#inner.sendBatch(encodeMetadataBatch({ region }));
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    closeSync(this.#requestFd);
    closeSync(this.#responseFd);
  }

  #readRegion({ offset, length }: SharedMemoryRegion): Uint8Array {
    if (length <= MAX_MESSAGE_BYTES && offset + length <= this.#capacity) {
      // Each batch gets a new buffer, since a function may retain a view of it.
      const batch = Buffer.allocUnsafeSlow(Number(length));
      if (readSync(this.#requestFd, batch, { position: offset }) === batch.length) {
        this.#header[0] = ++this.#readRegionCount;
        this.#tryWrite(new Uint8Array(this.#header.buffer), 0);
        return batch;
      }
    }
    throw createProtocolError(
      `The shared-memory request file has no region of ${length} bytes at offset ${offset}.`,
    );
  }

  #freeConsumedRegions(): void {
    const hasHeader = readSync(this.#requestFd, this.#header, { position: 0 }) > 0;
    const newCount = (hasHeader ? this.#header[0]! : 0) - this.#freedRegionCount;
    if (newCount > 0) this.#freedRegionCount += this.#usedRegions.splice(0, newCount).length;
  }

  /** Returns the lowest offset with `length` free bytes, so that few pages are ever touched. */
  #findFreeOffset(length: number): number | undefined {
    this.#freeConsumedRegions();
    let offset = HEADER_BYTES;
    for (const region of this.#usedRegions.toSorted((a, b) => a.offset - b.offset)) {
      if (offset + length <= region.offset) break;
      offset = region.end;
    }
    return offset + length <= this.#capacity ? offset : undefined;
  }

  /** Returns false on failure. A container's /dev/shm is small, and a full one is not an error. */
  #tryWrite(bytes: Uint8Array, offset: number): boolean {
    try {
      return writeSync(this.#responseFd, bytes, 0, bytes.length, offset) === bytes.length;
    } catch {
      return false;
    }
  }
}

/** A symbolic link could lead out of the permitted directory, and opening a pipe would block. */
function openFile(path: string, mode: number): number {
  return openSync(path, mode | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}
