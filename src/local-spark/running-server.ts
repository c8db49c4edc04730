// The registry through which `tsudf sql` and `connect` find the server that `tsudf spark` runs. It
// is keyed by working directory, because from another directory a relative path in SQL would
// silently read a different file.
import { readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureCacheDirectory, computeCacheKey } from './cache.ts';

export interface RunningServerInfo {
  url: string;
  version: string;
  pid: number;
}

function getServerInfoPath(): string {
  return join(ensureCacheDirectory('servers'), `${computeCacheKey(realpathSync('.'))}.v1.json`);
}

/** Registers a server for commands in the current directory, until the result is disposed. */
export function registerRunningServer({ url, version, pid }: RunningServerInfo): Disposable {
  const path = getServerInfoPath();
  writeFileSync(`${path}.${pid}`, JSON.stringify({ url, version, pid }), { mode: 0o600 });
  renameSync(`${path}.${pid}`, path);
  return { [Symbol.dispose]: () => rmSync(path, { force: true }) };
}

export function findRunningServer(): RunningServerInfo | undefined {
  try {
    const server: RunningServerInfo = JSON.parse(readFileSync(getServerInfoPath(), 'utf8'));
    process.kill(server.pid, 0);
    return server;
  } catch {
    // No server is registered, or its process has exited.
    return undefined;
  }
}
