// Spark closes a session that has had no call for an hour, and abandons a query that has had no
// reader for five minutes. A thread prevents both, since the program's own event loop may be
// blocked for longer: by a synchronous loop over rows, or by a write to a pager.
import { Worker } from 'node:worker_threads';
import type { Address } from './address.ts';
import { methods, type TlsOptions, type Transport } from './transport.ts';

/** The connection parameters with which the thread makes calls for a session. */
export interface HeartbeatTarget {
  address: Address;
  tls: TlsOptions | undefined;
  identity: Transport['identity'];
}

/** Schedules a repeated call for a session or for one of its operations. */
export interface HeartbeatTask {
  target: HeartbeatTarget;
  intervalMs: number;
  operationId?: string;
}

/** A message to the thread. It replaces the task `taskId`, or cancels it if `task` is unset. */
export interface HeartbeatMessage {
  taskId: string;
  task?: HeartbeatTask;
}

const SESSION_TIMEOUT_KEY = 'spark.connect.session.manager.defaultSessionTimeout';
const OPERATION_TIMEOUT_KEY = 'spark.connect.execute.manager.detachedTimeout';
/** Half of Spark's default for an operation, and more than the two minutes that one call lasts. */
const MAX_INTERVAL_MS = 150_000;
const MIN_INTERVAL_MS = 50;
const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = {
  us: 0.001,
  ms: 1,
  s: 1000,
  m: 60_000,
  min: 60_000,
  h: 3_600_000,
  d: DAY_MS,
};

let thread: Worker | undefined;
/** Stops the heartbeats of a garbage-collected session, so that it expires on the server. */
const finalizationRegistry = new FinalizationRegistry<Set<string>>(cancelTasks);

/** Keeps one session and its unfinished operations alive, until it is stopped. */
export class Heartbeat {
  readonly #target: HeartbeatTarget;
  readonly #operationIntervalMs: number | undefined;
  readonly #taskIds = new Set<string>();

  static async start(transport: Transport, address: Address, tls?: TlsOptions): Promise<Heartbeat> {
    const keys = [SESSION_TIMEOUT_KEY, OPERATION_TIMEOUT_KEY];
    const operation = { opType: { case: 'getOption', value: { keys } } } as const;
    // A managed server may reject reads of its settings.
    const response = await transport.call(methods.config, { operation }).catch(() => undefined);
    const [sessionMs, operationMs] = keys.map((_, i) => getIntervalMs(response?.pairs[i]?.value));
    return new Heartbeat({ address, tls, identity: transport.identity }, sessionMs, operationMs);
  }

  private constructor(target: HeartbeatTarget, sessionMs?: number, operationMs?: number) {
    this.#target = target;
    this.#operationIntervalMs = operationMs;
    this.#schedule(crypto.randomUUID(), sessionMs);
    finalizationRegistry.register(this, this.#taskIds);
  }

  /** Restarts the interval of `operationId`. Call it each time the client attaches. */
  watchOperation(operationId: string): void {
    this.#schedule(operationId, this.#operationIntervalMs, operationId);
  }

  unwatchOperation(operationId: string): void {
    if (this.#taskIds.delete(operationId)) postMessage({ taskId: operationId });
  }

  stop(): void {
    cancelTasks(this.#taskIds);
  }

  #schedule(taskId: string, intervalMs: number | undefined, operationId?: string): void {
    if (intervalMs === undefined) return;
    this.#taskIds.add(taskId);
    postMessage({ taskId, task: { target: this.#target, intervalMs, operationId } });
  }
}

/** Returns the interval for a timeout in Spark's notation, or `undefined` if it needs no calls. */
function getIntervalMs(timeout = ''): number | undefined {
  const [, count, unit] = /^(-?\d+)([a-z]*)$/.exec(timeout.trim().toLowerCase()) ?? [];
  const timeoutMs = Number(count) * (UNIT_MS[unit || 'ms'] ?? Number.NaN);
  if (Number.isNaN(timeoutMs)) return MAX_INTERVAL_MS;
  if (timeoutMs < 0 || timeoutMs >= 365 * DAY_MS) return undefined;
  if (timeoutMs >= 2 * MAX_INTERVAL_MS) return MAX_INTERVAL_MS;
  return Math.max(timeoutMs / 4, MIN_INTERVAL_MS);
}

function cancelTasks(taskIds: Set<string>): void {
  for (const taskId of taskIds) postMessage({ taskId });
  taskIds.clear();
}

function postMessage(message: HeartbeatMessage): void {
  (thread ??= startThread()).postMessage(message);
}

function startThread(): Worker {
  const file = `heartbeat-thread.${import.meta.url.endsWith('.ts') ? 'ts' : 'js'}`;
  const worker = new Worker(new URL(file, import.meta.url), { execArgv: [] });
  worker.on('error', ({ message }: Error) =>
    process.emitWarning(`tsudf cannot keep idle sessions open: ${message}`),
  );
  worker.unref();
  return worker;
}
