// The worker's first process. It listens on the address and passes each connection to a server
// process. It runs no user code, so it survives any crash that user code causes.
import { mkdtempDisposableSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resolveSettings, type ServeOptions } from '../config/resolve-settings.ts';
import { formatAddress, type WorkerSettings } from '../config/settings.ts';
import { configureLog, log } from '../log.ts';
import { createFunctionEnvironment } from '../security/environment.ts';
import { MAX_TIMER_MS } from '../timeout.ts';
import { listen, type Listener } from './listener.ts';
import { ProcessPool } from './process-pool.ts';

/** Runs `tsudf serve` until a stop is requested and the server processes have exited. */
export async function runWorker(modulePaths: string[], options: ServeOptions): Promise<never> {
  await superviseProcesses(await resolveSettings(modulePaths, options));
  // The JVM that created these directories may have been killed.
  for (const path of options.removeAtExit ?? []) await rm(path, { recursive: true, force: true });
  // Stdin and the connections of probes would keep the process alive.
  process.exit();
}

async function superviseProcesses(settings: WorkerSettings): Promise<void> {
  configureLog(settings.processConfig);
  using tempDirectory = mkdtempDisposableSync(join(tmpdir(), 'tsudf-worker-'));
  const pool: ProcessPool = new ProcessPool({
    settings,
    env: createFunctionEnvironment(tempDirectory.path),
    shutDown: (cancel) => pool.drain(cancel).finally(() => stop.request('Manage', cancel)),
  });
  const servedModules = await pool.buildServedModules();
  const stop = watchForStopRequests(settings.stopsWithStdin);
  pool.start(servedModules);
  using httpListeners = new DisposableStack();
  let drainTimeoutMs = 0;
  try {
    httpListeners.use(await listenForProbes(settings, pool));
    httpListeners.use(await listenForMetrics(settings, pool));
    const reason = await acceptConnectionsUntil(stop.requested, settings, pool);
    log.info(`Stopping (${reason}).`);
    // After a ShutdownRequest, the protocol lets streams run to their end without a time limit.
    drainTimeoutMs = reason === 'Manage' ? MAX_TIMER_MS : settings.drainTimeoutMs;
  } finally {
    await pool.stop(drainTimeoutMs, stop.forceRequested);
  }
}

async function acceptConnectionsUntil(
  stopRequested: Promise<string>,
  { address, socketMode, processCount, processConfig, stopsWithStdin }: WorkerSettings,
  pool: ProcessPool,
): Promise<string> {
  const createSocketServer = (): Server =>
    createServer({ pauseOnConnect: true }, (socket) => {
      pool.sendConnection(socket.on('error', () => {}));
    });
  // If the socket of a launched worker is removed, the plugin starts another worker instead.
  using listener = await listen(address, createSocketServer, socketMode, !stopsWithStdin);
  const fields = { processes: processCount, memoryBytes: processConfig.memoryBudgetBytes };
  log.info({ address: formatAddress(listener.address), ...fields }, 'Listening.');
  // A connection waits for its process, so a client can connect while the processes start.
  process.stdout.on('error', () => {}).write('ready\n');
  return await Promise.race([stopRequested, pool.waitUntilStarted().then(() => stopRequested)]);
}

async function listenForProbes(
  { probesAddress }: WorkerSettings,
  pool: ProcessPool,
): Promise<Listener | undefined> {
  if (!probesAddress) return undefined;
  const { createProbeServer } = await import('./http-endpoints.ts');
  const listener = await listen(probesAddress, () => createProbeServer(() => pool.isReady));
  log.info({ probes: formatAddress(listener.address) }, 'Serving probes.');
  return listener;
}

async function listenForMetrics(
  { metricsAddress, socketMode }: WorkerSettings,
  pool: ProcessPool,
): Promise<Listener | undefined> {
  if (!metricsAddress) return undefined;
  const { createMetricsServer } = await import('./http-endpoints.ts');
  const metrics = await pool.metrics;
  const listener = await listen(metricsAddress, () => createMetricsServer(metrics), socketMode);
  log.info({ metrics: formatAddress(listener.address) }, 'Serving metrics.');
  return listener;
}

interface StopRequests {
  /** Resolves to the reason of the first request. */
  requested: Promise<string>;
  /** Resolves when running streams are to be interrupted instead of awaited. */
  forceRequested: Promise<void>;
  request(reason: string, force: boolean): void;
}

function watchForStopRequests(stopsWithStdin: boolean): StopRequests {
  const requested = Promise.withResolvers<string>();
  const forceRequested = Promise.withResolvers<void>();
  const request = (reason: string, force: boolean): void => {
    requested.resolve(reason);
    if (force) forceRequested.resolve();
  };
  let signalCount = 0;
  process.on('SIGTERM', () => request('SIGTERM', ++signalCount > 1));
  // Ctrl-C in a Spark shell also reaches a launched worker, but is meant to cancel only the query.
  process.on('SIGINT', () => stopsWithStdin || request('SIGINT', ++signalCount > 1));
  if (stopsWithStdin) {
    const onClosed = (): void => request('stdin closed', true);
    process.stdin.on('end', onClosed).on('error', onClosed).resume();
  }
  return { requested: requested.promise, forceRequested: forceRequested.promise, request };
}
