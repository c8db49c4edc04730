// Measures one process for the memory budget. The supervisor's `MemoryLimiter` sums the processes
// and decides what to free.
import { formatBytes } from '../config/units.ts';
import type { ProcessUsage } from '../ipc/supervisor-rpc.ts';
import { settlesWithin } from '../timeout.ts';
import { evaluateInThread } from './inspector.ts';
import type { ThreadHandle } from './thread-handle.ts';
import type { ThreadPool } from './thread-pool.ts';
import type { ThreadStream } from './thread-stream.ts';

const BUSY_INTERVAL_MS = 100;
const IDLE_INTERVAL_MS = 1000;
const RECLAIM_TIMEOUT_MS = 5000;
/** The approximate resident memory of a process, apart from its threads' heaps and buffers. */
const BASELINE_BYTES = 128 * 2 ** 20;
const MAX_UNRELEASED_SHARE_OF_BUDGET = 0.1;

export interface MemoryMonitorOptions {
  pool: ThreadPool;
  streams: ReadonlySet<ThreadStream>;
  budgetBytes: number;
  reportUsage(usage: ProcessUsage): void;
  /** Called if too much memory is unreleased. Only the exit of the process returns it to the OS. */
  onExcessUnreleased(byteCount: number): void;
}

export class MemoryMonitor {
  readonly #options: MemoryMonitorOptions;
  /** Memory that exited threads freed and malloc retains. It is attributed to no running stream. */
  #unreleasedBytes = 0;

  constructor(options: MemoryMonitorOptions) {
    const { pool, streams, reportUsage } = (this.#options = options);
    let tickCount = 0;
    setInterval(() => {
      const includesIdle = tickCount++ % (IDLE_INTERVAL_MS / BUSY_INTERVAL_MS) === 0;
      if (!includesIdle && streams.size === 0) return;
      const threads = includesIdle ? pool.threads : streams.values().map(({ thread }) => thread);
      for (const thread of threads) void thread.measureMemory();
      reportUsage(this.#computeUsage());
    }, BUSY_INTERVAL_MS);
  }

  recordThreadExit({ peakBytes }: ThreadHandle): void {
    const { budgetBytes, reportUsage, onExcessUnreleased } = this.#options;
    // The thread may have grown since its last measurement.
    this.#unreleasedBytes += 2 * peakBytes;
    reportUsage(this.#computeUsage());
    const maxBytes = Math.max(BASELINE_BYTES, budgetBytes * MAX_UNRELEASED_SHARE_OF_BUDGET);
    if (this.#unreleasedBytes > maxBytes) onExcessUnreleased(this.#unreleasedBytes);
  }

  /** Collects the largest stream's garbage, and fails that stream unless this frees `excessBytes`. */
  async reclaimMemory(excessBytes: number): Promise<void> {
    const stream = this.#findLargestStream();
    if (!stream) return;
    const { thread } = stream;
    const previousBytes = thread.memoryBytes;
    // V8's heap limit is far above the budget, so V8 may not have collected yet. The second
    // collection waits until the array buffers of the first have been freed.
    await evaluateInThread(thread, 'gc(), gc()', RECLAIM_TIMEOUT_MS);
    await settlesWithin(thread.measureMemory(), BUSY_INTERVAL_MS);
    if (previousBytes - thread.memoryBytes >= excessBytes) return;
    stream.kill(
      `ran out of memory: with ${formatBytes(thread.memoryBytes)} it was the largest task when ` +
        `the worker exceeded its budget of ${formatBytes(this.#options.budgetBytes)} ` +
        '(spark.tsudf.worker.memory, or --memory)',
    );
    if (!thread.isReusable) await settlesWithin(thread.exited, RECLAIM_TIMEOUT_MS);
  }

  #computeUsage(): ProcessUsage {
    const { pool, streams } = this.#options;
    // V8 does not count native allocations, and the RSS does not count an untouched array.
    const v8Bytes = pool.threads.values().reduce((sum, thread) => sum + thread.memoryBytes, 0);
    const residentBytes = process.memoryUsage.rss();
    const unattributedBytes = Math.max(residentBytes - v8Bytes - BASELINE_BYTES, 0);
    this.#unreleasedBytes = Math.min(this.#unreleasedBytes, unattributedBytes);
    const nativeBytes = unattributedBytes - this.#unreleasedBytes;
    const largestStream = this.#findLargestStream();
    return {
      memoryBytes: Math.max(v8Bytes, residentBytes - this.#unreleasedBytes),
      idleThreadCount: pool.idleCount,
      streamCount: streams.size,
      largestStreamBytes: largestStream ? largestStream.thread.memoryBytes + nativeBytes : 0,
    };
  }

  #findLargestStream(): ThreadStream | undefined {
    return [...this.#options.streams].sort(
      (a, b) => b.thread.memoryBytes - a.thread.memoryBytes,
    )[0];
  }
}
