// The parts of a stream that tsudf adds to Spark's protocol: see stream.proto.
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, type Settings } from 'node:http2';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { buildProject } from '../bundler/support.ts';
import { encodeMetadataBatch, readBatchMetadata } from '../../src/arrow/index.ts';
import { readDescription } from '../../src/modules/index.ts';
import { CANCEL, createDataRequest, FINISH, type StreamResponse, WorkerClient } from './client.ts';
import {
  buildFixture,
  type CallOptions,
  createBatch,
  createCallInit,
  createCompileInit,
  createParameterizedInit,
  createRows,
  finishStream,
  FIXTURE,
  readInitResult,
  readValues,
  runStream,
  startStream,
} from './requests.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const bundleHash = hash('sha256', bundle);
const env = { TZ: 'Asia/Tokyo', LC_ALL: 'de_DE.UTF-8' };
const worker = await startWorker(['--shared-memory-dir', '{dir}', '--max-streams', '3'], { env });
const client = new WorkerClient(worker.address);
afterAll(() => worker[Symbol.asyncDispose]());

const runCall = (name: string, options?: CallOptions) =>
  runStream(client, createCallInit(bundle, name, options), 'a');
const getResult = async (name: string, options?: CallOptions) =>
  (await runCall(name, options)).values[0]!;

/** Returns the InitResponse of a "compile" request. */
async function compileSource(source: Uint8Array): Promise<StreamResponse> {
  const stream = client.openStream(createCompileInit(source, 'module.ts'));
  const response = await stream.next();
  const [terminator] = await stream.send(response.errorKind ? CANCEL : FINISH).readToEnd();
  expect(terminator!.kind).toBe(response.errorKind ? 'cancel' : 'finish');
  return response;
}

test("functions run in UTC and en-US, regardless of the host's settings", async () => {
  expect(JSON.parse(await getResult('get_locale'))).toMatchObject({
    timeZone: 'UTC',
    locale: 'en-US',
  });
});

test('a thread is reused by its session, and by no other', async () => {
  const callCounts = [];
  for (const sessionKey of ['a', 'a', 'b', 'a']) {
    callCounts.push(await getResult('count_calls', { sessionKey }));
  }
  expect(callCounts).toEqual(['1', '2', '1', '3']);
});

test('a blob is uploaded once, and only its session can use it', async () => {
  const getMissingBlobs = async (sessionKey: string) => {
    const stream = client.openStream(
      createCallInit(bundle, 'to_upper', { sessionKey, blob: 'listed' }),
    );
    const { missingBlobs } = readInitResult(await stream.next());
    await stream.send(CANCEL).readToEnd();
    return missingBlobs;
  };
  expect(await getMissingBlobs('c')).toEqual([bundleHash]);
  await runCall('to_upper', { sessionKey: 'c' });
  expect(await getResult('to_upper', { sessionKey: 'c', blob: 'listed' })).toBe('A');
  expect(await getMissingBlobs('d')).toEqual([bundleHash]);
  const { error } = await runCall('to_upper', { sessionKey: 'd', blob: 'served' });
  expect(error!.message).toContain('does not serve the module of to_upper');
});

test('a thread that has received a bundle can load it after a failure, and compile it later', async () => {
  const failsOnce = await buildProject({
    'main.ts': `${readFileSync(FIXTURE)}
      if (process.env.TSUDF_CACHE_DIR?.includes('tsudf-worker-') && !globalThis.hasFailed)
        throw new Error((globalThis.hasFailed = 'first load'));`,
  });
  const init = createCallInit(failsOnce, 'to_upper');
  expect((await runStream(client, init, 'a')).error!.message).toContain('first load');
  expect((await runStream(client, init, 'a')).values).toEqual(['A']);
  const { controlResult } = readInitResult(await compileSource(failsOnce));
  expect(Buffer.compare(controlResult, failsOnce)).toBe(0);
});

test('a blob that does not match its hash is rejected', async () => {
  const blobs = [{ hash: bundleHash, size: 3n, attached: true }];
  const value = { stages: [{ calls: [{ moduleHash: bundleHash }] }] };
  const init = createParameterizedInit(
    { request: { case: 'stages', value }, blobs },
    Buffer.from('abc'),
  );
  expect((await runStream(client, init)).error).toMatchObject({
    kind: 'init',
    errorKind: 'protocol',
    message: expect.stringContaining('do not match'),
  });
});

test('another stream version is rejected with both versions', async () => {
  const { error } = await runCall('to_upper', { version: 3 });
  expect(error!.message).toMatch(/version 3.*tsudf \d.*version 2/);
});

test('an unknown control method is rejected', async () => {
  const init = createParameterizedInit({
    request: { case: 'control', value: { method: 'toString' } },
  });
  expect((await runStream(client, init)).error!.message).toContain('"toString" does not exist');
});

test('"compile" returns a bundle, or an error with its line', async () => {
  const { controlResult } = readInitResult(await compileSource(readFileSync(FIXTURE)));
  expect(readDescription(controlResult).functions.map(({ name }) => name)).toContain('to_upper');
  expect((await compileSource(Buffer.from('\nconst = 1'))).message).toContain('module.ts:2');
});

test('a stream over --max-streams is rejected as retryable', async () => {
  const init = createCallInit(bundle, 'to_upper');
  const streams = await Promise.all([1, 2, 3].map(() => startStream(client, init)));
  const { error } = await runCall('to_upper');
  expect(error!.message).toContain('limit of 3 streams');
  expect(readInitResult(error!).retryable).toBe(true);
  for (const stream of streams) await finishStream(stream);
  expect(await getResult('to_upper')).toBe('A');
});

test('a client that stops reading blocks only its own stream, which is not a stall', async () => {
  const stream = await startStream(
    client,
    createCallInit(bundle, 'repeat_x', { stallTimeoutMs: 1000n }),
  );
  const request = createRows(`${2 ** 20}`.padEnd(2 ** 20));
  let sentCount = 0;
  for (let index = 0; index < 120; index++) stream.call.write(request, () => sentCount++);
  // The two windows of 16 MiB between the server process and the thread fill up.
  await expect.poll(() => sentCount).toBeGreaterThan(32);
  // Another stream runs meanwhile, until a longer stall timeout than the first stream's expires.
  const { error } = await runCall('never_resolve', { stallTimeoutMs: 1300n });
  expect(error!.message).toContain('finished no row');
  expect(sentCount).toBeLessThan(100);
  expect(await finishStream(stream)).toHaveLength(120);
});

test('a Cancel is read although the input window of a blocked thread is full', async () => {
  const stream = await startStream(client, createCallInit(bundle, 'loop_forever'));
  await stream.send(createRows('')).next();
  const request = createRows('x'.repeat(17 * 2 ** 20));
  const responses = await stream.send(request, CANCEL).readToEnd();
  expect(responses.at(-1)).toMatchObject({ kind: 'cancel', errorKind: undefined });
});

// By default, nghttp2 closes a connection after 1,000 resets and another 33 per second.
test('many quick resets leave the other streams of a connection running', async () => {
  const runningStream = await startStream(client, createCallInit(bundle, 'to_upper'));
  for (let count = 0; count < 1600; count++) {
    const stream = client.openStream(CANCEL);
    await once(stream.call, 'metadata');
    stream.call.cancel();
  }
  expect(await finishStream(runningStream, 'a')).toEqual(['A']);
});

test("the HTTP/2 receive windows are larger than grpc-js's defaults", async () => {
  const path = worker.address.slice('unix:'.length);
  const session = connect('http://localhost', { createConnection: () => createConnection(path) });
  const [settings] = (await once(session, 'remoteSettings')) as [Settings];
  expect(settings).toMatchObject({ initialWindowSize: 4 * 2 ** 20, maxFrameSize: 2 ** 20 });
  await expect.poll(() => session.state.remoteWindowSize).toBeGreaterThan(2 ** 24);
  session.destroy();
});

describe('the shared-memory transport', () => {
  const requestPath = join(worker.directory, 'requests');
  const responsePath = join(worker.directory, 'responses');
  const largeBatch = createBatch('a'.repeat(40_000));
  const createReference = (length: number) =>
    createDataRequest(encodeMetadataBatch({ region: { offset: 8n, length: BigInt(length) } }));
  const readRegion = ({ offset, length }): StreamResponse => {
    const bytes = readFileSync(responsePath).subarray(Number(offset), Number(offset + length));
    return { kind: 'data', data: new Uint8Array(bytes) };
  };

  async function openSharedStream(paths = {}) {
    writeFileSync(requestPath, Buffer.concat([Buffer.alloc(8), largeBatch]));
    writeFileSync(responsePath, '');
    const sharedMemory = { requestPath, responsePath, capacity: 100_000n, ...paths };
    const stream = client.openStream(createCallInit(bundle, 'to_upper', { sharedMemory }));
    return { stream, isAccepted: readInitResult(await stream.next()).sharedMemoryAccepted };
  }

  test('carries large batches up to its capacity, and reuses consumed regions', async () => {
    const { stream, isAccepted } = await openSharedStream();
    expect(isAccepted).toBe(true);
    const locations = [];
    for (const consumedCount of [0, 0, 0, 1]) {
      writeFileSync(requestPath, Uint32Array.of(consumedCount), { flag: 'r+' });
      let response = await stream.send(createReference(largeBatch.length)).next();
      while (readBatchMetadata(response.data!)?.report) response = await stream.next();
      const { region } = readBatchMetadata(response.data!)!;
      locations.push(region ? (region.offset === 8n ? 'first region' : 'later region') : 'gRPC');
      expect(readValues([region ? readRegion(region) : response])).toEqual(['A'.repeat(40_000)]);
    }
    expect(locations).toEqual(['first region', 'later region', 'gRPC', 'first region']);
    expect(readFileSync(responsePath).readUint32LE(0)).toBe(4);
    await finishStream(stream);
  });

  test.each([90_000, 2 ** 40])(
    'rejects a region of %d bytes past the end of the file',
    async (length) => {
      const { stream } = await openSharedStream();
      const responses = await stream.send(createReference(length)).readToEnd();
      expect(responses.find(({ kind }) => kind === 'error')).toMatchObject({
        errorKind: 'protocol',
        message: expect.stringContaining(`no region of ${length} bytes`),
      });
    },
  );

  test('is declined for a file outside --shared-memory-dir, and the stream still runs', async () => {
    const outsidePath = join(worker.directory, 'other/file');
    mkdirSync(join(worker.directory, 'other'));
    writeFileSync(outsidePath, '');
    symlinkSync(outsidePath, join(worker.directory, 'link'));
    const names = ['other/file', 'other/../other/file', 'link', 'missing'];
    for (const name of names) {
      const { stream, isAccepted } = await openSharedStream({
        responsePath: `${worker.directory}/${name}`,
      });
      expect(isAccepted).toBe(false);
      expect(await finishStream(stream.send(createDataRequest(largeBatch)))).toEqual([
        'A'.repeat(40_000),
      ]);
    }
  });
});
