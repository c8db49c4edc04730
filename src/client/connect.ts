import {
  findRunningServer,
  getPrivateServerSettings,
  type LocalSparkOptions,
  startLocalSpark,
} from '../local-spark/index.ts';
import type { Session, SessionOptions } from './session.ts';

export interface ConnectOptions extends SessionOptions {
  /** Options for a new local Spark. With them, the Spark of `tsudf spark` is not used. */
  local?: LocalSparkOptions;
}

/**
 * Opens a session at `address`. The default is SPARK_REMOTE, or else the Spark that `tsudf spark`
 * runs for the current directory. With none of these, or with an address such as `local` or
 * `local[4]`, it starts a local Spark that stops when the session closes.
 */
export async function connect(address?: string, options: ConnectOptions = {}): Promise<Session> {
  const requestedUrl = address || process.env.SPARK_REMOTE;
  const runningServer = requestedUrl || options.local ? undefined : findRunningServer();
  const url = requestedUrl || 'local';
  const serverSettings = getPrivateServerSettings(url);
  // gRPC is slow to load, and commands such as `tsudf build` import this package without connecting.
  const { openSession } = await import('./session.ts');
  if (runningServer) return openSession(runningServer.url, { ...options, tls: undefined });
  if (!serverSettings) return openSession(url, options);
  const settings = { ...serverSettings, ...options.local?.settings };
  const server = await startLocalSpark({ ...options.local, settings });
  try {
    return await openSession(server.url, { ...options, tls: undefined }, server);
  } catch (error) {
    await server.stop();
    throw error;
  }
}
