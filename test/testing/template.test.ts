import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createDirectoryWith, ROOT, runCommand, runTsudf } from '../support/process.ts';

const WRONG_TEST = `import { expect, test } from 'vitest';
test('wrong', () => expect({ at: new Temporal.Instant(1n) }).toMatchObject({ at: new Temporal.Instant(2n) }));`;

test('in a new project, toMatchObject fails on another Temporal value', async () => {
  using directory = createDirectoryWith({ 'wrong.test.ts': WRONG_TEST });
  const cwd = directory.path;
  await runTsudf(['init', '--no-install'], { cwd });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/tsudf'));
  symlinkSync(join(ROOT, 'node_modules/vitest'), join(cwd, 'node_modules/vitest'));
  const vitest = join(ROOT, 'node_modules/.bin/vitest');
  const { stdout, stderr } = await runCommand(vitest, ['run'], { cwd, env: { NO_COLOR: '1' } });
  expect(stdout).toMatch(/Tests +1 failed \| 1 passed/);
  expect(stderr).toMatch(/-.*00\.000000002Z.*\n\+.*00\.000000001Z/);
});

test("init does not override a project's Vite configuration", async () => {
  using directory = createDirectoryWith({ 'vite.config.js': 'export default {};' });
  await runTsudf(['init', '--no-install'], { cwd: directory.path });
  const files = ['udfs.ts', 'vitest.config.ts'];
  expect(files.filter((name) => existsSync(join(directory.path, name)))).toEqual(['udfs.ts']);
});
