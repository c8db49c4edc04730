// Builds modules with the commands in dist/, whose dependencies and loader differ from the tests'.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readDescription } from '../../src/modules/index.ts';
import { createDirectoryWith, runOrThrow, runTsudf } from '../support/process.ts';
import { WORKER_MAIN } from '../worker/worker.ts';
import { createModuleSource } from './support.ts';

test("the worker's build command traces data files", async () => {
  using directory = createDirectoryWith({
    'main.ts': createModuleSource(`new URL('./x.txt', import.meta.url)`),
    'x.txt': '1',
  });
  const args = [WORKER_MAIN, 'build', 'main.ts', '-o', 'out.js'];
  await runOrThrow(process.execPath, args, { cwd: directory.path });
  const { contents } = readDescription(readFileSync(join(directory.path, 'out.js')));
  expect(contents.data).toBeDefined();
});

test.each([
  ['', 'main.js exports no functions'],
  [
    `const { t, udf } = require('tsudf'); exports.f = udf.scalar({ args: [], returns: t.int, run: () => 1 });`,
    'in 1 module',
  ],
])('a package.json above the cache does not apply to the module %j', async (source, expected) => {
  using project = createDirectoryWith({ 'main.js': source });
  using cache = createDirectoryWith({ 'package.json': '{ "type": "module" }' });
  const options = { cwd: project.path, env: { TSUDF_CACHE_DIR: cache.path } };
  const { stderr } = await runTsudf(['build', 'main.js', '-o', 'out.js'], options);
  expect(stderr).toContain(expected);
  expect(stderr).not.toContain('cycle');
});
