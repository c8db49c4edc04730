// The worker continues after rotated credentials, removed directories and replaced code.
import {
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { credentials } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { compileBundle } from '../../src/bundler/index.ts';
import { buildProject } from '../bundler/support.ts';
import { createDirectoryWith } from '../support/process.ts';
import { createBatch, buildFixture, createCallInit, runStream, readValues } from './requests.ts';
import { createCredentials } from './credentials.ts';
import { createDataRequest, WorkerClient, FINISH } from './client.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const callToUpper = async (client) =>
  (await runStream(client, createCallInit(bundle, 'to_upper'), 'a')).values;

test('rotated credentials apply without a restart', async () => {
  using oldFiles = createCredentials();
  using newFiles = createCredentials();
  // The layout of a Kubernetes Secret: each file is a link through `..data`, which is swapped.
  using mount = createDirectoryWith();
  const swapTo = ({ file }) => {
    symlinkSync(dirname(file('token')), join(mount.path, '..data_tmp'));
    renameSync(join(mount.path, '..data_tmp'), join(mount.path, '..data'));
  };
  swapTo(oldFiles);
  const flags = {
    'token-file': 'token',
    'tls-cert': 'server.pem',
    'tls-key': 'server.key',
    'tls-client-ca': 'ca.pem',
  };
  const args = Object.entries(flags).flatMap(([flag, name]) => {
    symlinkSync(join('..data', name), join(mount.path, name));
    return [`--${flag}`, join(mount.path, name)];
  });
  await using worker = await startWorker(['--listen', 'localhost:0', ...args]);
  const readFiles = ({ file }, ...names) => names.map((name) => readFileSync(file(name)));
  const createTls = (server, client) =>
    credentials.createSsl(
      ...readFiles(server, 'ca.pem'),
      ...readFiles(client, 'client.key', 'client.pem'),
    );
  const newTls = createTls(newFiles, newFiles);
  const callOnce = async (token, tls) => {
    using client = new WorkerClient(worker.address, { token, credentials: tls });
    return await callToUpper(client);
  };

  using oldClient = new WorkerClient(worker.address, {
    token: oldFiles.token,
    credentials: createTls(oldFiles, oldFiles),
  });
  const stream = oldClient.openStream(createCallInit(bundle, 'to_upper'));
  await stream.next();
  swapTo(newFiles);
  expect(await callOnce(newFiles.token, newTls)).toEqual(['A']);
  await expect(callOnce(oldFiles.token, newTls)).rejects.toThrow('UNAUTHENTICATED');
  await expect(callOnce(newFiles.token, createTls(newFiles, oldFiles))).rejects.toThrow(
    'UNAVAILABLE',
  );
  expect(
    readValues(await stream.send(createDataRequest(createBatch('b')), FINISH).readToEnd()),
  ).toEqual(['B']);
  // Its connection was closed, and the handshake of a new one fails before the token is checked.
  await expect(callToUpper(oldClient)).rejects.toThrow('UNAVAILABLE');

  for (const name of Object.values(flags)) {
    const path = newFiles.file(name);
    const contents = readFileSync(path);
    for (const corruptFile of [
      () => writeFileSync(path, contents.subarray(0, contents.length / 3)),
      () => rmSync(path),
    ]) {
      corruptFile();
      expect(await callOnce(newFiles.token, newTls)).toEqual(['A']);
    }
    writeFileSync(path, contents);
  }
  expect(worker.getLogText()).toContain('The previous credentials stay in use');
});

test('the socket, the temporary directory and data files are restored', async () => {
  const reader = await buildProject({
    'data.txt': 'contents',
    'main.ts': `import { mkdtempSync, readFileSync } from 'node:fs';
      import { tmpdir } from 'node:os';
      import { t, udf } from 'tsudf';
      export const read_file = udf.scalar({ args: [t.string], returns: t.string, run() {
        mkdtempSync(tmpdir() + '/own-');
        return readFileSync(new URL('data.txt', import.meta.url), 'utf8');
      } });`,
  });
  using root = createDirectoryWith();
  const directory = join(root.path, 'tmp');
  const socketPath = join(directory, 'run/worker.sock');
  mkdirSync(dirname(socketPath), { recursive: true, mode: 0o700 });
  await using worker = await startWorker(['--listen', `unix:${socketPath}`], {
    env: { TMPDIR: directory },
  });
  const callReader = async (sessionKey) => {
    using client = new WorkerClient(worker.address);
    const { values, error } = await runStream(
      client,
      createCallInit(reader, 'read_file', { sessionKey }),
      '',
    );
    return error?.message ?? values[0];
  };
  expect(await callReader('first')).toBe('contents');
  rmSync(globSync(join(directory, '**/data.txt'))[0]);
  expect(await callReader('first')).toBe('contents');

  for (const sessionKey of ['first', 'second']) {
    rmSync(directory, { recursive: true });
    await expect.poll(() => existsSync(socketPath)).toBe(true);
    expect(await callReader(sessionKey)).toBe('contents');
  }
  const paths = [socketPath, dirname(socketPath), ...globSync(join(directory, 'tsudf-worker-*'))];
  expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700, 0o700]);

  rmSync(directory, { recursive: true });
  worker.process.kill('SIGTERM');
  expect(await worker.exited).toBe(0);
});

test('replaced code is disposed of in all threads of its session, and of no other session', async () => {
  await using worker = await startWorker(['--processes', '2']);
  const eventsPath = join(worker.directory, 'events');
  const readEvents = () => readFileSync(eventsPath, 'utf8').trim().split('\n');
  const countEvents = (event) => readEvents().filter((line) => line === event).length;
  const [oldCode, newCode] = await Promise.all(
    ['old', 'new'].map((version) =>
      compileBundle(
        `import { appendFileSync } from 'node:fs';
        import { t, udf } from 'tsudf';
        const record = (event) => appendFileSync(${JSON.stringify(eventsPath)}, event + ' ${version}\\n');
        const define = () => udf.scalar({ args: [t.string], returns: t.string, setup({ defer }) {
          record('open');
          defer(() => record('close'));
          return (text) => text;
        } });
        export const f = define(), g = define();`,
        { sourceName: 'module.ts' },
      ),
    ),
  );
  // Each connection goes to another process.
  using first = new WorkerClient(worker.address);
  using second = new WorkerClient(worker.address);
  const openStream = async (client, name, sessionKey = 'session') => {
    const stream = client.openStream(createCallInit(oldCode, name, { sessionKey }));
    await stream.next();
    await stream.send(createDataRequest(createBatch('a'))).next();
    return stream;
  };
  const streams = [];
  for (const args of [
    [first, 'f'],
    [first, 'f'],
    [first, 'f'],
    [second, 'f'],
    [first, 'f', 'other'],
  ]) {
    streams.push(await openStream(...args));
  }
  const [busy, ...others] = streams;
  for (const stream of others) await stream.send(FINISH).readToEnd();
  await runStream(first, createCallInit(oldCode, 'g'), 'a');
  expect(readEvents()).toEqual(Array(6).fill('open old'));

  await runStream(first, createCallInit(newCode, 'f'), 'a');
  expect(readEvents().indexOf('open new')).toBeGreaterThanOrEqual(6 + 3);
  await expect.poll(() => countEvents('close old')).toBe(4);
  await busy.send(FINISH).readToEnd();
  await expect.poll(() => countEvents('close old')).toBe(5);
  await runStream(first, createCallInit(oldCode, 'f', { sessionKey: 'other' }), 'a');
  expect([countEvents('open old'), countEvents('close new')]).toEqual([6, 0]);

  // A query that still has the old code alternates with the new, and the setups stop repeating.
  const runAlternately = async () => {
    for (const code of Array(4).fill([oldCode, newCode]).flat()) {
      const init = createCallInit(code, 'f', { sessionKey: 'third' });
      expect((await runStream(second, init, 'a')).values).toEqual(['a']);
    }
    return readEvents().length;
  };
  expect(await runAlternately()).toBe(await runAlternately());
});
