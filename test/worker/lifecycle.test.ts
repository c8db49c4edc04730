import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromBinary } from '@bufbuild/protobuf';
import { expect, test } from 'vitest';
import { Health } from '../../src/generated/grpc/health_pb.ts';
import { ServedModuleListSchema } from '../../src/generated/tsudf/stream_pb.ts';
import { isRunning } from '../support/process.ts';
import { createDecoder, FINISH, summarizeResponses, WorkerClient } from './client.ts';
import {
  buildFixture,
  createCallInit,
  createCompileInit,
  createParameterizedInit,
  createRows,
  finishStream,
  FIXTURE,
  getThreadId,
  readInitResult,
  readLogs,
  readValues,
  runStream,
  startStream,
} from './requests.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const toUpperInit = createCallInit(bundle, 'to_upper');
const getProcessId = async (client: WorkerClient) => (await getThreadId(client, bundle)).pid;

test('connections are distributed over the processes, and a dead process is replaced', async () => {
  await using worker = await startWorker(['--cores', '8', '--memory', '2g']);
  const [first, second] = [new WorkerClient(worker.address), new WorkerClient(worker.address)];
  const pids = [await getProcessId(first), await getProcessId(second)];
  expect(new Set(worker.listProcessIds())).toEqual(new Set(pids));
  const stream = await startStream(first, toUpperInit);
  process.kill(pids[0]!, 'SIGKILL');
  await expect(stream.readToEnd()).rejects.toThrow(/UNAVAILABLE|CANCELLED|INTERNAL/);
  const listNewPids = () => worker.listProcessIds().filter((pid) => !pids.includes(pid));
  await expect.poll(listNewPids).toHaveLength(1);
  // A new process receives connections only when it is ready.
  await expect.poll(() => getProcessId(new WorkerClient(worker.address))).toBe(listNewPids()[0]);
});

test('after SIGTERM a running stream finishes, and the probes report the shutdown', async () => {
  await using worker = await startWorker(['--probes', '127.0.0.1:0']);
  const client = new WorkerClient(worker.address);
  const getStatus = async (path: string) =>
    (await fetch(`http://${worker.log[0]!.probes}${path}`)).status;
  const stream = await startStream(client, toUpperInit);
  expect([await getStatus('/livez'), await getStatus('/readyz')]).toEqual([200, 200]);
  expect(await client.callUnary(Health, 'check', {})).toMatchObject({ status: 1 });
  await expect(client.callUnary(Health, 'check', { service: 'other' })).rejects.toThrow(
    'NOT_FOUND',
  );
  const decode = createDecoder(Health.method.watch.output);
  const statuses = client.grpcClient
    .makeServerStreamRequest('/grpc.health.v1.Health/Watch', Buffer.from, decode, '')
    [Symbol.asyncIterator]();
  expect((await statuses.next()).value).toMatchObject({ status: 1 });

  worker.process.kill('SIGTERM');
  expect((await statuses.next()).value).toMatchObject({ status: 2 });
  expect([await getStatus('/livez'), await getStatus('/readyz')]).toEqual([200, 503]);
  expect(await finishStream(stream, 'a')).toEqual(['A']);
  expect(await worker.exited).toBe(0);
});

test('a stream that exceeds --drain-timeout fails with the reason', async () => {
  await using worker = await startWorker(['--drain-timeout', '100ms']);
  const stream = await startStream(new WorkerClient(worker.address), toUpperInit);
  worker.process.kill('SIGTERM');
  expect(await stream.readToEnd()).toContainEqual(
    expect.objectContaining({ errorKind: 'worker', message: 'The worker was shut down.' }),
  );
  expect(await worker.exited).toBe(0);
});

test.each(['stdin closes', 'the supervisor is killed'])(
  'every process exits when %s',
  async (event) => {
    await using worker = await startWorker(['--parent-stdin']);
    const client = new WorkerClient(worker.address);
    const stream = await startStream(client, createCallInit(bundle, 'loop_forever'));
    await stream.send(createRows('')).next();
    const pids = [worker.process.pid!, ...worker.listProcessIds()];
    expect(pids.filter(isRunning).length).toBeGreaterThan(1);
    if (event === 'stdin closes') worker.process.stdin!.end();
    else worker.process.kill('SIGKILL');
    await expect.poll(() => pids.filter(isRunning), { timeout: 20_000 }).toEqual([]);
  },
);

test('an idle thread is shut down, and its setups are disposed of', async () => {
  await using worker = await startWorker(['--idle-timeout', '1s']);
  const path = join(worker.directory, 'output');
  await runStream(
    new WorkerClient(worker.address),
    createCallInit(bundle, 'write_on_dispose'),
    path,
  );
  await expect.poll(() => existsSync(path) && readFileSync(path, 'utf8')).toBe('disposed');
});

test('current and earlier secrets are redacted from uncaught errors and failed clean-ups', async () => {
  await using worker = await startWorker();
  const client = new WorkerClient(worker.address);
  const leakSecret = (key: string, trigger = '') =>
    runStream(client, createCallInit(bundle, 'leak_secret', { secrets: { key } }), trigger);
  const path = join(worker.directory, 'reject');
  await leakSecret('hunter1');
  const { responses } = await leakSecret('hunter2', path);
  expect(readLogs(responses)[0]!.message).toContain('closing [secret]');
  // The rejection shuts the idle thread down, which runs the failing clean-up.
  writeFileSync(path, '');
  await expect
    .poll(worker.getLogText)
    .toMatch(/unhandled \[secret\].*clean-up.*closing \[secret\]/s);
  expect((await leakSecret('hunter2', 'now')).error!.message).toContain('unhandled [secret]');
  expect(worker.getLogText()).not.toContain('hunter');
});

test('over the memory budget, idle threads are shut down before any stream fails', async () => {
  await using worker = await startWorker(['--memory', '500m']);
  const client = new WorkerClient(worker.address);
  const createRetainInit = (sessionKey: string) =>
    createCallInit(bundle, 'retain_memory', { sessionKey });
  expect((await runStream(client, createRetainInit('idle'), '250')).values).toEqual(['250']);
  const path = join(worker.directory, 'output');
  await runStream(client, createCallInit(bundle, 'write_on_dispose', { sessionKey: 'idle' }), path);
  const stream = await startStream(client, createRetainInit('busy'));
  stream.send(createRows('250'));
  await expect.poll(() => existsSync(path)).toBe(true);
  const responses = await stream.send(FINISH).readToEnd();
  expect([readValues(responses), responses.at(-1)!.kind]).toEqual([['250'], 'finish']);
});

test('served modules need no upload, and --served-only rejects all other code', async () => {
  await using worker = await startWorker([FIXTURE], { env: { TSUDF_SERVED_ONLY: 'TRUE' } });
  const client = new WorkerClient(worker.address);
  const listStream = client.openStream(
    createParameterizedInit({ request: { case: 'control', value: { method: 'listServed' } } }),
  );
  const { controlResult } = readInitResult(await listStream.next());
  const [module] = fromBinary(ServedModuleListSchema, controlResult).modules;
  expect(summarizeResponses(await listStream.send(FINISH).readToEnd())).toEqual(['finish']);
  expect(module!.description!.functions.map(({ name }) => name)).toContain('to_upper');
  const servedInit = createCallInit(bundle, 'to_upper', { blob: 'served' });
  expect((await runStream(client, servedInit, 'a')).values).toEqual(['A']);
  const otherBundle = Buffer.concat([bundle, Buffer.from('\n')]);
  for (const init of [
    createCallInit(otherBundle, 'to_upper'),
    createCompileInit(otherBundle, 'other.ts'),
  ]) {
    expect((await runStream(client, init)).error!.message).toContain('--served-only');
  }
});

test("a dead worker's socket is reused, but not a live worker's socket or a file", async () => {
  await using liveWorker = await startWorker();
  const listenOn = (name: string) =>
    startWorker(['--listen', `unix:${join(liveWorker.directory, name)}`]);
  await expect(listenOn('worker.sock')).rejects.toThrow('already in use');
  writeFileSync(join(liveWorker.directory, 'file'), 'contents');
  await expect(listenOn('file')).rejects.toThrow('already in use');
  const deadWorker = await listenOn('other.sock');
  deadWorker.process.kill('SIGKILL');
  await deadWorker.exited;
  await using nextWorker = await listenOn('other.sock');
  const pid = await getProcessId(new WorkerClient(nextWorker.address));
  expect(nextWorker.listProcessIds()).toContain(pid);
});

test.each<[string[], NodeJS.ProcessEnv, string]>([
  [['--listen', '7070'], {}, 'unix:PATH or HOST:PORT'],
  [['--listen', `unix:{dir}/${'s'.repeat(120)}`], {}, "a socket's path may have at most"],
  [['--memory', '64m'], {}, 'too small'],
  [[], { TSUDF_MEMORY: 'lots' }, 'TSUDF_MEMORY'],
  [[], { TSUDF_SERVED_ONLY: 'maybe' }, 'TSUDF_SERVED_ONLY must be true or false'],
  [['--idle-timeout', '5'], {}, 'such as 30s'],
  [['--processes', '0'], {}, 'an integer'],
  [['--served-only'], {}, 'requires at least one module'],
  [['{dir}/missing.ts'], {}, 'missing.ts'],
  [[join(FIXTURE, '../throws-on-load.ts')], {}, 'throws-on-load.ts:2: Error: no configuration'],
])('the arguments %j with the environment %j fail at startup', async (args, env, message) => {
  await expect(startWorker(args, { env })).rejects.toThrow(message);
});
