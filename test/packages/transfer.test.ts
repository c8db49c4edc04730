// How a worker receives, validates and caches the chunks of a bundle.
import { hash, randomBytes } from 'node:crypto';
import { existsSync, globSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zstdCompressSync } from 'node:zlib';
import { create, toBinary } from '@bufbuild/protobuf';
import { afterAll, expect, test } from 'vitest';
import {
  ArchiveIndexSchema,
  EntryKind,
  ModuleDescriptionSchema,
} from '../../src/generated/tsudf/module_pb.ts';
import { trimCache } from '../../src/modules/format/cache.ts';
import {
  createChunkReader,
  encodeChunkLine,
  encodeHeader,
  readDescription,
} from '../../src/modules/index.ts';
import { createDirectoryWith } from '../support/process.ts';
import { createDataRequest, createInit, FINISH, WorkerClient } from '../worker/client.ts';
import { createCallInit, readInitResult, runStream, schemas } from '../worker/requests.ts';
import { startWorker } from '../worker/worker.ts';
import { createPackageFiles, createSource, packProject, startFileWorker } from './support.ts';

const temporary = createDirectoryWith();
afterAll(() => temporary.remove());
const { call, client } = await startFileWorker([], { env: { TMPDIR: temporary.path } });
const findInCache = (pattern, root = temporary.path) => globSync(join(root, '*/bundles', pattern));

const data = randomBytes(5 * 2 ** 20);
const dataHash = hash('sha256', data);
const packLargeProject = (prefix) =>
  packProject({
    'main.ts': createSource(`'${prefix}' + getHash()`, `import getHash from 'large';`),
    ...createPackageFiles('large', {
      'index.js': `module.exports = () => require('crypto').hash('sha256', require('fs').readFileSync(__dirname + '/data'));`,
      data,
    }),
  });

/** Does what the plugin does. Returns the number of chunks that it sent, and the result. */
async function uploadAndCall(bundle, sessionKey) {
  const header = encodeHeader(readDescription(bundle));
  const stream = client.openStream(createCallInit(header, 'f', { sessionKey }));
  const { missingChunks } = readInitResult(await stream.next());
  const chunks = missingChunks.map(createChunkReader(bundle));
  await stream.send(...chunks.map((chunk) => createDataRequest(chunk)), FINISH).readToEnd();
  return [chunks.length, await call(header, { sessionKey })];
}

test('packages are sent and unpacked once, and again after a cleaner removes them', async () => {
  const [first, edited] = [await packLargeProject('a'), await packLargeProject('b')];
  expect(await uploadAndCall(first, 'one')).toEqual([3, `a${dataHash}`]);
  expect(await uploadAndCall(first, 'two')).toEqual([0, `a${dataHash}`]);
  expect(await uploadAndCall(edited, 'three')).toEqual([1, `b${dataHash}`]);
  expect(
    findInCache('*/node_modules/large/data').filter((path) => !/-\d+_\d+\//.test(path)),
  ).toHaveLength(1);
  rmSync(findInCache('')[0], { recursive: true });
  expect(await uploadAndCall(first, 'one')).toEqual([3, `a${dataHash}`]);
});

test('a chunk that was not requested is rejected', async () => {
  const header = encodeHeader(readDescription(await packLargeProject('c')));
  const stream = client.openStream(createCallInit(header, 'f'));
  await stream.next();
  const responses = await stream.send(createDataRequest(randomBytes(9))).readToEnd();
  expect(responses[0].message).toContain('is not among InitResult.missing_chunks');
});

test('a served bundle is read again after a cleaner removes its chunks', async () => {
  using directory = createDirectoryWith({ 'bundle.js': await packLargeProject('') });
  await using worker = await startWorker([join(directory.path, 'bundle.js')], {
    env: { TMPDIR: directory.path },
  });
  using servedClient = new WorkerClient(worker.address);
  rmSync(findInCache('', directory.path)[0], { recursive: true });
  const init = createInit({ ...schemas, udf: { format: 'tsudf', name: 'f' } });
  expect((await runStream(servedClient, init, '')).values).toEqual([dataHash]);
});

/** Returns a bundle whose code archive has `entries`, each with no content. */
function createBundle(entries, { size, frame } = {}) {
  const index = toBinary(ArchiveIndexSchema, create(ArchiveIndexSchema, { entries }));
  const archive = Buffer.concat([new Uint8Array(Uint32Array.of(index.length).buffer), index]);
  frame ??= zstdCompressSync(archive);
  const chunks = [{ hash: hash('sha256', frame), size: frame.length }];
  const contents = { code: { size: BigInt(size ?? archive.length), chunks } };
  const description = create(ModuleDescriptionSchema, { sourceName: 'main.ts', contents });
  return Buffer.concat([encodeHeader(description), encodeChunkLine(frame)]);
}

const createLink = (path, target) => ({ path, target, kind: EntryKind.LINK });
const valid = await packProject({ 'main.ts': createSource('1') });
const escapePath = join(temporary.path, 'escaped');

test.each([
  ['a parent segment', createBundle([{ path: '../../../escaped' }]), 'is not allowed'],
  ['an absolute path', createBundle([{ path: escapePath }]), 'is not allowed'],
  ['a backslash', createBundle([{ path: '..\\escaped' }]), 'is not allowed'],
  ['a link to a parent', createBundle([createLink('a', '../..')]), 'is not allowed'],
  ['a link to an absolute path', createBundle([createLink('a', temporary.path)]), 'is not allowed'],
  [
    'a path through a link',
    createBundle([createLink('a/b', ''), createLink('a/b/c', '')]),
    'two entries at the path "a/b"',
  ],
  ['a repeated path', createBundle([{ path: 'a' }, { path: 'a' }]), 'two entries'],
  [
    'a file larger than its archive',
    createBundle([{ path: 'a', size: 2 ** 31 }]),
    'sizes that differ',
  ],
  [
    'a chunk that expands too far',
    createBundle([], { frame: zstdCompressSync(Buffer.alloc(2 ** 26)) }),
    'declared size',
  ],
  [
    'a declared size over the limit',
    createBundle([], { size: 2 ** 30 + 1 }),
    'the limit is 1073741824',
  ],
  ['no entry module', createBundle([{ path: 'a' }]), 'lacks main.ts'],
  ['a cut line', valid.subarray(0, -20), 'Line 2 of the bundle is corrupt'],
  [
    'a missing line',
    Buffer.concat([encodeHeader(readDescription(valid)), Buffer.from('\n')]),
    'is truncated',
  ],
])('a bundle with %s is refused', async (_, bundle, message) => {
  expect(await call(bundle)).toContain(message);
  expect(existsSync(escapePath)).toBe(false);
});

test('a bundle that was saved with a BOM and CRLF runs', async () => {
  expect(
    await call(Buffer.from(`\uFEFF${Buffer.from(valid).toString().replaceAll('\n', '\r\n')}`)),
  ).toBe('1');
});

test('the cache evicts old, abandoned and surplus entries, but none that may be in use', () => {
  const size = 1.5 * 2 ** 30;
  const agesInMinutes = {
    [`active_${size}`]: 1,
    'active.tmp': 2,
    'abandoned.tmp': 20,
    [`recent_${size}`]: 30,
    [`surplus_${size}`]: 40,
  };
  using cache = createDirectoryWith();
  const trimAndList = (ages) => {
    for (const [name, ageInMinutes] of Object.entries(ages)) {
      const time = new Date(Date.now() - ageInMinutes * 60_000);
      writeFileSync(join(cache.path, name), '');
      utimesSync(join(cache.path, name), time, time);
    }
    trimCache(cache.path);
    return readdirSync(cache.path).sort();
  };
  const expected = ['active.tmp', `active_${size}`, `recent_${size}`];
  expect(trimAndList(agesInMinutes)).toEqual(expected);
  expect(trimAndList({ expired: 8 * 24 * 60 })).toEqual(expected);
});
