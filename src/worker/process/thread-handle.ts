import { fileURLToPath } from 'node:url';
import type { Worker } from 'node:worker_threads';
import { Piscina } from 'piscina';
import type { StartStreamMessage, UncaughtErrorMessage } from '../ipc/thread-messages.ts';
import { log } from '../log.ts';
import { settlesWithin } from '../timeout.ts';
import { estimateLoadedSize } from './chunk-upload.ts';
import { ModuleTracker } from './module-tracker.ts';

/** Large enough that a batch's values are freed by minor collections, yet small beside the thread. */
const YOUNG_GENERATION_MB = 24;
/** Reaching V8's limit can abort the whole process, so it is set far above the memory budget. */
const OLD_GENERATION_MB = 64 * 1024;
/** Node's default for a thread. */
export const DEFAULT_STACK_MB = 4;

/**
 * One thread, as the server process sees it. Piscina starts the thread with its resource limits,
 * calls the exports of thread/main.ts, and terminates it. Each thread has its own piscina pool,
 * because a shared pool queues tasks and cannot direct a task to a particular thread.
 */
export class ThreadHandle {
  /** The `threadKey` of its streams, or `undefined` until it has run one. */
  key: string | undefined;
  /** The memory that each blob that the thread has received takes in it, by hash. */
  readonly blobSizes: Map<string, number> = new Map();
  readonly modules: ModuleTracker = new ModuleTracker();
  isReusable = true;
  /** Heap and external memory at the latest measurement. */
  memoryBytes = 0;
  peakBytes = 0;
  /** The maximum of `memoryBytes` during the latest stream. */
  streamPeakBytes = 0;
  readonly exited: Promise<void>;
  /** Called with the cause when the thread exits or crashes. */
  onExit: ((cause: string) => void) | undefined;
  /** Called when the thread exits, crashes, or has an uncaught error from an ended stream. */
  onUnusable: (() => void) | undefined;
  readonly #piscina: Piscina;
  readonly #worker: Worker;
  #pendingMeasurement: Promise<void> | undefined;

  constructor(stackMb: number = DEFAULT_STACK_MB) {
    this.#piscina = new Piscina({
      filename: fileURLToPath(new URL('./thread.js', import.meta.url)),
      name: 'runStream',
      minThreads: 1,
      maxThreads: 1,
      // The default blocks the thread between tasks, which freezes its timers and sockets.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits: {
        maxYoungGenerationSizeMb: YOUNG_GENERATION_MB,
        maxOldGenerationSizeMb: OLD_GENERATION_MB,
        stackSizeMb: stackMb,
      },
    });
    this.#worker = this.#piscina.threads[0]!;
    this.#piscina.on('error', () => {});
    this.#piscina.on('message', (message) => this.#onMessage(message));
    this.exited = new Promise((resolve) => this.#worker.once('exit', () => resolve()));
    // These must run before piscina's listeners, which would start a replacement thread.
    this.#worker.prependListener('error', (error) => this.#handleExit(String(error)));
    this.#worker.prependListener('exit', (code) => this.#handleExit(`exit code ${code}`));
  }

  get id(): number {
    return this.#worker.threadId;
  }

  /** Sends the request with the blobs that the thread lacks, and the modules to dispose of first. */
  startStream({ request, port, state }: StartStreamMessage): void {
    // A thread drops a bundle's bytes once it has loaded them, but a control method may read them.
    const needsAllBlobs = request.operation.case === 'control';
    const blobs = new Map(
      request.blobs.entries().filter(([hash]) => needsAllBlobs || !this.blobSizes.has(hash)),
    );
    for (const [hash, bytes] of blobs) this.blobSizes.set(hash, estimateLoadedSize(bytes));
    const replacedModules = this.modules.takeReplacedModules();
    const message = { request: { ...request, blobs, replacedModules }, port, state };
    this.streamPeakBytes = 0;
    // Piscina derives the type of `transferList` from the wrong overload of `postMessage`.
    this.#piscina
      .run(message, { transferList: [port] as never })
      .catch((error) => this.#handleExit(String(error)));
  }

  /** Updates `memoryBytes`. This works during an infinite loop, but waits for a native call. */
  measureMemory(): Promise<void> {
    return (this.#pendingMeasurement ??= this.#worker
      .getHeapStatistics()
      .then((heap) => {
        this.memoryBytes = heap.used_heap_size + heap.external_memory;
        this.peakBytes = Math.max(this.peakBytes, this.memoryBytes);
        this.streamPeakBytes = Math.max(this.streamPeakBytes, this.memoryBytes);
      })
      .catch(() => {})
      .finally(() => (this.#pendingMeasurement = undefined)));
  }

  /** Disposes of every setup, for at most `timeoutMs`, and then terminates the thread. */
  async shutDown(timeoutMs: number): Promise<void> {
    await this.#disposeSetups(undefined, timeoutMs);
    this.kill();
  }

  /** Disposes of the setups of replaced modules. Returns false if that takes over `timeoutMs`. */
  async disposeReplacedModules(timeoutMs: number): Promise<boolean> {
    const moduleHashes = this.modules.takeReplacedModules();
    return moduleHashes.length === 0 || this.#disposeSetups(moduleHashes, timeoutMs);
  }

  kill(): void {
    this.isReusable = false;
    void this.#piscina.destroy();
  }

  async #disposeSetups(moduleHashes: string[] | undefined, timeoutMs: number): Promise<boolean> {
    if (this.#piscina.threads.length === 0) return true;
    const disposed = this.#piscina
      .run(moduleHashes, { name: 'disposeSetups' })
      .then((errorMessages: string[]) => errorMessages.forEach((message) => log.warn(message)));
    return settlesWithin(disposed, timeoutMs);
  }

  /** User code can post anything on `parentPort`. */
  #onMessage(message: Partial<UncaughtErrorMessage> | null): void {
    if (typeof message?.uncaughtError !== 'string') return;
    log.warn(`After its task had ended: ${message.uncaughtError}`);
    this.isReusable = false;
    this.onUnusable?.();
  }

  #handleExit(cause: string): void {
    this.kill();
    this.onExit?.(cause);
    this.onUnusable?.();
  }
}
