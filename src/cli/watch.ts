import { once } from 'node:events';
import { unwatchFile, watchFile } from 'node:fs';
import { resolve, sep } from 'node:path';
import { printError } from './errors.ts';

const POLL_INTERVAL_MS = 100;

type RunCallback = (
  signal: AbortSignal,
  addWatchedFiles: (files: string[]) => void,
) => Promise<void>;

/**
 * Calls `run` now and after each file change, until `signal` aborts. A change aborts the current
 * run.
 */
export async function rerunOnChange(
  files: string[],
  signal: AbortSignal,
  run: RunCallback,
): Promise<void> {
  const watched = new Set<string>();
  let changeController = new AbortController();
  const watch = (paths: string[]): void => {
    const projectPaths = paths.filter((path) => !path.split(sep).includes('node_modules'));
    for (const path of new Set(projectPaths.map((file) => resolve(file))).difference(watched)) {
      watched.add(path);
      // Unlike `fs.watch`, polling works on mounted directories and for editors that save by
      // renaming.
      watchFile(
        path,
        { interval: POLL_INTERVAL_MS },
        (stats) => stats.isFile() && changeController.abort(),
      );
    }
  };
  watch(files);
  for (; !signal.aborted; changeController = new AbortController()) {
    const runSignal = AbortSignal.any([signal, changeController.signal]);
    await run(runSignal, watch).catch((error) => runSignal.aborted || printError(error));
    if (runSignal.aborted) continue;
    console.error('Waiting for a change. Press Ctrl-C to exit.');
    await once(runSignal, 'abort');
  }
  for (const path of watched) unwatchFile(path);
}
