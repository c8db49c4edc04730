// The worker's esbuild is a WebAssembly process that takes 0.5 s to start and uses more memory than
// the rest of the worker. So the threads of a server process share one, which stops when idle.
import type { CompileOptions } from '../../bundler/index.ts';
import { TsudfError } from '../../common/index.ts';

const IDLE_TIMEOUT_MS = 15_000;

let activeCount = 0;
let idleTimer: NodeJS.Timeout | undefined;

/** Runs no code of `source`. It rejects only with a `TsudfError`. */
export async function transpileShared(
  source: Uint8Array,
  options: CompileOptions,
): Promise<string> {
  activeCount++;
  clearTimeout(idleTimer);
  try {
    const { transpile } = await import('../../bundler/index.ts');
    return await transpile(source, options);
  } catch (thrown) {
    const error = TsudfError.from(thrown);
    // esbuild's process may have died, and esbuild starts another only after `stop`.
    if (error.kind === 'worker') await stopEsbuild().catch(() => {});
    throw error;
  } finally {
    if (--activeCount === 0) idleTimer = setTimeout(stopEsbuild, IDLE_TIMEOUT_MS);
  }
}

async function stopEsbuild(): Promise<void> {
  await (await import('esbuild')).stop();
}
