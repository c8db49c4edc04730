import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureCacheDirectory } from './cache.ts';

const LOG_RETENTION_MS = 7 * 24 * 60 * 60 * 1000;

/** Returns a path for a new server's log, and deletes logs older than `LOG_RETENTION_MS`. */
export async function createLogPath(): Promise<string> {
  const directory = ensureCacheDirectory('logs');
  for (const name of await readdir(directory)) {
    const log = await stat(join(directory, name), { throwIfNoEntry: false });
    if (log && Date.now() - log.mtimeMs > LOG_RETENTION_MS)
      await rm(join(directory, name), { force: true });
  }
  const time = new Date().toISOString().replaceAll(':', '-').slice(0, 19);
  return join(directory, `spark-${time}-${crypto.randomUUID().slice(0, 8)}.log`);
}

/** Returns the message of the last exception in `log`, or else its last lines. */
export function findFailureReason(log: string): string {
  const lines = log.split('\n').filter((line) => /^\S/.test(line));
  const exception = /^(?:Exception in thread "\w+" |Caused by: )(?:[\w.$]+: )?(.+)/;
  const reason = lines.map((line) => exception.exec(line)?.[1]).findLast(Boolean);
  return reason ?? lines.slice(-3).join('\n');
}
