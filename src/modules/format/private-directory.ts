import { lstatSync, mkdirSync } from 'node:fs';

/**
 * Creates the directory at `path` again if a cleaner such as systemd-tmpfiles has removed it. Its
 * name is no longer unpredictable, so this throws if another user has taken the name meanwhile.
 */
export function restorePrivateDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const stats = lstatSync(path);
  if (stats.isDirectory() && stats.uid === (process.geteuid?.() ?? stats.uid)) return;
  throw new Error(
    `${path} was removed, and is now a link or another user's directory. Restart the worker.`,
  );
}
