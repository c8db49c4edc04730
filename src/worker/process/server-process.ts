import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';
import { debugSettings, ignore } from '../../common/index.ts';
import type { ProcessConfig, ServedBundle, TlsFiles } from '../config/settings.ts';
import { formatBytes } from '../config/units.ts';
import type { ProcessApi, RpcChannel, SupervisorApi } from '../ipc/supervisor-rpc.ts';
import { configureLog, log } from '../log.ts';
import { subscribeToMetrics } from '../metrics/events.ts';
import { settlesWithin } from '../timeout.ts';
import { GrpcServer } from './grpc-server.ts';
import { createHealthMethods } from './health-service.ts';
import { MemoryMonitor } from './memory-monitor.ts';
import type { NameBindings } from './module-tracker.ts';
import { StreamDispatcher } from './stream-dispatcher.ts';
import type { ThreadHandle } from './thread-handle.ts';
import { ThreadPool } from './thread-pool.ts';
import { WorkerService } from './worker-service.ts';

const INTERRUPT_TIMEOUT_MS = 2000;
const FLUSH_TIMEOUT_MS = 30_000;
/** The time for disposing of setups while another stream is exceeding the memory budget. */
const URGENT_DISPOSE_TIMEOUT_MS = 300;

/**
 * One of the worker's processes: a gRPC server and the threads that run its streams. It ignores
 * the failure of a notification to the supervisor, because it exits when the supervisor does.
 */
export class ServerProcess implements ProcessApi {
  readonly #supervisor: RpcChannel<SupervisorApi>;
  readonly #pool: ThreadPool;
  readonly #dispatcher: StreamDispatcher;
  readonly #memoryMonitor: MemoryMonitor;
  readonly #service: WorkerService;
  readonly #server: GrpcServer;
  readonly #draining = new AbortController();
  #serverClosed: Promise<void> | undefined;
  #isExiting = false;

  constructor(
    config: ProcessConfig,
    supervisor: RpcChannel<SupervisorApi>,
    firstThread: ThreadHandle,
  ) {
    configureLog(config);
    this.#supervisor = supervisor;
    this.#pool = new ThreadPool(firstThread, {
      ...config,
      // A thread that a debugger has paused exits when it is resumed.
      onThreadStuck: () =>
        debugSettings || this.requestReplacement('A thread is blocked in native code.'),
      onThreadExit: (thread) => this.#memoryMonitor.recordThreadExit(thread),
    });
    this.#dispatcher = new StreamDispatcher(config, this.#pool, (bindings) =>
      supervisor.broadcastBindings.asEvent(bindings).catch(ignore),
    );
    this.#service = new WorkerService(
      (init, signal) => this.#dispatcher.openStream(init, signal),
      supervisor,
    );
    setMaxListeners(0, this.#draining.signal);
    const methods = [...this.#service.getMethods(), ...createHealthMethods(this.#draining.signal)];
    this.#server = new GrpcServer(methods, config, () => supervisor.readTokenDigest());
    subscribeToMetrics((events) => supervisor.recordMetrics.asEvent(events).catch(ignore));
    this.#memoryMonitor = new MemoryMonitor({
      pool: this.#pool,
      streams: this.#dispatcher.streams,
      budgetBytes: config.memoryBudgetBytes,
      reportUsage: (usage) => supervisor.reportUsage.asEvent(usage).catch(ignore),
      onExcessUnreleased: (byteCount) =>
        this.requestReplacement(`Exited threads have left ${formatBytes(byteCount)} unreleased.`),
    });
  }

  acceptConnection(socket: Socket): void {
    socket.once('close', () => this.#supervisor.reportConnectionClosed.asEvent().catch(ignore));
    if (this.#serverClosed) socket.destroy();
    else this.#server.connections.accept(socket.setNoDelay());
  }

  async drain(cancel: boolean): Promise<boolean> {
    this.#dispatcher.isDraining = true;
    this.#draining.abort();
    this.#serverClosed ??= this.#server.close();
    const { streamCount } = this.#service;
    if (!cancel) return streamCount === 0;
    if (streamCount > 0) log.warn(`Interrupting ${streamCount} running stream(s).`);
    this.#service.interruptStreams();
    return settlesWithin(this.#service.waitUntilIdle(), INTERRUPT_TIMEOUT_MS);
  }

  exit(): void {
    if (this.#isExiting) return;
    this.#isExiting = true;
    void this.#cleanUp().finally(killProcess);
  }

  /** Has the supervisor start another process, and exits once the running streams have ended. */
  requestReplacement(reason: string): void {
    if (this.#isExiting) return;
    log.info(`${reason} This process exits after its running streams.`);
    this.#supervisor.requestReplacement.asEvent().catch(ignore);
    this.exit();
  }

  setTls(tls: TlsFiles | undefined): void {
    this.#server.connections.setTls(tls);
  }

  replaceModules(bindings: NameBindings): Promise<void> {
    return this.#pool.replaceModules(bindings);
  }

  shutDownIdleThreads(): Promise<void> {
    return this.#pool.shutDownIdleThreads(URGENT_DISPOSE_TIMEOUT_MS);
  }

  reclaimMemory(excessBytes: number): Promise<void> {
    return this.#memoryMonitor.reclaimMemory(excessBytes);
  }

  async buildServedModules(paths: string[]): Promise<ServedBundle[]> {
    return (await import('./served-modules.ts')).buildServedModules(paths, this.#dispatcher);
  }

  async #cleanUp(): Promise<void> {
    await this.drain(false);
    await this.#service.waitUntilIdle();
    await Promise.all(this.#dispatcher.streams.values().map((stream) => stream.ended));
    // A slow client may still be reading its last responses.
    const flushed = settlesWithin(this.#serverClosed!, FLUSH_TIMEOUT_MS);
    await Promise.all([this.#pool.shutDownIdleThreads(), flushed]);
  }
}

/** `process.exit()` would wait for a thread that is blocked in a native call. */
export function killProcess(): void {
  process.kill(process.pid, 'SIGKILL');
}
