import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { buildBundle, compileBundle } from '../../src/bundler/index.ts';
import { createDirectoryWith, runTsudf } from '../support/process.ts';
import { buildProject, callBundle, createModuleSource } from './support.ts';

// (module (func (export "answer") (result i32) i32.const 42))
const WASM = Uint8Array.fromHex(
  '0061736d010000000105016000017f03020100070a0106616e7377657200000a06010400412a0b',
);
const FS = `import { readFileSync } from 'node:fs'; import path from 'node:path'; import url from 'node:url';`;
const createPackageFiles = (name, files, manifest = {}) =>
  Object.fromEntries(
    Object.entries({ 'package.json': JSON.stringify({ name, ...manifest }), ...files }).map(
      ([file, content]) => [`node_modules/${name}/${file}`, content],
    ),
  );
const createReadingProject = (expression, prelude = '') => ({
  'main.ts': createModuleSource(`readFileSync(${expression})`, FS + prelude),
  'data/n.txt': '42',
});

const PROJECTS = {
  'an ES module package': {
    'main.ts': createModuleSource('n', `import { n } from 'esm';`),
    ...createPackageFiles(
      'esm',
      { 'n.js': 'export const n = 42;' },
      { type: 'module', exports: './n.js' },
    ),
  },
  "a CommonJS package that requires Node's modules and reads a file": {
    'main.ts': createModuleSource('n', `import n from 'cjs';`),
    ...createPackageFiles('cjs', {
      'index.js': `module.exports = require('fs').readFileSync(__dirname + '/n.dat');`,
      'n.dat': '42',
    }),
  },
  'packages and JSON from createRequire': {
    'main.ts': createModuleSource(
      `require('cjs') + load("./n.json")`,
      `import { createRequire } from 'node:module';
       const require = createRequire(import.meta.url), load = createRequire(import.meta.url);
       try { require('optional'); } catch {}`,
    ),
    'n.json': '2',
    ...createPackageFiles('cjs', { 'index.js': 'module.exports = 40;' }),
  },
  JSON: {
    'main.ts': createModuleSource('data.n', `import data from './n.json' with { type: 'json' };`),
    'n.json': '\uFEFF{ "n": 42 }',
  },
  'text and bytes': {
    'main.ts': createModuleSource(
      'text + bytes.length',
      `import text from './a.csv'; import bytes from './b.dat' with { type: 'bytes' };`,
    ),
    'a.csv': '4',
    'b.dat': 'xx',
  },
  'an imported .wasm file': {
    'main.ts': createModuleSource('answer()', `import { answer } from './n.wasm';`),
    'n.wasm': WASM,
  },
  'a file named by a URL': createReadingProject(`new URL('./data/n.txt', import.meta.url)`),
  'a file chosen from a directory': createReadingProject(
    'new URL(`./data/${"n"}.txt`, import.meta.url)',
  ),
  'a file beside import.meta.dirname': createReadingProject(
    `path.join(import.meta.dirname, 'data', 'n.txt')`,
  ),
  'a file beside a variable': createReadingProject(
    '`${here}/data/n.txt`',
    'const here = path.dirname(url.fileURLToPath(import.meta.url));',
  ),
  'a file under a directory that another module exports': {
    ...createReadingProject(
      `path.join(ROOT, 'data', 'n.txt')`,
      `import { ROOT } from './lib/root.ts';`,
    ),
    'lib/root.ts': `import { join } from 'node:path'; export const ROOT = join(import.meta.dirname, '..');`,
  },
  'a file whose name is passed to a function': {
    'main.ts': createModuleSource(
      `readData('./n.txt')`,
      `${FS} const readData = (name) => readFileSync(new URL(name, import.meta.url));`,
    ),
    'n.txt': '42',
  },
  'a module with a computed name, through another name for require': {
    'main.ts': createModuleSource(
      `['n'].map((name) => load('./plug/' + name + '.cjs'))`,
      `import { createRequire } from 'node:module'; const load = createRequire(import.meta.url);`,
    ),
    'plug/n.cjs': `module.exports = require('../value.cjs');`,
    'value.cjs': 'module.exports = 42;',
  },
  'tsconfig paths': {
    'main.ts': createModuleSource('n', `import { n } from '@lib/n';`),
    'lib/n.ts': 'export const n: number = 42;',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@lib/*": ["./lib/*"] } } } // comment',
  },
  'enums and parameter properties': {
    'main.ts': createModuleSource(
      'new Box(N.Answer).n',
      'enum N { Answer = 42 } class Box { constructor(public n: N) {} }',
    ),
  },
  "tsconfig's rule for fields, in a file that refers to its own path": {
    'main.ts': createModuleSource(
      'new Sub().n',
      'class Base { n = 42 } class Sub extends Base { n!: number } new URL(import.meta.url);',
    ),
    'tsconfig.json': '{ "compilerOptions": { "useDefineForClassFields": false } }',
  },
  'a file that a package picks by name, through another name for require': {
    'main.ts': createModuleSource(`load('de')`, `import load from 'cjs';`),
    ...createPackageFiles('cjs', {
      'index.js': `module.exports = (name) => { var get = require; try { return get('./locale/' + name); } catch {} };`,
      'locale/de.js': 'module.exports = 42;',
    }),
  },
  'a package that only stores require': {
    'main.ts': createModuleSource('n', `import n from 'cjs';`),
    ...createPackageFiles('cjs', {
      'index.js': `exports['r'] = require; module.exports = [() => 42][0]('./locale/' + 'de');`,
      'locale/de.js': '',
    }),
  },
  'top-level await and import()': {
    'main.ts': createModuleSource('n', `const { n } = await import('./n.js');`),
    'n.ts': 'export const n = await 42;',
  },
  'a shebang, a BOM and CRLF': {
    'main.ts': `\uFEFF${createModuleSource('n', `import { n } from './n.ts';`).replaceAll('\n', '\r\n')}`,
    'n.ts': '#!/usr/bin/env node\nexport const n = 42;',
  },
};

test.each(Object.keys(PROJECTS))(
  'a bundle includes %s, and is the same wherever it is built',
  async (name) => {
    // A provisional build starts no thread. As in a worker, compileBundle then lists the functions.
    const build = () => buildProject(PROJECTS[name], { provisional: true });
    const bundle = await build();
    expect(await callBundle(await compileBundle(bundle, { sourceName: 'main.ts' }))).toBe('42');
    expect(Buffer.compare(bundle, await build())).toBe(0);
  },
);

test.each(['an ES module package', 'a file named by a URL'])(
  'a bundle with %s and its list of functions is the same wherever it is built',
  async (name) => {
    const bundle = await buildProject(PROJECTS[name]);
    expect(await callBundle(bundle)).toBe('42');
    expect(Buffer.compare(bundle, await buildProject(PROJECTS[name]))).toBe(0);
  },
);

test('classes keep their names', async () => {
  const code = `export class Lost extends Error { static of() { return new Lost(); } }
    export const Plain = class {};
    export class _Own2 {}`;
  const bundle = await buildProject({
    'main.ts': createModuleSource(
      '[a, b].flatMap(Object.values).map((value) => value.name ?? value)',
      `import * as a from './a.ts'; import * as b from './b.ts';`,
    ),
    'a.ts': code,
    'b.ts': `${code}\nexport const text = \`\nclass _Lost {\n\`;`,
  });
  expect(await callBundle(bundle)).toBe('Lost,Plain,_Own2,Lost,Plain,_Own2,\nclass _Lost {\n');
});

test('a package that looks for its own files at run time works, and can be external', async () => {
  const files = {
    'main.ts': createModuleSource('n', `import n from 'lazy';`),
    ...createPackageFiles('lazy', {
      'index.js': `module.exports = require(require.resolve('./' + 'n.js'));`,
      'n.js': 'module.exports = 42;',
    }),
  };
  expect(await callBundle(await buildProject(files))).toBe('42');
  using directory = createDirectoryWith({
    ...files,
    'package.json': '{ "tsudf": { "external": ["lazy"] } }',
  });
  expect(await callBundle(await buildBundle(join(directory.path, 'main.ts')))).toBe('42');
});

test('a module needs no package.json', async () => {
  using directory = createDirectoryWith({ 'main.ts': createModuleSource('42') });
  expect(await callBundle(await buildBundle(join(directory.path, 'main.ts')))).toBe('42');
});

test("a module's timers and output do not affect the program that builds it", async () => {
  using directory = createDirectoryWith({
    'main.ts': createModuleSource('1', `setInterval(() => {}, 1000); console.log('loaded');`),
  });
  const { stdout, stderr } = await runTsudf(['build', 'main.ts'], { cwd: directory.path });
  expect([stdout.slice(0, 15), stderr]).toEqual(['// tsudf bundle', 'loaded\n']);
});

test('files that the code does not reference are excluded', async () => {
  const onInputs = vi.fn();
  await buildProject(
    {
      ...createReadingProject(
        `new URL('./data/n.txt', import.meta.url)`,
        `new URL('.', import.meta.url);`,
      ),
      '.env': 'KEY=1',
    },
    { onInputs },
  );
  expect(onInputs.mock.calls[0][0]).toEqual([
    expect.stringMatching(/main\.ts$/),
    expect.stringMatching(/n\.txt$/),
    expect.stringMatching(/package\.json$/),
  ]);
});

test("a throw names the author's file and line, also from inside a package", async () => {
  const bundle = await buildProject({
    'main.ts': createModuleSource('price()', `import { price } from './(café shop)/price.ts';`),
    '(café shop)/price.ts': `import deep from 'deep';\ntype T = 1;\n\nexport function price(): T {\n  import.meta.url;\n  return deep(15);\n}`,
    ...createPackageFiles('deep', {
      'index.js': `module.exports = function deep(n) { if (n) return deep(n - 1); throw new RangeError('no'); };`,
    }),
  });
  await expect(callBundle(bundle)).rejects.toMatchObject({
    message: 'Function f failed at (café shop)/price.ts:6: RangeError: no',
    errorClass: 'RangeError',
    traceback: expect.stringMatching(/node_modules\/deep\/index.js:1:[^]*at .* \(main.ts:3:/),
  });
});

test('a rejected result names the line of the function', async () => {
  const bundle = await buildProject({
    'main.ts': createModuleSource('1').replace('t.string', 't.int'),
  });
  await expect(callBundle(bundle)).rejects.toThrow(
    "failed at main.ts:3: ValueError: Cannot store '1' as INT",
  );
});

const OTHER_FUNCTION = 'udf.scalar({ args: [], returns: t.int, run: () => 1 });';

test.each([
  [
    'a syntax error',
    createModuleSource('1', 'const = 1;'),
    /^main.ts:2: Expected identifier.*\n {4}const = 1;$/,
  ],
  [
    'an unknown package',
    createModuleSource('x', `import x from 'nowhere';`),
    'main.ts:2: Could not resolve "nowhere". Is the package installed?',
  ],
  [
    'an unknown export',
    createModuleSource('x', `import { x } from './package.json';`),
    'main.ts:2: No matching export',
  ],
  [
    'an unknown export of tsudf',
    createModuleSource('x', `import { x } from 'tsudf';`),
    'main.ts:2: No matching export',
  ],
  [
    'a throw at the top level',
    createModuleSource('1', `JSON.parse('{');`),
    'Loading main.ts failed at main.ts:2: SyntaxError',
  ],
  [
    'task() at the top level',
    createModuleSource('1', `import { task } from 'tsudf'; task();`),
    /main.ts:2: .*only while a function runs/,
  ],
  [
    'a wrong signature',
    createModuleSource('1').replace('returns', 'retruns'),
    /main.ts:3: .*no option retruns/s,
  ],
  [
    'a wrong default',
    createModuleSource('1').replace('[]', `[t.int.default('x')]`),
    /default of f failed at main.ts:3: .*'x'/,
  ],
  [
    'two functions with one name',
    createModuleSource('1', `export const F = ${OTHER_FUNCTION}`),
    'main.ts:3: Two functions are called f. The other is at main.ts:2.',
  ],
  [
    'a default export',
    createModuleSource('1', `export default ${OTHER_FUNCTION}`),
    'main.ts:2: A default export has no name',
  ],
  [
    'a top level that never ends',
    createModuleSource('1', 'await new Promise(() => {});'),
    'a promise that never settles',
  ],
  ['no functions', 'export const f = () => 1;', 'main.ts exports no functions'],
  ['UTF-16', Buffer.from(`\uFEFF${createModuleSource('1')}`, 'utf16le'), 'is not UTF-8'],
  [
    'a bundle of another format',
    '// tsudf bundle 3 AAAA\n',
    'has format 3, and this tsudf reads formats 1 and 2',
  ],
])('%s is reported when the module is built', async (_, source, message) => {
  await expect(buildProject({ 'main.ts': source })).rejects.toThrow(message);
});
