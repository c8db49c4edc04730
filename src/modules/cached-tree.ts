// A directory in the cache that is written once, and repaired if a cleaner removes files from it.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { getCachePath, reserveTemporaryPath, touchEntry } from './format/cache.ts';

/** A lock that its owner has not touched for this long belongs to a thread that was killed. */
const STALE_LOCK_MS = 5000;
const LOCK_POLL_MS = 10;
/** A check of all files takes about 4 µs for each, so this keeps it below 1% of a thread's time. */
const CHECK_INTERVAL_MS_PER_FILE = 1;

/** Writes the tree into `directory`, and calls `reportProgress` after each piece of a file. */
export type WriteTree = (directory: string, reportProgress: () => void) => void;

export class CachedTree {
  readonly name: string;
  readonly directory: string;
  readonly #paths: readonly string[];
  readonly #write: WriteTree;
  #checkTime = -Infinity;

  /** `paths` are the relative paths of the tree's files and links. */
  constructor(name: string, paths: readonly string[], write: WriteTree) {
    this.name = name;
    this.directory = getCachePath(name);
    this.#paths = paths;
    this.#write = write;
  }

  /** Writes whatever is missing. The files of a large tree are checked only at intervals. */
  ensureComplete(onProgress: () => void = () => {}): void {
    if (!touchEntry(this.name)) this.#create(onProgress);
    else if (performance.now() - this.#checkTime > this.#paths.length * CHECK_INTERVAL_MS_PER_FILE)
      this.#restoreMissingFiles();
    else return;
    this.#checkTime = performance.now();
  }

  #create(onProgress: () => void): void {
    using temporary = reserveTemporaryPath();
    using lock = acquireLock(`${this.name}.lock`);
    if (touchEntry(this.name)) return;
    this.#write(temporary.path, () => {
      lock.refresh();
      onProgress();
    });
    try {
      fs.renameSync(temporary.path, this.directory);
    } catch (error) {
      // Another thread has taken the lock for stale, and has finished first.
      if (!touchEntry(this.name)) throw error;
    }
  }

  #restoreMissingFiles(): void {
    const missingPaths = this.#paths.filter(
      (path) => !fs.lstatSync(`${this.directory}/${path}`, { throwIfNoEntry: false }),
    );
    if (missingPaths.length === 0) return;
    using temporary = reserveTemporaryPath();
    this.#write(temporary.path, () => {});
    for (const path of missingPaths) {
      fs.mkdirSync(dirname(join(this.directory, path)), { recursive: true });
      fs.renameSync(join(temporary.path, path), join(this.directory, path));
    }
  }
}

/** Blocks while another thread has the lock. It only avoids duplicate work, so it may be taken over. */
function acquireLock(name: string): { refresh(): void } & Disposable {
  const path = getCachePath(name);
  while (!createExclusively(path)) {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (stats && Math.abs(Date.now() - stats.mtimeMs) > STALE_LOCK_MS) break;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK_POLL_MS);
  }
  let refreshTime = -Infinity;
  return {
    refresh() {
      if (performance.now() - refreshTime < STALE_LOCK_MS / 10) return;
      refreshTime = performance.now();
      touchEntry(name);
    },
    [Symbol.dispose]: () => fs.rmSync(path, { force: true }),
  };
}

function createExclusively(path: string): boolean {
  try {
    fs.writeFileSync(path, '', { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}
