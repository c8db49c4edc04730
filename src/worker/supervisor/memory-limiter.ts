import { setTimeout as sleep } from 'node:timers/promises';
import { formatBytes } from '../config/units.ts';
import { log } from '../log.ts';
import type { ProcessHandle } from './process-handle.ts';

/** The time until freed memory shows in the usage reports. */
const COOLDOWN_MS = 250;
/** A process without threads normally uses far less than this. */
const MAX_EMPTY_PROCESS_BYTES = 256 * 2 ** 20;

/**
 * Keeps the sum of all processes within one memory budget. It first shuts down idle threads, then
 * replaces a process that leaks, and last fails the largest stream.
 */
export class MemoryLimiter {
  readonly #budgetBytes: number;
  readonly #processes: ReadonlySet<ProcessHandle>;
  readonly #replaceProcess: (handle: ProcessHandle) => void;
  #isReclaiming = false;

  constructor(
    budgetBytes: number,
    processes: ReadonlySet<ProcessHandle>,
    replaceProcess: (handle: ProcessHandle) => void,
  ) {
    this.#budgetBytes = budgetBytes;
    this.#processes = processes;
    this.#replaceProcess = replaceProcess;
  }

  enforceBudget(): void {
    const usedBytes = this.#processes
      .values()
      .reduce((sum, { usage }) => sum + usage.memoryBytes, 0);
    if (this.#isReclaiming || usedBytes <= this.#budgetBytes) return;
    this.#isReclaiming = true;
    void this.#reclaimMemory(usedBytes - this.#budgetBytes)
      // The call is rejected if its process dies, which also frees the memory.
      .catch(() => {})
      .then(() => sleep(COOLDOWN_MS))
      .then(() => (this.#isReclaiming = false));
  }

  async #reclaimMemory(excessBytes: number): Promise<unknown> {
    const handles = [...this.#processes];
    const withIdleThreads = handles.filter(({ usage }) => usage.idleThreadCount > 0);
    if (withIdleThreads.length > 0) {
      return Promise.all(withIdleThreads.map(({ rpc }) => rpc.shutDownIdleThreads()));
    }
    const leaking = handles.find(
      ({ usage }) => usage.streamCount === 0 && usage.memoryBytes > MAX_EMPTY_PROCESS_BYTES,
    );
    if (leaking) {
      const { pid, usage } = leaking;
      log.warn(`Process ${pid} uses ${formatBytes(usage.memoryBytes)} although it has no threads.`);
      return this.#replaceProcess(leaking);
    }
    handles.sort((a, b) => b.usage.largestStreamBytes - a.usage.largestStreamBytes);
    return handles[0]?.rpc.reclaimMemory(excessBytes);
  }
}
