// What goes into a bundle, and what stays out.
import { generateKeyPairSync } from 'node:crypto';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildBundle } from '../../src/bundler/index.ts';
import { ArchiveReader, createChunkReader, readDescription } from '../../src/modules/index.ts';
import { runTsudf } from '../support/process.ts';
import { createPackageFiles, createProject, createSource, packProject } from './support.ts';

const { privateKey } = generateKeyPairSync('ed25519');
const PEM = privateKey.export({ type: 'pkcs8', format: 'pem' });
const FS = `import fs from 'node:fs'; import { join } from 'node:path';`;
const SECRETS = {
  '.env': 'KEY=1',
  '.keys/api.js': 'export default 1;',
  'data/.token': '1',
  'data/.git/config': '1',
  'data/server.pem': PEM,
  'data/account.json': JSON.stringify({ private_key: PEM }),
  'data/jwk.json': JSON.stringify(privateKey.export({ format: 'jwk' })),
  'data/store.p12': '1',
  'data/words.txt': '1',
  'notes.txt': '1',
};

/** Returns the content of each entry of the archive `name`, by path. */
function readArchive(bundle, name) {
  const archive = readDescription(bundle).contents[name];
  const reader = archive && new ArchiveReader(archive, createChunkReader(bundle));
  const entries = reader?.entries.map(({ path, size }) => [path, `${reader.readBytes(size)}`]);
  return Object.fromEntries(entries ?? []);
}

test('dot files, private keys and files that no code names stay out', async () => {
  const bundle = await packProject(
    {
      ...SECRETS,
      'package.json':
        '{ "type": "module", "dependencies": { "a": "https://user:password@host/a.tgz" } }',
      'main.ts': createSource(
        `[fs.readdirSync(join(import.meta.dirname, 'data')), join(import.meta.dirname, '.env')]`,
        `${FS} // join(import.meta.dirname, 'notes.txt')\nfs.existsSync('notes.txt') && fs.readFileSync(${JSON.stringify(import.meta.filename)});`,
      ),
    },
    { links: { 'data/link.txt': '.env' } },
  );
  expect(Object.keys(readArchive(bundle, 'data'))).toEqual(['data/words.txt']);
  expect(readArchive(bundle, 'code')['package.json']).toBe('{"type":"module"}');
});

test.each([
  [['data'], ['data/words.txt']],
  [['data/*.json'], []],
  [['**'], ['data/words.txt', 'notes.txt', 'package.json']],
  [
    ['.env', 'data/*.pem'],
    ['.env', 'data/server.pem'],
  ],
])('tsudf.include %j adds %j', async (include, expected) => {
  const files = {
    ...SECRETS,
    'package.json': JSON.stringify({ tsudf: { include } }),
    'main.ts': createSource('1'),
  };
  expect(Object.keys(readArchive(await packProject(files), 'data'))).toEqual(expected);
});

test.each([
  [{ include: ['typo/**'] }, '', '"typo/**" in tsudf.include matches no file'],
  [{ include: 'data' }, '', 'tsudf.include must be an array'],
  [{}, `import './.keys/api.js';`, 'main.ts:2: "./.keys/api.js" is a dot file'],
  [{ includes: [] }, '', 'tsudf.includes is not a setting'],
  [
    {},
    `import key from './data/account.json'; key;`,
    'main.ts:2: "./data/account.json" is a private key',
  ],
  [
    {},
    `import key from './data/store.p12'; key;`,
    `main.ts:2: Cannot import "./data/store.p12". Import it with`,
  ],
])('the settings %j with %j are an error', async (tsudf, prelude, message) => {
  const files = {
    ...SECRETS,
    'package.json': JSON.stringify({ tsudf }),
    'main.ts': createSource('1', prelude),
  };
  await expect(packProject(files)).rejects.toThrow(message);
});

test('packages are unmodified, and an edit changes only the code archive', async () => {
  const code = `// comment\r\nmodule.exports = require ( 'tool' ) ;`;
  const files = {
    'package.json': '{ "devDependencies": { "tool": "1" } }',
    'data.txt': '1',
    ...createPackageFiles('used', {
      'index.js': code,
      'index.d.ts': '',
      'index.js.map': '',
      'README.md': '',
      'data/a.md': '',
    }),
    ...createPackageFiles('unused', { 'index.js': '' }),
    ...createPackageFiles('tool', { 'index.js': '' }),
  };
  const pack = (value) =>
    packProject({
      ...files,
      'main.ts': createSource(value, `import 'used'; new URL('data.txt', import.meta.url);`),
    });
  const [first, second] = [await pack('1'), await pack('2')];
  expect(readArchive(first, 'packages')).toEqual({
    'node_modules/used/data/a.md': '',
    'node_modules/used/index.js': code,
    'node_modules/used/package.json': '{"name":"used"}',
  });
  const { code: firstCode, ...unchanged } = readDescription(first).contents;
  expect(readDescription(second).contents).toMatchObject(unchanged);
  expect(readDescription(second).contents.code).not.toEqual(firstCode);
});

test('a rebuild has the new content of a changed package and data file', async () => {
  using project = createProject({
    'main.ts': createSource('1', `import 'a'; new URL('data.txt', import.meta.url);`),
    'data.txt': '1',
    ...createPackageFiles('a', { 'index.js': '1' }),
  });
  const pack = () => buildBundle(join(project.path, 'main.ts'), { provisional: true });
  await pack();
  for (const name of ['data.txt', 'node_modules/a/index.js'])
    writeFileSync(join(project.path, name), '2');
  const bundle = await pack();
  expect({ ...readArchive(bundle, 'data'), ...readArchive(bundle, 'packages') }).toMatchObject({
    'data.txt': '2',
    'node_modules/a/index.js': '2',
  });
});

test('a project over 1 GiB is refused, with its largest file', async () => {
  using project = createProject({
    'main.ts': createSource(`new URL('model.bin', import.meta.url)`),
    'model.bin': '',
  });
  truncateSync(join(project.path, 'model.bin'), 2 ** 30);
  await expect(buildBundle(join(project.path, 'main.ts'))).rejects.toThrow(
    /limits are 1073741824 bytes.*model\.bin/,
  );
});

test('tsudf build reports what it packed', async () => {
  using project = createProject({
    ...SECRETS,
    'package.json': '{ "type": "module", "tsudf": { "external": ["large"] } }',
    'main.ts': createSource(
      `[a, large, new URL('notes.txt', import.meta.url), new URL('.env', import.meta.url), import('absent')]`,
      `import a from 'a'; import large from 'large';`,
    ),
    ...createPackageFiles(
      'a',
      { 'index.js': ' '.repeat(2000), 'binding.gyp': '' },
      { version: '1.2.3' },
    ),
  });
  const { stderr } = await runTsudf(['build', 'main.ts', '-o', 'out.js'], { cwd: project.path });
  expect(stderr.replace(/^Code: [\d.]+ k?B/, 'Code: N')).toBe(`Code: N in 1 module
Packages: 2.0 kB in 1 package
     2.0 kB  a@1.2.3
Data: 1 B in 1 file
        1 B  notes.txt
Native addons, which a worker on any other platform must provide:
  a: not built
External packages, which the worker must provide:
  large
Left out, unless tsudf.include in package.json names them:
  .env: a dot file
Not found, so importing them fails:
  absent
`);
});
