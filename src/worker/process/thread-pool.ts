import { ProfileMode } from '../../generated/tsudf/report_pb.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import { settlesWithin } from '../timeout.ts';
import type { NameBindings } from './module-tracker.ts';
import { DEFAULT_STACK_MB, ThreadHandle } from './thread-handle.ts';

const DISPOSE_TIMEOUT_MS = 5000;
/** A thread that has not exited this long after its termination is blocked in a native call. */
const EXIT_TIMEOUT_MS = 10_000;
/** Modules are never unloaded, so a thread is shut down when it has this many unused blobs. */
const MAX_STALE_BLOBS = 64;
const MAX_STALE_BYTES = 64 * 2 ** 20;
const IDLE_THREADS_PER_CORE = 4;
/** A profile adds frames to each call, which must not make a recursion overflow. */
const PROFILE_STACK_MB = 8 * DEFAULT_STACK_MB;

export interface ThreadPoolOptions {
  coreCount: number;
  idleTimeoutMs: number;
  /** Called if a thread cannot be terminated. Only the exit of the process will free it. */
  onThreadStuck(): void;
  onThreadExit(thread: ThreadHandle): void;
}

/**
 * Gives each stream a thread, and starts a new thread if no idle one fits. A stream never waits for
 * a thread: one Spark task can have streams that feed each other, so waiting could deadlock.
 */
export class ThreadPool {
  /** Every thread that has not exited. */
  readonly threads: Set<ThreadHandle> = new Set();
  readonly #options: ThreadPoolOptions;
  /** Each idle thread with the timer that shuts it down, the longest idle first. */
  readonly #idleTimers = new Map<ThreadHandle, NodeJS.Timeout>();
  readonly #pendingShutdowns = new Set<Promise<void>>();

  constructor(firstThread: ThreadHandle, options: ThreadPoolOptions) {
    this.#options = options;
    this.#markIdle(this.#addThread(firstThread));
  }

  get idleCount(): number {
    return this.#idleTimers.size;
  }

  /** Returns a thread that has run only `request.threadKey`, preferably one that has its blobs. */
  acquire(request: StreamRequest): ThreadHandle {
    const idleThreads = [...this.#idleTimers.keys()];
    const candidates = idleThreads.filter(({ key }) => key === request.threadKey);
    const fitsUnusedThread = getStackMb(request) === DEFAULT_STACK_MB;
    const thread =
      candidates.findLast(({ blobSizes }) =>
        request.blobs.keys().every((hash) => blobSizes.has(hash)),
      ) ??
      candidates.at(-1) ??
      idleThreads.find(({ key }) => key === undefined && fitsUnusedThread);
    if (!thread) return this.acquireNew(request);
    this.#removeFromIdle(thread);
    thread.key = request.threadKey;
    return thread;
  }

  acquireNew(request: StreamRequest): ThreadHandle {
    const [longestIdle] = this.#idleTimers.keys();
    const maxIdleCount = IDLE_THREADS_PER_CORE * this.#options.coreCount;
    if (this.idleCount >= maxIdleCount) this.#shutDown(longestIdle!);
    const thread = this.#addThread(new ThreadHandle(getStackMb(request)));
    thread.key = request.threadKey;
    return thread;
  }

  /** Takes `thread` back after it has run `request`. */
  release(thread: ThreadHandle, request: StreamRequest): void {
    if (!thread.isReusable || exceedsStaleBlobLimit(thread, request)) return this.#shutDown(thread);
    this.#markIdle(thread);
    void this.#disposeReplacedModules(thread);
  }

  /**
   * Marks the modules that `bindings` replaces in each thread of its session. Resolves when the idle
   * threads have disposed of those modules' setups. A busy thread does so when it is released.
   */
  async replaceModules(bindings: NameBindings): Promise<void> {
    for (const thread of this.threads) thread.modules.markReplacedModules(bindings);
    const idleThreads = [...this.#idleTimers.keys()];
    await Promise.all(idleThreads.map((thread) => this.#disposeReplacedModules(thread)));
  }

  async shutDownIdleThreads(disposeTimeoutMs: number = DISPOSE_TIMEOUT_MS): Promise<void> {
    for (const thread of this.#idleTimers.keys()) this.#shutDown(thread, disposeTimeoutMs);
    await settlesWithin(Promise.all(this.#pendingShutdowns), disposeTimeoutMs + 200);
  }

  async #disposeReplacedModules(thread: ThreadHandle): Promise<void> {
    if (await thread.disposeReplacedModules(DISPOSE_TIMEOUT_MS)) return;
    if (this.#idleTimers.has(thread)) this.#shutDown(thread);
  }

  #addThread(thread: ThreadHandle): ThreadHandle {
    this.threads.add(thread);
    void thread.exited.then(() => {
      this.threads.delete(thread);
      this.#options.onThreadExit(thread);
    });
    thread.onUnusable = () => this.#idleTimers.has(thread) && this.#shutDown(thread);
    return thread;
  }

  #markIdle(thread: ThreadHandle): void {
    const timer = setTimeout(() => this.#shutDown(thread), this.#options.idleTimeoutMs);
    this.#idleTimers.set(thread, timer);
  }

  #removeFromIdle(thread: ThreadHandle): void {
    clearTimeout(this.#idleTimers.get(thread));
    this.#idleTimers.delete(thread);
  }

  #shutDown(thread: ThreadHandle, disposeTimeoutMs = DISPOSE_TIMEOUT_MS): void {
    this.#removeFromIdle(thread);
    const shutdown = thread.shutDown(disposeTimeoutMs).then(async () => {
      if (!(await settlesWithin(thread.exited, EXIT_TIMEOUT_MS))) this.#options.onThreadStuck();
      this.#pendingShutdowns.delete(shutdown);
    });
    this.#pendingShutdowns.add(shutdown);
  }
}

function getStackMb({ profile }: StreamRequest): number {
  return profile === ProfileMode.OFF ? DEFAULT_STACK_MB : PROFILE_STACK_MB;
}

function exceedsStaleBlobLimit(thread: ThreadHandle, { blobs }: StreamRequest): boolean {
  const staleBlobs = [...thread.blobSizes].filter(([hash]) => !blobs.has(hash));
  const staleBytes = staleBlobs.reduce((sum, [, size]) => sum + size, 0);
  return staleBlobs.length > MAX_STALE_BLOBS || staleBytes > MAX_STALE_BYTES;
}
