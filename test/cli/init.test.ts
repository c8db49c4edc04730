import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
} from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { createDirectoryWith, ROOT, runTsudf } from '../support/process.ts';

const readText = (directory, name) => readFileSync(join(directory.path, name), 'utf8');
const runInit = (directory) => runTsudf(['init', '--no-install'], { cwd: directory.path });

test('copies every template, and a second run changes nothing', async () => {
  using directory = createDirectoryWith();
  expect(await runInit(directory)).toMatchObject({ code: 0, stderr: '' });
  const manifest = readText(directory, 'package.json');
  expect(await runInit(directory)).toMatchObject({ code: 0, stderr: '' });
  expect(readText(directory, 'package.json')).toBe(manifest);
  const templates = join(ROOT, 'templates');
  const entries = readdirSync(templates, { recursive: true, withFileTypes: true });
  for (const { parentPath, name } of entries.filter((entry) => entry.isFile())) {
    const path = join(parentPath, name);
    const target = relative(templates, path).replace('gitignore', '.gitignore');
    expect(readText(directory, target), target).toBe(readFileSync(path, 'utf8'));
  }
});

test('adds to an existing package.json and .gitignore, and preserves their contents', async () => {
  const existing = {
    name: 'shop',
    scripts: { test: 'jest' },
    devDependencies: { typescript: '6' },
  };
  using directory = createDirectoryWith({
    'package.json': `\ufeff${JSON.stringify(existing, null, '\t').replaceAll('\n', '\r\n')}`,
    '.gitignore': 'existing',
  });
  expect((await runInit(directory)).code).toBe(0);
  const written = readText(directory, 'package.json');
  expect(written).toMatch(/^\{\r\n\t"name": "shop",\r\n\t"scripts": \{\r\n\t\t"test": "jest",/);
  expect(JSON.parse(written)).toMatchObject({
    ...existing,
    dependencies: { tsudf: `file:${ROOT}` },
  });
  expect(JSON.parse(written).type).toBeUndefined();
  await runInit(directory);
  expect(readText(directory, '.gitignore')).toBe('existing\n.tsudf/\n');
});

test("keeps the project's own files, and then adds no part of the example", async () => {
  const files = {
    'udfs.ts': 'own',
    '.vscode/launch.json': 'own',
    'vite.config.js': 'own',
    '.claude': 'own',
  };
  using directory = createDirectoryWith(files);
  symlinkSync('missing.json', join(directory.path, 'tsconfig.json'));
  const { code, stderr } = await runInit(directory);
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(/Kept .*udfs\.ts.*example was not added/s),
  ]);
  for (const name of Object.keys(files)) expect(readText(directory, name), name).toBe('own');
  expect(lstatSync(join(directory.path, 'tsconfig.json')).isSymbolicLink()).toBe(true);
  const skipped = ['udfs.test.ts', 'query.sql', 'vitest.config.ts', 'missing.json'];
  expect(skipped.filter((name) => existsSync(join(directory.path, name)))).toEqual([]);
  expect(JSON.parse(readText(directory, 'package.json')).scripts).toBeUndefined();
});

test('writes nothing if package.json is malformed', async () => {
  using directory = createDirectoryWith({ 'package.json': '{' });
  expect((await runInit(directory)).stderr).toContain('Cannot read package.json');
  expect(readdirSync(directory.path)).toEqual(['package.json']);
});

/** Runs `init packages/udfs` with only `programs`, which are shell scripts, on the PATH. */
async function runInitWithPrograms(files, programs, userAgent?) {
  using directory = createDirectoryWith(files);
  using bin = createDirectoryWith(programs);
  for (const name of Object.keys(programs)) chmodSync(join(bin.path, name), 0o755);
  mkdirSync(join(directory.path, 'packages'), { recursive: true });
  const env = { PATH: bin.path, npm_config_user_agent: userAgent };
  return await runTsudf(['init', 'packages/udfs'], { cwd: directory.path, env });
}

test('with --no-install, prints a pnpm command that tolerates unapproved install scripts', async () => {
  using directory = createDirectoryWith({ 'pnpm-workspace.yaml': '' });
  const { stdout } = await runInit(directory);
  expect(stdout).toContain('  pnpm install --config.strict-dep-builds=false\n');
});

test.for([
  [{}, undefined, 'npm', 'npx --no -- vitest'],
  [{}, 'bun/1.5.0 npm/?', 'bun', 'bun x vitest'],
  [{ 'package-lock.json': '' }, 'pnpm/12.0.0', 'npm', 'npx --no -- vitest'],
  [{ 'pnpm-workspace.yaml': '' }, 'npm/11.0.0', 'pnpm', 'pnpm exec vitest'],
  [{ 'packages/udfs/yarn.lock': '', 'bun.lock': '' }, undefined, 'yarn', 'yarn vitest run'],
  [
    { 'package.json': '\ufeff{ "packageManager": "yarn@4.19.0" }' },
    undefined,
    'yarn',
    'yarn tsudf sql',
  ],
])(
  'with %j and the user agent %s, installs with %s',
  async ([files, userAgent, name, nextStep]) => {
    const script = `#!/bin/sh\necho "${name} in \${PWD##*/}"; /bin/mkdir -p node_modules/tsudf`;
    expect(await runInitWithPrograms(files, { [name]: script }, userAgent)).toMatchObject({
      code: 0,
      stderr: `${name} in udfs\n`,
      stdout: expect.stringContaining(nextStep),
    });
  },
);

test.for([
  [{}, 'the project uses yarn, which is not on the PATH'],
  [{ yarn: '#!/bin/sh\nexit 1' }, "'yarn install' failed in packages/udfs"],
  [{ yarn: '#!/bin/sh\n' }, "Set 'nodeLinker: node-modules'"],
])('an installation with %j fails, and names the cause', async ([programs, message]) => {
  const { code, stderr } = await runInitWithPrograms({ 'yarn.lock': '' }, programs);
  expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
});
