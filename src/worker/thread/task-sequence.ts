// A stream can run several tasks, one after another: see BatchMetadata.task_end in stream.proto.
import { encodeMetadataBatch, readBatchMetadata } from '../../arrow/index.ts';
import { createProtocolError } from '../../common/index.ts';
import type { BatchTransport } from '../ipc/stream-port.ts';

/** Presents the batches of the stream's current task as a transport of their own. */
export class TaskSequence implements BatchTransport {
  readonly #inner: BatchTransport;
  readonly #batches: AsyncIterator<Uint8Array>;
  #taskInput = this.#readTaskInput();
  #hasTaskEnd = false;

  constructor(inner: BatchTransport) {
    this.#inner = inner;
    this.#batches = inner.receiveBatches()[Symbol.asyncIterator]();
  }

  sendBatch(batch: Uint8Array): Promise<void> {
    return this.#inner.sendBatch(batch);
  }

  receiveBatches(): AsyncIterable<Uint8Array> {
    const input = this.#taskInput;
    // Without `return`, a consumer that stops early leaves the rest for `startNextTask`.
    return { [Symbol.asyncIterator]: () => ({ next: () => input.next() }) };
  }

  /**
   * Call it after the current task's last response and report. Returns the context of the next
   * task, or `undefined` if the stream ends instead.
   */
  async startNextTask(): Promise<Record<string, string> | undefined> {
    while (!(await this.#taskInput.next()).done);
    if (!this.#hasTaskEnd) return undefined;
    this.#hasTaskEnd = false;
    await this.#inner.sendBatch(encodeMetadataBatch({ taskEnd: true }));
    const { done, value } = await this.#batches.next();
    if (done) return undefined;
    const taskStart = readBatchMetadata(value)?.taskStart;
    if (!taskStart) throw createProtocolError('The batch after task_end has no task_start.');
    this.#taskInput = this.#readTaskInput();
    return taskStart.taskContext;
  }

  async *#readTaskInput(): AsyncGenerator<Uint8Array> {
    for (let next; !(next = await this.#batches.next()).done;) {
      this.#hasTaskEnd = readBatchMetadata(next.value)?.taskEnd ?? false;
      if (this.#hasTaskEnd) return;
      yield next.value;
    }
  }
}
