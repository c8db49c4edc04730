// Runs the worker that a debugger attaches to. The command starts it as a sidecar of its local Spark,
// so that the debugger can attach, and an error is reported, while Spark is still starting.
import { once } from 'node:events';
import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import {
  DEBUG_VARIABLE,
  DEBUGGER_READY_LINE,
  type DebugSettings,
  raceWithAbort,
} from '../common/index.ts';
import { type Settings, spawnProcessGroup } from '../local-spark/index.ts';
import { escapeControlCharacters } from './output/escape.ts';
import { clearStatus } from './output/status-line.ts';

export interface DebugWorker extends AsyncDisposable {
  /** The settings with which a Spark uses this worker. */
  sparkSettings: Settings;
  /** Resolves when a debugger has attached, and rejects if the worker exits first. */
  waitForDebugger(signal: AbortSignal): Promise<void>;
}

/** `modules` are the paths of the command's modules, near which the worker finds their sources. */
export async function startDebugWorker(port: number, modules: string[]): Promise<DebugWorker> {
  const moduleDirectories = await Array.fromAsync(modules, (path) =>
    realpath(path).then(dirname, () => dirname(path)),
  );
  const settings: DebugSettings = {
    port,
    sourceDirectories: [...moduleDirectories, process.cwd()],
  };
  const temporaryDirectory = await mkdtemp(join(tmpdir(), 'tsudf-debug-'));
  const address = `unix:${join(temporaryDirectory, 'socket')}`;
  // One process has the inspector's port. This code runs from the package's dist/ directory.
  const flags = [
    '--listen',
    address,
    '--processes',
    '1',
    '--drain-timeout',
    '1ms',
    '--log-level',
    'error',
  ];
  const cliPath = fileURLToPath(new URL('cli.js', import.meta.url));
  const child = spawnProcessGroup([process.execPath, cliPath, 'serve', ...flags], {
    temporaryDirectory,
    output: 'pipe',
    env: { ...process.env, TMPDIR: temporaryDirectory, [DEBUG_VARIABLE]: JSON.stringify(settings) },
  });
  const exited = once(child, 'exit');
  const attached = Promise.withResolvers<boolean>();
  void exited.then(() => attached.resolve(false));
  child.stdout!.resume();
  const logLines = createInterface({ input: child.stderr! });
  logLines.on('line', (line) => {
    if (line === DEBUGGER_READY_LINE) return attached.resolve(true);
    clearStatus();
    console.error(escapeControlCharacters(line));
  });
  return {
    // With one task at a time, one call at a time reaches a breakpoint.
    sparkSettings: { 'spark.master': 'local[1]', 'spark.tsudf.worker.address': address },
    async waitForDebugger(signal) {
      if (await raceWithAbort(attached.promise, signal)) return;
      throw new Error('The worker exited before a debugger attached.');
    },
    async [Symbol.asyncDispose]() {
      // The worker may start a replacement process while it stops, which would ask for a debugger.
      logLines.removeAllListeners('line');
      child.stdin!.destroy();
      await exited;
    },
  };
}
