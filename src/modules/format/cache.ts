// The directory of chunks and unpacked archives. Threads and processes share it, so an entry appears
// by a rename. Any entry may disappear, since old ones are evicted and cleaners remove files.
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { restorePrivateDirectory } from './private-directory.ts';

const MAX_CACHE_BYTES = 4 * 2 ** 30;
/** The least that an entry counts for, which bounds the number of entries. */
const MIN_ENTRY_BYTES = 256 * 2 ** 10;
const MAX_AGE_MS = 7 * 24 * 3600_000;
/** A more recently used entry is not evicted. This exceeds the default stall timeout. */
const MIN_AGE_MS = 15 * 60_000;
const TRIM_INTERVAL_MS = 60_000;
const TRIM_MARKER = 'trimmed';

let cacheDirectory: string | undefined;

/** A worker sets TSUDF_CACHE_DIR to its own temporary directory. */
export function getCacheDirectory(): string {
  if (cacheDirectory) return cacheDirectory;
  const root = process.env.TSUDF_CACHE_DIR || envPaths('tsudf', { suffix: '' }).cache;
  restorePrivateDirectory(join(root, 'bundles'));
  // Node identifies a module by its real path.
  return (cacheDirectory = fs.realpathSync(join(root, 'bundles')));
}

export function getCachePath(name: string): string {
  return join(getCacheDirectory(), name);
}

/** The name of a directory includes its size, so that eviction does not have to measure it. */
export function formatDirectoryName(key: string, byteCount: number): string {
  return `${key}_${byteCount}`;
}

/** Marks the entry as recently used. Returns false if it does not exist. */
export function touchEntry(name: string): boolean {
  try {
    fs.utimesSync(getCachePath(name), new Date(), new Date());
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw error;
  }
}

export function removeEntry(name: string): void {
  fs.rmSync(getCachePath(name), { force: true });
}

export function readCacheFile(name: string): Buffer | undefined {
  return touchEntry(name) ? fs.readFileSync(getCachePath(name)) : undefined;
}

export function writeCacheFile(name: string, content: Uint8Array | string): void {
  using temporary = reserveTemporaryPath();
  fs.writeFileSync(temporary.path, content);
  fs.renameSync(temporary.path, getCachePath(name));
}

/** Returns an unused path in the cache. Disposal removes whatever is still at that path. */
export function reserveTemporaryPath(): { path: string } & Disposable {
  restorePrivateDirectory(getCacheDirectory());
  trimIfDue();
  const path = getCachePath(`${randomUUID()}.tmp`);
  return { path, [Symbol.dispose]: () => fs.rmSync(path, { recursive: true, force: true }) };
}

function trimIfDue(): void {
  const marker = fs.statSync(getCachePath(TRIM_MARKER), { throwIfNoEntry: false });
  if (marker && Date.now() - marker.mtimeMs < TRIM_INTERVAL_MS) return;
  fs.writeFileSync(getCachePath(TRIM_MARKER), String(Date.now()));
  trimCache(getCacheDirectory());
}

/** Removes old entries, abandoned temporary ones, and the least recently used above the limit. */
export function trimCache(directory: string): void {
  const entries = fs.readdirSync(directory).flatMap((name) => {
    const stats = fs.lstatSync(join(directory, name), { throwIfNoEntry: false });
    if (!stats) return [];
    const size = Math.max(Number(/_(\d+)$/.exec(name)?.[1] ?? stats.size), MIN_ENTRY_BYTES);
    return { name, size, ageMs: Date.now() - stats.mtimeMs };
  });
  let totalSize = 0;
  for (const { name, size, ageMs } of entries.sort((a, b) => a.ageMs - b.ageMs)) {
    totalSize += size;
    const isSurplus = totalSize > MAX_CACHE_BYTES || ageMs > MAX_AGE_MS || name.endsWith('.tmp');
    if (isSurplus && ageMs > MIN_AGE_MS)
      fs.rmSync(join(directory, name), { recursive: true, force: true });
  }
}
