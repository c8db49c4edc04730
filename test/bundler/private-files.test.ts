import { generateKeyPairSync } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { createSource, packProject } from '../packages/support.ts';

const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const PEM = privateKey.export({ type: 'pkcs8', format: 'pem' });
const exportDer = (options) => privateKey.export({ format: 'der', type: 'pkcs8', ...options });

async function buildReport(include, files, links = {}) {
  const onReport = vi.fn();
  const manifest = JSON.stringify({ tsudf: { include } });
  await packProject(
    { 'package.json': manifest, 'main.ts': createSource('1'), ...files },
    { links, onReport },
  );
  const [[report]] = onReport.mock.calls;
  return {
    packed: report.dataFiles.map(({ name }) => name).sort(),
    withheld: report.withheldFiles.map(({ name }) => name),
    nativeFiles: report.nativeFiles,
  };
}

test.each(['models/**', 'models/*', 'models', 'models/*.txt'])(
  '%s reports dot files and links to private files, and does not pack them',
  async (pattern) => {
    const report = await buildReport(
      [pattern],
      { '.env': 'KEY=1', secret: PEM, 'words.txt': '1', 'models/.token.txt': '1' },
      { 'models/env.txt': '.env', 'models/key.txt': 'secret', 'models/words.txt': 'words.txt' },
    );
    expect(report).toMatchObject({
      packed: ['models/words.txt'],
      withheld: ['models/.token.txt', 'models/env.txt', 'models/key.txt'],
    });
  },
);

const KEY_FILES = { 'data/id_rsa': '1', 'data/server.key': '1', 'data/server.txt': PEM };

test.each([
  'data/??????*',
  'data/{??????,??????.???}',
  'data/[is][de][_r][rv][se][ar]{,.[kt][ex][yt]}',
  'data/{id_rsa,server.key,server.txt,tables.txt}',
  '{data/*,other/name}',
  'data/@(id_rsa|server.key|server.txt|tables.txt)',
  'data/+([a-z_.])',
  'data/!(other)',
])('%s packs no private key and no dot file', async (pattern) => {
  const files = { ...KEY_FILES, 'data/.token': '1', 'data/tables.txt': '1' };
  const { packed, withheld } = await buildReport([pattern, 'data/tables.txt'], files);
  expect(packed).toEqual(['data/tables.txt']);
  expect(withheld).toEqual(expect.arrayContaining(Object.keys(KEY_FILES)));
});

test.each([
  ['*/server.txt', 'data/server.txt'],
  ['d?ta/id_rsa', 'data/id_rsa'],
  ['data/{server,client}.key', 'data/server.key'],
])("%s names a key by the file's name or extension", async (pattern, path) => {
  expect(await buildReport([pattern], KEY_FILES)).toMatchObject({ packed: [path] });
});

test('keys are recognized at any offset, and in DER', async () => {
  const keys = {
    'data/boundary.txt': ' '.repeat(2 ** 20 - 20) + PEM,
    'data/encrypted.bin': exportDer({ cipher: 'aes-128-cbc', passphrase: 'password' }),
    'data/key.der': exportDer(),
    'data/key.pk8': exportDer(),
    'data/large.yaml': `${'a: 1\n'.repeat(500_000)}key: |\n${PEM.replaceAll(/^/gm, '  ')}`,
    'data/sec1.bin': exportDer({ type: 'sec1' }),
  };
  const otherFiles = {
    'data/library.bin': '\0-----BEGIN PRIVATE KEY-----\n\0',
    'data/numbers.txt': '0,1,2',
    'data/public.der': publicKey.export({ format: 'der', type: 'spki' }),
  };
  expect(await buildReport(['data/**'], { ...keys, ...otherFiles })).toMatchObject({
    packed: Object.keys(otherFiles),
    withheld: Object.keys(keys),
  });
});

test('a file that one pattern skips and another names is packed', async () => {
  const report = await buildReport(['data/**', 'data/.env'], { 'data/.env': '1' });
  expect(report).toMatchObject({ packed: ['data/.env'], withheld: [] });
});

test("a workspace package's tsudf.include is applied", async () => {
  const files = {
    'main.ts': createSource('1', `import 'shared';`),
    'shared/package.json': '{ "tsudf": { "include": ["models/**"] } }',
    'shared/index.js': '',
    'shared/models/a.bin': '1',
  };
  const { packed } = await buildReport([], files, { 'node_modules/shared': 'shared' });
  expect(packed).toEqual(['shared/models/a.bin']);
});

test("the report has the platform of the project's addon", async () => {
  const machOHeader = Uint8Array.fromHex('cffaedfe0c000001');
  const { nativeFiles } = await buildReport(['a.node'], { 'a.node': machOHeader });
  expect(nativeFiles).toEqual([{ name: 'a.node', platforms: ['darwin-arm64'] }]);
});
