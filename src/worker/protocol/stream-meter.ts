// Measures a base-protocol stream for `ExecutionMetrics`, which Spark shows in its UI.
import type { MessageInitShape } from '@bufbuild/protobuf';
import { readRowCount } from '../../arrow/index.ts';
import type { ExecutionMetricsSchema } from '../../generated/spark/udf_worker_pb.ts';
import type { Traffic } from '../../telemetry/index.ts';
import type { DataChannel } from './request-reader.ts';

/** The time that a thread has spent on input batches: the totals, and the maxima for one batch. */
export class WorkTimes {
  wallMs = 0;
  cpuMs = 0;
  maxWallMs = 0;
  maxCpuMs = 0;

  add({ batchTimes }: Traffic): void {
    for (const { wallMs, cpuMs } of batchTimes) {
      this.wallMs += wallMs;
      this.cpuMs += cpuMs;
      this.maxWallMs = Math.max(this.maxWallMs, wallMs);
      this.maxCpuMs = Math.max(this.maxCpuMs, cpuMs);
    }
  }
}

class BatchCounter {
  byteCount = 0;
  batchCount = 0;
  /** NaN once a batch could not be parsed. */
  rowCount = 0;

  add(batch: Uint8Array): void {
    this.byteCount += batch.length;
    this.batchCount++;
    try {
      this.rowCount += readRowCount(batch);
    } catch {
      this.rowCount = NaN;
    }
  }
}

/** Create it just before InitResponse is sent. It expects one output row for each input row. */
export class StreamMeter implements DataChannel {
  readonly #channel: DataChannel;
  readonly #workTimes: WorkTimes;
  readonly #processingStartTime = performance.now();
  readonly #initMs: number;
  readonly #input = new BatchCounter();
  readonly #output = new BatchCounter();
  #receiveMs = 0;
  #sendMs = 0;
  #processingEndTime: number | undefined;
  #hasInputEnded = false;
  /** Set while every input row has its output row and more input may arrive. */
  #idleStartTime: number | undefined = this.#processingStartTime;

  /** The caller keeps updating `workTimes` while the stream runs. */
  constructor(channel: DataChannel, initStartTime: number, workTimes: WorkTimes) {
    this.#channel = channel;
    this.#initMs = this.#processingStartTime - initStartTime;
    this.#workTimes = workTimes;
  }

  sendBatch(batch: Uint8Array): Promise<void> {
    this.#input.add(batch);
    this.#updateIdleTime();
    return this.#channel.sendBatch(batch);
  }

  finishSending(): void {
    this.#hasInputEnded = true;
    this.#updateIdleTime();
    this.#channel.finishSending();
  }

  async *receiveBatches(): AsyncGenerator<Uint8Array> {
    try {
      for await (const batch of this.#channel.receiveBatches()) {
        this.#output.add(batch);
        const sendStartTime = performance.now();
        yield batch;
        this.#sendMs += performance.now() - sendStartTime;
        this.#updateIdleTime();
      }
    } finally {
      this.#updateIdleTime();
      this.#processingEndTime = performance.now();
    }
  }

  getMetrics(hasFinished: boolean): MessageInitShape<typeof ExecutionMetricsSchema> {
    const now = performance.now();
    const processingEndTime = this.#processingEndTime ?? now;
    const { wallMs, cpuMs, maxWallMs, maxCpuMs } = this.#workTimes;
    return {
      bytesIn: toCount(this.#input.byteCount),
      bytesOut: toCount(this.#output.byteCount),
      rowsIn: toCount(this.#input.rowCount),
      rowsOut: toCount(this.#output.rowCount),
      batchesIn: toCount(this.#input.batchCount),
      batchesOut: toCount(this.#output.batchCount),
      initWallNanos: toNanos(this.#initMs),
      processingWallNanos: toNanos(processingEndTime - this.#processingStartTime),
      receiveWallNanos: toNanos(this.#receiveMs),
      sendWallNanos: toNanos(this.#sendMs),
      workWallNanos: toNanos(wallMs),
      workCpuNanos: toNanos(cpuMs),
      finishWallNanos: hasFinished ? toNanos(now - processingEndTime) : undefined,
      maxWorkWallNanos: toNanos(maxWallMs),
      maxWorkCpuNanos: toNanos(maxCpuMs),
    };
  }

  #updateIdleTime(): void {
    const now = performance.now();
    this.#receiveMs += now - (this.#idleStartTime ?? now);
    const isIdle = !this.#hasInputEnded && this.#input.rowCount === this.#output.rowCount;
    this.#idleStartTime = isIdle ? now : undefined;
  }
}

function toCount(count: number): bigint | undefined {
  return Number.isSafeInteger(count) && count >= 0 ? BigInt(count) : undefined;
}

function toNanos(durationMs: number): bigint {
  return BigInt(Math.round(durationMs * 1e6));
}
