// Some of these faults also run through Spark, in test/spark/operations/faults.ts.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { CANCEL, summarizeResponses, WorkerClient } from './client.ts';
import { FAULTS, findFixtureLine, STALLS } from './expected-faults.ts';
import {
  buildFixture,
  type CallOptions,
  createCallInit,
  createRows,
  finishStream,
  getThreadId,
  readLogs,
  readValues,
  runStream,
  startStream,
} from './requests.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const worker = await startWorker(['--memory', '400m', '--max-stall-timeout', '1min']);
const client = new WorkerClient(worker.address);
afterAll(() => worker[Symbol.asyncDispose]());

const callFunction = (name: string, values = ['x'], options?: CallOptions) =>
  runStream(client, createCallInit(bundle, name, options), ...values);
const startCall = (name: string, options?: CallOptions) =>
  startStream(client, createCallInit(bundle, name, options));
/** This also warms a thread up, so that a short stall timeout does not include its start. */
const getThread = (sessionKey = 'session') => getThreadId(client, bundle, sessionKey);

const { leaks, otherFaults } = Object.groupBy(Object.entries({ ...STALLS, ...FAULTS }), ([name]) =>
  name.startsWith('leak') ? 'leaks' : 'otherFaults',
);

// A process that cannot return the leaked memory to the OS is replaced. It refuses new streams
// meanwhile, so each case has its own worker, and retries as the plugin does.
test.each(leaks)('%s fails only its stream', async (name, phrases) => {
  await using leakingWorker = await startWorker(['--memory', '400m']);
  using leakingClient = new WorkerClient(leakingWorker.address);
  const { error } = await runStream(leakingClient, createCallInit(bundle, name), 'x');
  expect(error).toMatchObject({ kind: 'error', errorKind: 'user' });
  for (const phrase of [name, ...phrases]) expect(error!.message).toContain(phrase);
  await expect.poll(() => getThreadId(leakingClient, bundle, 'session')).toHaveProperty('pid');
});

test.each(otherFaults)('%s fails only its stream', async (name, phrases) => {
  const { pid } = await getThread();
  const { error } = await callFunction(name, ['x'], {
    stallTimeoutMs: name in STALLS ? 1000n : 0n,
  });
  expect(error).toMatchObject({ kind: 'error', errorKind: 'user' });
  for (const phrase of [name, ...phrases]) expect(error!.message).toContain(phrase);
  expect((await getThread()).pid).toBe(pid);
});

test("a killed thread's logs arrive, followed by a warning with its stack and the error", async () => {
  await getThread();
  const udf = 'loop_forever';
  const { responses } = await callFunction(udf, ['x'], { stallTimeoutMs: 2000n });
  expect(readLogs(responses)).toMatchObject([
    { udf, message: 'started' },
    { udf, level: 'WARNING', message: expect.stringContaining(findFixtureLine(udf)) },
    { udf, level: 'ERROR', context: { arguments: "'x'" } },
  ]);
});

test('with hide_values, a stall shows no argument', async () => {
  await getThread();
  const options = { stallTimeoutMs: 1000n, hideValues: true };
  const { error, responses } = await callFunction('loop_forever', ['Ann Smith'], options);
  expect(error!.message).toContain(findFixtureLine('loop_forever'));
  expect(inspect([error, readLogs(responses)], { depth: null })).not.toContain('Smith');
});

test('neither a slow function that finishes rows nor an idle client is a stall', async () => {
  await Promise.all([getThread(), getThread('idle')]);
  const idleStream = await startCall('to_upper', { sessionKey: 'idle', stallTimeoutMs: 1000n });
  // These rows take 2 s, which exceeds both timeouts.
  const rows = Array(40).fill('50');
  expect((await callFunction('busy_wait_ms', rows, { stallTimeoutMs: 1000n })).values).toEqual(
    rows,
  );
  expect(await finishStream(idleStream, 'a')).toEqual(['A']);
});

test("--max-stall-timeout overrides the session's timeout", async () => {
  await using cappedWorker = await startWorker(['--max-stall-timeout', '1s']);
  const init = createCallInit(bundle, 'never_resolve');
  const { error } = await runStream(new WorkerClient(cappedWorker.address), init, 'x');
  expect(error!.message).toContain("1 s (the worker's --max-stall-timeout)");
});

test.each([
  ['loop_forever', 'x'],
  ['block_in_native', '4'],
])('Cancel gets a response while %s blocks the thread', async (name, argument) => {
  const thread = await getThread(name);
  const stream = await startCall(name, { sessionKey: name });
  stream.send(createRows(argument));
  while (readLogs([await stream.next()]).length === 0);
  expect(summarizeResponses(await stream.send(CANCEL).readToEnd())).toEqual(['cancel']);
  expect(await getThread(name)).not.toEqual(thread);
});

test('a thread that stops when its gRPC call is cancelled is reused', async () => {
  const countEndedStreams = async () =>
    (await client.getHeartbeatMetrics()).tsudf_stream_duration_seconds_count!;
  const [thread, endedCount] = [await getThread('cancelled'), await countEndedStreams()];
  const stream = await startCall('busy_wait_ms', { sessionKey: 'cancelled' });
  stream.send(createRows(...Array(10_000).fill('10')));
  while (readValues([await stream.next()]).length === 0);
  stream.call.cancel();
  await expect.poll(countEndedStreams).toBe(endedCount + 1);
  expect(await getThread('cancelled')).toEqual(thread);
});

test("an ended stream's uncaught error shuts the thread down, but not the running stream", async () => {
  const options = { sessionKey: 'late error' };
  const path = join(worker.directory, 'throw');
  const thread = await getThread(options.sessionKey);
  await callFunction('throw_later', [path], options);
  const stream = await startCall('get_thread_id', options);
  writeFileSync(path, '');
  await expect.poll(worker.getLogText).toContain('Function throw_later failed');
  expect(await finishStream(stream, '')).toEqual([`${thread.pid}/${thread.threadId}`]);
  expect(await getThread(options.sessionKey)).not.toEqual(thread);
});

test("an ended stream's infinite loop does not block the next stream", async () => {
  const options = { sessionKey: 'late loop' };
  const path = join(worker.directory, 'loop');
  await callFunction('loop_later', [path], options);
  writeFileSync(path, '', { flag: 'a' });
  await expect.poll(() => readFileSync(path, 'utf8')).toBe('looping');
  expect((await callFunction('to_upper', ['a'], options)).values).toEqual(['A']);
});
