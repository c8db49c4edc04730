// Projects of many shapes, each run in a real worker after its directory has been deleted.
import { expect, test } from 'vitest';
import { ProfileMode } from '../../src/generated/tsudf/report_pb.ts';
import { readBatchMetadata } from '../../src/arrow/index.ts';
import { createCallInit, runStream } from '../worker/requests.ts';
import { createPackageFiles, createSource, packProject, startFileWorker } from './support.ts';

const { call, client } = await startFileWorker();
const FS = `import fs from 'node:fs'; import path from 'node:path';`;
const REQUIRE = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`;
const PNPM = 'node_modules/.pnpm';
/** Node's scan for named exports finds nothing in this. */
const OPAQUE_EXPORTS = `module.exports = Object.assign(() => {}, JSON.parse('{ "n": 42 }'));`;

const PROJECTS = {
  'a string that looks like a require call': {
    'main.ts': createSource(`"use require('cjs') here".length + 19`, REQUIRE),
    ...createPackageFiles('cjs', { 'index.js': '' }),
  },
  'a data file reached through variables': {
    'main.ts': createSource(
      `fs.readFileSync(path.join(directory, name))`,
      `${FS} const parent = 'data', name = 'n.txt', directory = path.join(import.meta.dirname, parent);`,
    ),
    'data/n.txt': '42',
  },
  'a single module that uses its own path': {
    'main.ts': createSource(`fs.existsSync(import.meta.filename) && 42`, FS),
  },
  '__dirname and require in an ES module': {
    'main.ts': createSource(`require('node:fs').readFileSync(__dirname + '/n.txt')`),
    'n.txt': '42',
  },
  'require.resolve and import.meta.resolve': {
    'main.ts': createSource(
      `fs.readFileSync(require.resolve('cjs/4.txt')) + fs.readFileSync(new URL(import.meta.resolve('./2.txt')))`,
      FS + REQUIRE,
    ),
    '2.txt': '2',
    ...createPackageFiles('cjs', { '4.txt': '4' }),
  },
  'computed imports of a package and of own modules': {
    'main.ts': createSource(
      '(await import(`cjs/locale/${text || "de"}.js`)).default + (await import(`./lib/${text || "a"}.ts`)).n',
    ),
    'lib/a.ts': `import { n as two } from '../two'; export const n: number = two;`,
    'two.ts': 'export const n = 2;',
    ...createPackageFiles('cjs', { 'locale/de.js': 'module.exports = 40;' }),
  },
  'a worker thread that has its own imports': {
    'main.ts': createSource(
      `await once(new Worker(new URL('./thread.ts', import.meta.url)), 'message')`,
      `import { once } from 'node:events'; import { Worker } from 'node:worker_threads';`,
    ),
    'thread.ts': `import { parentPort } from 'node:worker_threads'; import { t } from 'tsudf';
      import { n } from 'cjs'; import { Sign } from './sign'; parentPort!.postMessage(t.int && n * Sign.Plus);`,
    'sign.ts': 'export enum Sign { Plus = 1 }',
    ...createPackageFiles('cjs', { 'index.js': OPAQUE_EXPORTS }),
  },
  'a sloppy-mode CommonJS file': {
    'main.ts': createSource('n', `import n from './old.cjs';`),
    'old.cjs': `with ({ a: 050 }) undeclared = a + require('./two').n; module.exports = undeclared; return;`,
    'two.ts': 'export const n: number = 2;',
  },
  "named, namespace, dynamic and re-exported imports that Node's scan misses": {
    'main.ts': createSource(
      `Math.min(n, all.n, renamed, (await import('cjs')).n)`,
      `import {\nn } from 'cjs'; import * as all from 'cjs'; import { renamed } from './barrel.ts';`,
    ),
    'barrel.ts': `export { n as renamed } from 'cjs';`,
    ...createPackageFiles('cjs', { 'index.js': OPAQUE_EXPORTS }),
  },
  'a default import of compiled CommonJS, in a project of the type "commonjs"': {
    'package.json': '{ "type": "commonjs" }',
    'main.ts': createSource('n', `import n from 'cjs/lib/n';`),
    ...createPackageFiles('cjs', {
      'lib/n.js': 'exports.__esModule = true; exports.default = 42;',
    }),
  },
  'types that a barrel file re-exports without "type"': {
    'main.ts': createSource('n', `import { n, type A, B } from './barrel';`),
    'barrel.ts': `import { B } from './n'; export { A, n } from './n'; export { C } from './types'; export { B };`,
    'n.ts': 'export type A = 1; export interface B {} export const n = 42;',
    'types.ts': 'export type C = 1;',
  },
  'subpath imports, a named JSON import, and a class that shadows a name': {
    'package.json': '{ "type": "module", "imports": { "#lib/*": "./lib/*" } }',
    'main.ts': createSource(
      'n + Lost.name.length',
      `import { n } from '#lib/n.json'; const Lost = class Lost {};`,
    ),
    'lib/n.json': '{ "n": 38 }',
  },
  'a package that imports tsudf, an undeclared package, and a file without its extension': {
    'main.ts': createSource('n', `import { n } from 'esm';`),
    ...createPackageFiles(
      'esm',
      {
        'index.js': `import { t } from 'tsudf'; import { n as m } from './n'; export const n = t.int && m;`,
        'n.js': `export { default as n } from 'hoisted';`,
      },
      { type: 'module' },
    ),
    ...createPackageFiles('hoisted', { 'index.js': 'module.exports = 42;' }),
  },
  'two versions of a package, and an optional peer': {
    'main.ts': createSource('a + b', `import a from 'a'; import b from 'b';`),
    ...createPackageFiles(
      'a',
      {
        'index.js': `module.exports = ['b', 'peer'].reduce((sum, name) => sum + require(name), 0);`,
      },
      { dependencies: { b: '1' }, peerDependenciesMeta: { peer: {}, absent: {} } },
    ),
    ...createPackageFiles(
      'b',
      { 'index.js': 'module.exports = 10;' },
      {},
      'node_modules/a/node_modules',
    ),
    ...createPackageFiles('b', { 'index.js': 'module.exports = 30;' }),
    ...createPackageFiles('peer', { 'index.js': 'module.exports = 2;' }),
  },
  'a plugin that is only named in a string': {
    'package.json': '{ "type": "module", "dependencies": { "plugin": "1" } }',
    'main.ts': createSource(`load('plugin')`, `import load from 'host';`),
    ...createPackageFiles('host', { 'index.js': 'module.exports = (name) => require(name);' }),
    ...createPackageFiles('plugin', { 'index.js': 'module.exports = 42;' }),
  },
  'a file and a package that only tsudf.include names': {
    'package.json': '{ "type": "module", "tsudf": { "include": ["data", "node_modules/two"] } }',
    'main.ts': createSource(
      `fs.readFileSync(import.meta.dirname + atob('L2RhdGEveC80')) + (await import(atob('dHdv'))).default`,
      FS,
    ),
    'data/x/4': '4',
    ...createPackageFiles('two', { 'index.js': 'module.exports = 2;' }),
  },
  'an installed package that is TypeScript source': {
    'main.ts': createSource('n', `import { n } from 'source';`),
    ...createPackageFiles(
      'source',
      {
        'index.ts': `import m from './m.js'; export const n: number = m;`,
        'm.js': `export { default } from 'cjs';`,
      },
      { exports: './index.ts' },
    ),
    ...createPackageFiles('cjs', { 'index.js': 'module.exports = 42;' }),
  },
};

test.each(Object.keys(PROJECTS))('a bundle runs %s', async (name) => {
  expect(await call(await packProject(PROJECTS[name]))).toBe('42');
});

test('a pnpm workspace runs, with the same bytes in any directory', async () => {
  const files = {
    'apps/job/package.json': '{ "type": "module" }',
    'apps/job/main.ts': createSource('n', `import { n } from '@shop/rules';`),
    ...createPackageFiles(
      'rules',
      {
        'src/index.ts': `${FS} import a from 'a'; enum Sign { Plus = 1 }
          export const n = a * Sign.Plus + Number(fs.readFileSync(new URL('../2.txt', import.meta.url)));`,
        '2.txt': '2',
      },
      { type: 'module', exports: './src/index.ts' },
      'libs',
    ),
    ...createPackageFiles(
      'a',
      { 'index.js': `module.exports = require('b')('c');` },
      { dependencies: { b: '1', c: '1' } },
      `${PNPM}/a@1/node_modules`,
    ),
    ...createPackageFiles(
      'b',
      { 'index.js': 'module.exports = (name) => require(name);' },
      {},
      `${PNPM}/b@1/node_modules`,
    ),
    ...createPackageFiles(
      'c',
      { 'index.js': 'module.exports = 40;' },
      {},
      `${PNPM}/c@1/node_modules`,
    ),
  };
  const links = {
    'apps/job/node_modules/@shop/rules': 'libs/rules',
    'libs/rules/node_modules/a': `${PNPM}/a@1/node_modules/a`,
    [`${PNPM}/a@1/node_modules/b`]: `${PNPM}/b@1/node_modules/b`,
    [`${PNPM}/a@1/node_modules/c`]: `${PNPM}/c@1/node_modules/c`,
    [`${PNPM}/node_modules/c`]: `${PNPM}/c@1/node_modules/c`,
  };
  const options = { links, entry: 'apps/job/main.ts' };
  const bundle = await packProject(files, options);
  expect(await call(bundle)).toBe('42');
  expect(Buffer.compare(bundle, await packProject(files, options))).toBe(0);
});

test('two bundles with the same packages do not share their state', async () => {
  const files = createPackageFiles('state', { 'index.js': 'module.exports = [];' });
  const pack = (name) =>
    packProject({
      ...files,
      'main.ts': createSource('names', `import names from 'state'; names.push('${name}');`),
    });
  const bundles = [await pack('a'), await pack('b')];
  const results = [];
  for (const bundle of [...bundles, ...bundles])
    results.push(await call(bundle, { sessionKey: 'shared' }));
  expect(results).toEqual(['a', 'b', 'a', 'b']);
});

test.each([
  [
    `fs.readFileSync(import.meta.dirname + atob('L24udHh0'))`,
    /open 'n\.txt'\nn\.txt is not in the bundle\..*"include"/,
  ],
  [`fs.readFileSync('n.txt')`, /working directory.*import\.meta\.url/],
  [`await import(atob('Y2pz'))`, /Cannot find package 'cjs' imported from main\.ts\n.*"include"/],
])('the error of %s says how to add what is missing', async (expression, message) => {
  const files = {
    'main.ts': createSource(expression, FS),
    'n.txt': '',
    ...createPackageFiles('cjs', { 'index.js': '' }),
  };
  expect(await call(await packProject(files))).toMatch(message);
});

test.for(['CPU', 'MEMORY'])(
  'a %s profile has the lines of a script and the functions of a package',
  async (mode) => {
    const bundle = await packProject({
      'main.ts': createSource('work()', `import work from './work.cjs';`),
      'work.cjs': `const fill = require('fill')\nmodule.exports = function work() {\n  'use strict'\n  let all = []\n  for (let i = 0; i < 1e6; i++) all[i % 9] = [i, 'x' + i]\n  fill(all)\n  return this === undefined\n}`,
      ...createPackageFiles('fill', {
        'index.js': `module.exports = function fill(all) {\n for (let i = 0; i < 1e6; i++) all[i % 9] = [i, 'x' + i]; };`,
      }),
    });
    const { values, responses } = await runStream(
      client,
      createCallInit(bundle, 'f', { profile: ProfileMode[mode] }),
      '',
    );
    const lines = responses
      .filter(({ kind }) => kind === 'data')
      .flatMap(({ data }) => readBatchMetadata(data)?.report?.lines ?? [])
      .map(({ frame, source }) => `${frame.file}:${frame.line} ${source.trim().slice(0, 3)}`);
    expect(values).toEqual(['true']);
    expect(lines).toEqual(
      expect.arrayContaining(['work.cjs:5 for', 'node_modules/fill/index.js:1 ']),
    );
  },
);
