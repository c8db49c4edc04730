// Moves one stream's batches between a server process and a thread. Both ends use this class.
//
// A MessagePort has no back-pressure, and gRPC and Node's streams count messages, not bytes. So the
// sender counts the bytes that it has posted, and the receiver returns credit as it dequeues them.
import {
  isMarkedAsUntransferable,
  type MessagePort,
  receiveMessageOnPort,
} from 'node:worker_threads';
import { AsyncQueue } from '../../common/index.ts';

/** The sender waits while this many bytes are outstanding. One batch may exceed it. */
const WINDOW_BYTES = 16 * 2 ** 20;
/** Added to each batch's size, which also bounds the number of tiny batches. */
const BATCH_OVERHEAD_BYTES = 4096;
/** Logging cannot wait for credit, so reports are dropped while this many bytes of them are queued. */
const MAX_QUEUED_REPORT_BYTES = 64 * 2 ** 20;
/** Bounds `dispatchPending`, since the other end may still be posting. */
const MAX_PENDING_MESSAGES = 100_000;

/** A two-way channel for Arrow RecordBatch messages. */
export interface BatchTransport {
  /** Takes ownership of `batch`'s buffer. Await the result before sending the next batch. */
  sendBatch(batch: Uint8Array): Promise<void>;
  /** Call it once. */
  receiveBatches(): AsyncIterable<Uint8Array>;
}

type BatchMessage = { type: 'batch'; bytes: Uint8Array };
type FlowMessage = { type: 'credit'; byteCount: number } | { type: 'finish' };

export class StreamPort<Incoming extends { type: string }, Outgoing> implements BatchTransport {
  /** The number of received batches that `receiveBatches` has not yielded yet. */
  queuedBatchCount = 0;
  isClosed = false;
  readonly #port: MessagePort;
  readonly #onMessage: (message: Incoming | BatchMessage) => void;
  readonly #queue = new AsyncQueue<{ bytes: Uint8Array; isReport: boolean }>();
  #queuedReportBytes = 0;
  #outstandingBytes = 0;
  #wakeSender: (() => void) | undefined;
  #isCancelled = false;

  /** `onMessage` is also notified of each batch, which is already queued by then. */
  constructor(port: MessagePort, onMessage: (message: Incoming | BatchMessage) => void) {
    this.#onMessage = onMessage;
    this.#port = port.on('message', (message) => this.#dispatch(message));
  }

  post(message: Outgoing): void {
    this.#port.postMessage(message);
  }

  async sendBatch(batch: Uint8Array): Promise<void> {
    while (this.#outstandingBytes >= WINDOW_BYTES && !this.isClosed && !this.#isCancelled) {
      await new Promise<void>((resolve) => (this.#wakeSender = resolve));
    }
    if (this.isClosed || this.#isCancelled) return;
    this.#outstandingBytes += batch.length + BATCH_OVERHEAD_BYTES;
    // A small Buffer is a view of Node's shared pool, and posting it would clone the whole pool.
    const bytes = isMarkedAsUntransferable(batch.buffer) ? new Uint8Array(batch) : batch;
    this.#port.postMessage({ type: 'batch', bytes }, [bytes.buffer as ArrayBuffer]);
  }

  /** Ends the other end's `receiveBatches` after the batches that have been sent. */
  finishSending(): void {
    this.#port.postMessage({ type: 'finish' });
  }

  async *receiveBatches(): AsyncGenerator<Uint8Array> {
    let creditBytes = 0;
    for await (const { bytes, isReport } of this.#queue) {
      if (isReport) {
        this.#queuedReportBytes -= bytes.length;
        yield bytes;
        continue;
      }
      this.queuedBatchCount--;
      creditBytes += bytes.length + BATCH_OVERHEAD_BYTES;
      if (creditBytes >= WINDOW_BYTES / 4) {
        this.#port.postMessage({ type: 'credit', byteCount: creditBytes });
        creditBytes = 0;
      }
      if (!this.#isCancelled) yield alignBatch(bytes);
    }
  }

  /** Queues a batch of telemetry behind the batches that have been received. */
  enqueueReport(bytes: Uint8Array): void {
    if (this.#queuedReportBytes > MAX_QUEUED_REPORT_BYTES) return;
    this.#queuedReportBytes += bytes.length;
    this.#queue.push({ bytes, isReport: true });
  }

  /** Discards batches in both directions from now on. Reports and other messages still pass. */
  cancel(): void {
    this.#isCancelled = true;
    this.#wakeSender?.();
  }

  /** Ends `receiveBatches` after the queued batches. If `reason` is given, the loop then throws it. */
  endReceiving(reason?: unknown): void {
    if (reason) this.#queue.fail(reason);
    else this.#queue.end();
  }

  /** Synchronously handles the messages that the other end posted before it hung or exited. */
  dispatchPending(): void {
    for (let count = 0; count < MAX_PENDING_MESSAGES && !this.isClosed; count++) {
      const entry = receiveMessageOnPort(this.#port);
      if (!entry) return;
      this.#dispatch(entry.message);
    }
  }

  /** The queued batches can still be received. */
  close(): void {
    this.isClosed = true;
    this.#port.close();
    this.#wakeSender?.();
  }

  #dispatch(message: BatchMessage | FlowMessage): void {
    if (this.isClosed) return;
    if (message.type === 'finish') return this.endReceiving();
    if (message.type === 'credit') {
      this.#outstandingBytes -= message.byteCount;
      return this.#wakeSender?.();
    }
    if (message.type === 'batch' && !this.#isCancelled) {
      this.queuedBatchCount++;
      this.#queue.push({ bytes: message.bytes, isReport: false });
    }
    this.#onMessage(message);
  }
}

/** Typed arrays need aligned bytes, so this moves `batch` over the gRPC envelope that precedes it. */
function alignBatch(batch: Uint8Array): Uint8Array {
  const { buffer, byteOffset, length } = batch;
  if (byteOffset % 8 === 0) return batch;
  return new Uint8Array(buffer).copyWithin(0, byteOffset, byteOffset + length).subarray(0, length);
}
