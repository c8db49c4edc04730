// Native addons and external packages, on a worker that has its own installation of some.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readDescription } from '../../src/modules/index.ts';
import { createDirectoryWith, ROOT, runTsudf } from '../support/process.ts';
import {
  createPackageFiles,
  createProject,
  createSource,
  packProject,
  startFileWorker,
} from './support.ts';

const [addonPath] = globSync('node_modules/@oxfmt/binding-*/*.node', { cwd: ROOT, runTsudf });
/** The start of a Windows library for ARM64. */
const WINDOWS_ADDON = Buffer.from(`${'MZ'.padEnd(0x3c, '\0')}\x40\0\0\0PE\0\0\x64\xaa`, 'latin1');
const LOAD_ADDON = `module.exports = { getKind: () => typeof addon }; const addon = require('./addon.node');`;
const INSTALLED = { 'index.js': `exports.getKind = () => 'installed';` };

const workerDirectory = createDirectoryWith({
  ...createPackageFiles('provided', INSTALLED),
  ...createPackageFiles('on-node-path', INSTALLED, {}, 'elsewhere/node_modules'),
  ...createPackageFiles('planted', INSTALLED, {}, 'tmp/node_modules'),
});
afterAll(() => workerDirectory.remove());
const { call } = await startFileWorker([], {
  cwd: workerDirectory.path,
  env: {
    NODE_PATH: join(workerDirectory.path, 'elsewhere/node_modules'),
    TMPDIR: join(workerDirectory.path, 'tmp'),
  },
});

/** The function `f` uses the package, and `g` does not. */
const packUserOf = (name, files) =>
  packProject({
    'main.ts': createSource(
      'getKind()',
      `import { getKind } from '${name}'; export const g = udf.scalar({ args: [t.string], returns: t.string, run: () => 'works' });`,
    ),
    ...files,
  });
const createAddonFiles = (name, addon) =>
  createPackageFiles(name, { 'index.js': LOAD_ADDON, 'addon.node': addon });
const declareExternal = (name) => ({
  'package.json': JSON.stringify({ tsudf: { external: [name] } }),
});

test("an addon for the worker's platform is loaded from the bundle", async () => {
  const bundle = await packUserOf(
    'provided',
    createAddonFiles('provided', readFileSync(join(ROOT, addonPath))),
  );
  expect(readDescription(bundle).contents.nativePackages).toMatchObject([
    {
      name: 'provided',
      platforms: [expect.stringContaining(`${process.platform}-${process.arch}`)],
    },
  ]);
  expect(await call(bundle)).toBe('object');
});

test.each(['provided', 'on-node-path'])(
  '%s comes from the worker if it is external or for another platform',
  async (name) => {
    expect(await call(await packUserOf(name, createAddonFiles(name, WINDOWS_ADDON)))).toBe(
      'installed',
    );
    expect(await call(await packUserOf(name, declareExternal(name)))).toBe('installed');
  },
);

test('a dependency with a package for each platform comes from the worker too', async () => {
  const bundle = await packUserOf('outer', {
    ...createPackageFiles('outer', { 'index.js': `module.exports = require('provided');` }),
    ...createPackageFiles(
      'provided',
      { 'index.js': `require('provided-aix');` },
      { optionalDependencies: { 'provided-aix': '1' } },
    ),
    ...createPackageFiles('provided-aix', { 'addon.node': 'x' }, { os: ['aix'], cpu: ['ppc64'] }),
  });
  expect(readDescription(bundle).contents.nativePackages).toMatchObject([
    { name: 'provided', platforms: ['aix-ppc64'] },
  ]);
  expect(await call(bundle)).toBe('installed');
});

test.each([
  [
    'for another platform',
    createAddonFiles('lacking', WINDOWS_ADDON),
    new RegExp(
      `"lacking" is built for win32-arm64.*npm install --os=${process.platform} --cpu=${process.arch}`,
    ),
  ],
  [
    'not built',
    createPackageFiles('lacking', { 'index.js': LOAD_ADDON, 'binding.gyp': '' }),
    /"lacking" has not been built.*npm rebuild lacking/,
  ],
  ['external', declareExternal('lacking'), /"lacking" is external.*NODE_PATH/],
])('a package that is %s fails only the function that uses it', async (_, files, message) => {
  const bundle = await packUserOf('lacking', files);
  expect(await call(bundle)).toMatch(/^Function f failed at main.ts:3/);
  expect(await call(bundle)).toMatch(message);
  expect(await call(bundle, { name: 'g' })).toBe('works');
});

test('a package that does without its addon still works', async () => {
  const code = `try { require('./addon.node'); } catch { exports.getKind = () => 'fallback'; }`;
  const files = createPackageFiles('optional', { 'index.js': code, 'addon.node': WINDOWS_ADDON });
  expect(await call(await packUserOf('optional', files))).toBe('fallback');
});

test("a package in a directory above the worker's cache is not loaded", async () => {
  const bundle = await packProject({ 'main.ts': createSource(`await import('planted')`) });
  expect(await call(bundle)).toContain("Cannot find module 'planted'");
});

test('a stored bundle of format 1 reads its data file and its external package', async () => {
  const bundle = readFileSync(new URL('stored/data-and-external-1.txt', import.meta.url));
  expect(await call(bundle)).toBe('data installed');
});

test("a project with only another platform's addon can be built", async () => {
  using project = createProject({
    'main.ts': createSource('getKind()', `import { getKind } from 'addon';`),
    ...createAddonFiles('addon', WINDOWS_ADDON),
  });
  expect(await runTsudf(['build', 'main.ts', '-o', 'out.js'], { cwd: project.path })).toMatchObject(
    {
      code: 0,
      stderr: expect.stringContaining('addon: win32-arm64'),
    },
  );
});
