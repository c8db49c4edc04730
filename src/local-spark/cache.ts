import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';

/**
 * Returns the directory `name` in the user's cache, creating it if needed. Its mode is 700 because
 * some cached files contain tokens.
 */
export function ensureCacheDirectory(name: string): string {
  const root = process.env.TSUDF_CACHE_DIR || envPaths('tsudf', { suffix: '' }).cache;
  const directory = resolve(join(root, name));
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  return directory;
}

/** Returns a hash of `parts` for use as a file name. */
export function computeCacheKey(...parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}
