import { connect, type Session } from '../client/index.ts';
import {
  findRunningServer,
  getPrivateServerSettings,
  type LocalSpark,
  matchesVersion,
  type Settings,
  startLocalSpark,
} from '../local-spark/index.ts';
import { clearStatus, showStatus } from './output/status-line.ts';

/** The flags that choose a Spark. */
export interface SparkFlags {
  remote?: string;
  spark?: string;
  conf?: Record<string, string>;
  inspectBrk?: boolean;
  inspectPort?: number;
}

const DEFAULT_INSPECT_PORT = 9229;

export interface SparkConnection extends AsyncDisposable {
  openSession(): Promise<Session>;
}

/** Uses the first of: --remote, SPARK_REMOTE, the server that `tsudf spark` runs, a new server. A debugger finds the sources of `modules`. */
export async function connectOrStartSpark(
  flags: SparkFlags,
  signal: AbortSignal,
  modules: string[] = [],
): Promise<SparkConnection> {
  if (flags.inspectBrk) return startDebuggedSpark(flags, signal, modules);
  const address =
    flags.remote || process.env.SPARK_REMOTE || findRunningServerUrl(flags.spark) || 'local';
  const serverSettings = getPrivateServerSettings(address);
  if (!serverSettings) {
    return {
      openSession: () => connect(address, { settings: flags.conf }),
      [Symbol.asyncDispose]: async () => {},
    };
  }
  const server = await startSpark(flags.spark, { ...serverSettings, ...flags.conf }, signal);
  return {
    openSession: () => connect(server.url, { reconnectTimeoutMs: 2000 }),
    [Symbol.asyncDispose]: server.stop,
  };
}

async function startDebuggedSpark(
  flags: SparkFlags,
  signal: AbortSignal,
  modules: string[],
): Promise<SparkConnection> {
  const serverSettings = getPrivateServerSettings(
    flags.remote || process.env.SPARK_REMOTE || 'local',
  );
  if (!serverSettings) {
    throw new Error(
      '--inspect-brk starts its own local Spark. Remove --remote, and unset SPARK_REMOTE.',
    );
  }
  const { startDebugWorker } = await import('./debug-worker.ts');
  await using resources = new AsyncDisposableStack();
  const worker = resources.use(
    await startDebugWorker(flags.inspectPort ?? DEFAULT_INSPECT_PORT, modules),
  );
  const workerFailure = new AbortController();
  const attached = worker.waitForDebugger(signal);
  attached.catch((error) => workerFailure.abort(error));
  const startSignal = AbortSignal.any([signal, workerFailure.signal]);
  const settings = { ...worker.sparkSettings, ...serverSettings, ...flags.conf };
  const server = resources.use(await startSpark(flags.spark, settings, startSignal));
  await attached;
  const movedResources = resources.move();
  return {
    openSession: () => connect(server.url, { reconnectTimeoutMs: 2000 }),
    [Symbol.asyncDispose]: () => movedResources.disposeAsync(),
  };
}

function findRunningServerUrl(requestedVersion: string | undefined): string | undefined {
  const server = findRunningServer();
  return server && (!requestedVersion || matchesVersion(server.version, requestedVersion))
    ? server.url
    : undefined;
}

export function startSpark(
  version: string | undefined,
  settings: Settings | undefined,
  signal: AbortSignal,
): Promise<LocalSpark> {
  const onLaunch = (release: string): void => showStatus(`Starting Spark ${release}…`);
  return startLocalSpark({ version, settings, signal, onLaunch }).finally(clearStatus);
}
