// Builds dist/. It is flat, so any chunk finds a sibling entry point through import.meta.url.
import { existsSync } from 'node:fs';
import { glob, rm } from 'node:fs/promises';
import { build } from 'esbuild';
import { buildWorker, workerEntryPoints } from './build-worker.ts';

const entryPoints = {
  index: 'src/sdk/index.ts',
  connect: 'src/client/public.ts',
  'heartbeat-thread': 'src/client/rpc/heartbeat-thread.ts',
  testing: 'src/testing/index.ts',
  cli: 'src/cli/main.ts',
  ...workerEntryPoints,
};

// The jars and the declarations take longer to build, so scripts/build.ts updates them.
for await (const path of glob('dist/*', { exclude: ['dist/*.jar', 'dist/types'] })) {
  await rm(path, { recursive: true });
}
await build({
  entryPoints: Object.fromEntries(
    Object.entries(entryPoints).filter(([, path]) => existsSync(path)),
  ),
  outdir: 'dist',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
});
await buildWorker();
