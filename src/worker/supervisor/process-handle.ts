import { type ChildProcess, fork } from 'node:child_process';
import type { Socket } from 'node:net';
import { debugSettings } from '../../common/index.ts';
import type { CredentialSource, ProcessConfig, TlsFiles } from '../config/settings.ts';
import {
  CONNECTION_MESSAGE,
  createRpcChannel,
  type ProcessApi,
  type ProcessUsage,
  type RpcChannel,
  type SupervisorApi,
} from '../ipc/supervisor-rpc.ts';
import { log } from '../log.ts';

/** A process reports its usage at least once per second, and is killed if it stops for this long. */
const HEARTBEAT_TIMEOUT_SECONDS = 30;

export interface ProcessHandleOptions {
  config: ProcessConfig;
  env: NodeJS.ProcessEnv;
  credentials: CredentialSource;
  onUsage(): void;
  /** The methods that involve the other processes. */
  poolMethods: Pick<
    SupervisorApi,
    | 'requestReplacement'
    | 'broadcastBindings'
    | 'recordMetrics'
    | 'getHeartbeatMetrics'
    | 'shutDown'
  >;
}

/** Starts a server process, and represents it in the supervisor. */
export class ProcessHandle {
  readonly rpc: RpcChannel<ProcessApi>;
  /** Resolves to true when the process has started, or to false if it exits first. */
  readonly ready: Promise<boolean>;
  /** Resolves to the signal or the exit code, as text. */
  readonly exited: Promise<string>;
  isReady = false;
  connectionCount = 0;
  usage: ProcessUsage = {
    memoryBytes: 0,
    idleThreadCount: 0,
    streamCount: 0,
    largestStreamBytes: 0,
  };
  readonly #child: ChildProcess;
  readonly #credentials: CredentialSource;
  /** The TLS files that were last sent to the process. */
  #tls: TlsFiles | undefined;
  #tlsUpdate = Promise.resolve();
  #secondsSinceHeartbeat = 0;

  constructor({ config, env, credentials, onUsage, poolMethods }: ProcessHandleOptions) {
    this.#credentials = credentials;
    this.#tls = config.tls;
    this.#child = fork(new URL('./server-process.js', import.meta.url), {
      env,
      // The main thread's objects are short-lived, and frequent collections free their buffers.
      execArgv: ['--expose-gc', '--max-semi-space-size=2'],
      serialization: 'advanced',
      // The supervisor's stdout must have only the line "ready".
      stdio: ['ignore', 2, 2, 'ipc'],
    });
    const ready = Promise.withResolvers<boolean>();
    this.ready = ready.promise;
    this.rpc = createRpcChannel<ProcessApi>(this.#child, {
      ...poolMethods,
      getConfig: () => config,
      reportReady: () => ready.resolve((this.isReady = true)),
      reportConnectionClosed: () => void this.connectionCount--,
      readTokenDigest: () => credentials.readTokenDigest(),
      reportUsage: (usage) => {
        this.usage = usage;
        this.#secondsSinceHeartbeat = 0;
        onUsage();
      },
    } satisfies SupervisorApi);
    const timer = setInterval(() => {
      this.#checkHeartbeat();
      if (this.isReady) void this.#sendChangedTls();
    }, 1000);
    this.exited = new Promise<string>((resolve) => {
      this.#child.on('error', (error) => resolve(error.message));
      this.#child.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
    }).finally(() => {
      clearInterval(timer);
      ready.resolve(false);
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Waits if the process is still starting, and closes `socket` if the start fails. */
  async sendConnection(socket: Socket): Promise<void> {
    this.connectionCount++;
    if (!(await this.ready)) return void socket.destroy();
    await this.#sendChangedTls();
    this.#child.send(CONNECTION_MESSAGE, socket, (error) => error && socket.destroy());
  }

  /** Returns true if the process has no streams left. */
  async drain(cancel: boolean): Promise<boolean> {
    return !(await this.ready) || this.rpc.drain(cancel).catch(() => true);
  }

  async exit(): Promise<void> {
    if (await this.ready) await this.rpc.exit.asEvent().catch(() => {});
    await this.exited;
  }

  kill(): void {
    this.#child.kill('SIGKILL');
  }

  /** Resolves once the process has the latest TLS files, or has exited. */
  #sendChangedTls(): Promise<void> {
    const tls = this.#credentials.readTls();
    if (tls !== this.#tls) this.#tlsUpdate = this.rpc.setTls((this.#tls = tls)).catch(() => {});
    return this.#tlsUpdate;
  }

  #checkHeartbeat(): void {
    if (debugSettings || ++this.#secondsSinceHeartbeat !== HEARTBEAT_TIMEOUT_SECONDS) return;
    log.error(`Process ${this.pid} has not responded for ${HEARTBEAT_TIMEOUT_SECONDS} s.`);
    this.kill();
  }
}
