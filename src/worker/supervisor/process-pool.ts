import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessConfig, ServedBundle, WorkerSettings } from '../config/settings.ts';
import { log } from '../log.ts';
import type { MetricEvent } from '../metrics/events.ts';
import type { WorkerMetrics } from '../metrics/metrics.ts';
import { settlesWithin } from '../timeout.ts';
import { MemoryLimiter } from './memory-limiter.ts';
import { ProcessHandle } from './process-handle.ts';

/** Keeps a process that fails at startup from being restarted in a busy loop. */
const RESTART_DELAY_MS = 1000;
/** The time for interrupted streams to end and for setups to be disposed of. */
const EXIT_TIMEOUT_MS = 6000;

export interface ProcessPoolOptions {
  settings: WorkerSettings;
  env: NodeJS.ProcessEnv;
  /** Called when a client requests a shutdown. Returns true if every stream has ended. */
  shutDown(cancel: boolean): Promise<boolean>;
}

/** Keeps the server processes running, and distributes connections among them. */
export class ProcessPool {
  /** Every process that has not exited. */
  readonly #processes = new Set<ProcessHandle>();
  /** The processes that receive new connections. */
  readonly #accepting = new Set<ProcessHandle>();
  readonly #metrics = Promise.withResolvers<WorkerMetrics>();
  readonly #options: ProcessPoolOptions;
  readonly #memoryLimiter: MemoryLimiter;
  #config: ProcessConfig;
  #isStopping = false;

  constructor(options: ProcessPoolOptions) {
    this.#options = options;
    this.#config = { ...options.settings.processConfig, servedModules: [] };
    const { memoryBudgetBytes } = this.#config;
    this.#memoryLimiter = new MemoryLimiter(memoryBudgetBytes, this.#processes, (handle) => {
      this.#replaceProcess(handle);
      void handle.exit();
    });
  }

  get metrics(): Promise<WorkerMetrics> {
    return this.#metrics.promise;
  }

  get isReady(): boolean {
    return !this.#isStopping && this.#accepting.values().some((handle) => handle.isReady);
  }

  /**
   * Builds the served modules once, so that every process serves the same code. That loads esbuild
   * and the modules, so it happens in a temporary server process, whose exit frees their memory.
   */
  async buildServedModules(): Promise<ServedBundle[]> {
    const { modulePaths } = this.#options.settings;
    if (modulePaths.length === 0) return [];
    const handle = this.#createHandle();
    try {
      await handle.ready;
      return await handle.rpc.buildServedModules(modulePaths);
    } catch (cause) {
      if (!handle.rpc.$closed) throw cause;
      const message = `The process that loads the served modules ended (${await handle.exited}).`;
      throw new Error(message, { cause });
    } finally {
      handle.kill();
    }
  }

  start(servedModules: ServedBundle[]): void {
    this.#config = { ...this.#config, servedModules };
    for (let count = 0; count < this.#options.settings.processCount; count++) this.#startProcess();
    // The Prometheus library loads while the processes start, so that it does not delay them.
    this.#metrics.resolve(
      import('../metrics/metrics.ts').then(
        ({ WorkerMetrics }) => new WorkerMetrics(this.#config, this.#processes),
      ),
    );
  }

  /** Throws if one of the initial processes exits before it is ready. */
  async waitUntilStarted(): Promise<void> {
    for (const handle of Array.from(this.#accepting)) {
      if (await handle.ready) continue;
      throw new Error(`A worker process failed to start (${await handle.exited}).`);
    }
  }

  /** Chooses the process with the fewest connections, so that a replacement regains its share. */
  sendConnection(socket: Socket): void {
    const [handle] = [...this.#accepting].sort((a, b) => a.connectionCount - b.connectionCount);
    if (handle) void handle.sendConnection(socket);
    else socket.destroy();
  }

  /** Rejects new streams, and returns true if none is running. `cancel` first ends the running ones. */
  async drain(cancel: boolean): Promise<boolean> {
    this.#isStopping = true;
    const results = await Promise.all(
      this.#processes.values().map((handle) => handle.drain(cancel)),
    );
    return results.every(Boolean);
  }

  /** Ends every process. Streams may run for `timeoutMs`, or until `forceRequested` resolves. */
  async stop(timeoutMs: number, forceRequested: Promise<void>): Promise<void> {
    this.#isStopping = true;
    const exited = Promise.all(this.#processes.values().map((handle) => handle.exit()));
    await settlesWithin(Promise.race([exited, forceRequested]), timeoutMs);
    void this.drain(true);
    if (await settlesWithin(exited, EXIT_TIMEOUT_MS)) return;
    for (const handle of this.#processes) handle.kill();
  }

  #createHandle(): ProcessHandle {
    const { settings, env, shutDown } = this.#options;
    const handle: ProcessHandle = new ProcessHandle({
      config: this.#config,
      env,
      credentials: settings.credentials,
      onUsage: () => this.#memoryLimiter.enforceBudget(),
      poolMethods: {
        requestReplacement: () => this.#replaceProcess(handle),
        broadcastBindings: (bindings) => {
          for (const other of this.#processes) {
            if (other === handle || !other.isReady) continue;
            other.rpc.replaceModules.asEvent(bindings).catch(() => {});
          }
        },
        recordMetrics: (events) => this.#recordMetrics(events),
        getHeartbeatMetrics: async () => (await this.metrics).toHeartbeat(),
        shutDown,
      },
    });
    return handle;
  }

  #startProcess(): void {
    if (this.#isStopping) return;
    const handle = this.#createHandle();
    this.#processes.add(handle);
    this.#accepting.add(handle);
    void handle.exited.then((cause) => this.#onExit(handle, cause));
  }

  #startReplacement(): void {
    void this.#recordMetrics([{ type: 'processReplaced' }]);
    this.#startProcess();
  }

  #replaceProcess(handle: ProcessHandle): void {
    if (this.#accepting.delete(handle)) this.#startReplacement();
  }

  async #onExit(handle: ProcessHandle, cause: string): Promise<void> {
    this.#processes.delete(handle);
    if (this.#isStopping || !this.#accepting.delete(handle)) return;
    log.error(`Process ${handle.pid} ended (${cause}), and is being replaced.`);
    if (!handle.isReady) await sleep(RESTART_DELAY_MS);
    this.#startReplacement();
  }

  async #recordMetrics(events: MetricEvent[]): Promise<void> {
    const metrics = await this.metrics;
    for (const event of events) metrics.recordEvent(event);
  }
}
