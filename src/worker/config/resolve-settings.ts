import { availableParallelism, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { loadCredentials, type SecurityOptions } from '../security/credentials.ts';
import type { Address, WorkerSettings } from './settings.ts';
import { formatBytes } from './units.ts';

/** The parsed flags of `tsudf serve`. Sizes are in bytes, and timeouts in milliseconds. */
export interface ServeOptions extends SecurityOptions {
  listen?: Address;
  connection?: Address;
  id?: string;
  socketMode?: number;
  servedOnly?: boolean;
  memory?: number;
  cores?: number;
  processes?: number;
  maxStreams?: number;
  idleTimeout?: number;
  maxStallTimeout?: number;
  drainTimeout?: number;
  probes?: Address;
  metrics?: Address;
  logLevel: string;
  parentStdin?: boolean;
  sharedMemoryDir?: string;
  removeAtExit?: string[];
}

/** The gRPC server of one process saturates at about this many busy threads. */
const CORES_PER_PROCESS = 4;
/** The remainder covers the supervisor, and what a stream allocates until it is killed. */
const BUDGET_SHARE_OF_LIMIT = 0.75;
const MIN_PROCESS_BYTES = 192 * 2 ** 20;
/** The default budget of a worker that serves one task. */
const PER_TASK_BUDGET_BYTES = 2 ** 30;

export async function resolveSettings(
  modulePaths: string[],
  options: ServeOptions,
): Promise<WorkerSettings> {
  const address = options.connection ?? options.listen;
  if (!address) throw new Error('No address is set. Use --listen unix:PATH or --listen HOST:PORT.');
  if (options.servedOnly && modulePaths.length === 0) {
    throw new Error('--served-only requires at least one module as an argument.');
  }
  // Spark's built-in client starts a worker for each task, with --connection and no --cores.
  const isPerTask = options.connection !== undefined && options.cores === undefined;
  const coreCount = options.cores ?? (isPerTask ? 1 : availableParallelism());
  const maxDefaultBytes = isPerTask ? PER_TASK_BUDGET_BYTES * (options.processes ?? 1) : Infinity;
  const memoryBudgetBytes =
    options.memory ??
    Math.min(Math.floor(getMemoryLimitBytes() * BUDGET_SHARE_OF_LIMIT), maxDefaultBytes);
  const processCount = getProcessCount(options.processes, coreCount, memoryBudgetBytes);
  const credentials = await loadCredentials(address, options);
  return {
    address,
    socketMode: options.socketMode ?? 0o600,
    probesAddress: options.probes,
    metricsAddress: options.metrics,
    modulePaths,
    processCount,
    drainTimeoutMs: options.drainTimeout ?? 25_000,
    stopsWithStdin: options.parentStdin ?? false,
    credentials,
    processConfig: {
      workerId: options.id,
      logLevel: options.logLevel,
      memoryBudgetBytes,
      coreCount: Math.ceil(coreCount / processCount),
      maxStreams: options.maxStreams ?? 256,
      idleTimeoutMs: options.idleTimeout ?? 5 * 60_000,
      maxStallTimeoutMs: options.maxStallTimeout ?? Infinity,
      isTcp: 'host' in address,
      requiresToken: Boolean(options.tokenFile),
      tls: credentials.readTls(),
      acceptsUploads: !options.servedOnly,
      sharedMemoryDirectory: options.sharedMemoryDir && resolve(options.sharedMemoryDir),
    },
  };
}

/** Returns the container's memory limit, or the machine's memory if there is none. */
function getMemoryLimitBytes(): number {
  return Math.min(process.constrainedMemory() || Infinity, totalmem());
}

function getProcessCount(
  requestedCount: number | undefined,
  coreCount: number,
  budgetBytes: number,
): number {
  const minCount = requestedCount ?? 1;
  const maxCount = Math.floor(budgetBytes / MIN_PROCESS_BYTES);
  if (maxCount < minCount) {
    throw new Error(
      `A memory budget of ${formatBytes(budgetBytes)} is too small: the worker needs ` +
        `${formatBytes(minCount * MIN_PROCESS_BYTES)} (--memory, or spark.tsudf.worker.memory).`,
    );
  }
  return (
    requestedCount ?? Math.min(Math.ceil(coreCount / CORES_PER_PROCESS), Math.ceil(maxCount / 2))
  );
}
