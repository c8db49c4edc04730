// The base protocol's data, payloads, secrets and metrics.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import {
  createChunk,
  createDataRequest,
  FINISH,
  type Init,
  type Request,
  summarizeResponses,
  WorkerClient,
} from '../client.ts';
import { createBatch, createRows, readValues } from '../requests.ts';
import {
  client,
  createBaseInit,
  createChunkedInit,
  exchangeMessages,
  payload,
  payloadChunks,
  worker,
} from './base-protocol.ts';

describe('data', () => {
  test.each([[[]], [['a']], [['a', 'b', 'c', 'd']]])(
    'the responses to batches %j are in order',
    async (texts) => {
      const responses = await exchangeMessages(
        [createBaseInit('to_upper')],
        [...texts.map((text) => createRows(text)), FINISH],
      );
      expect(summarizeResponses(responses)).toEqual(['init', ...texts.map(() => 'data'), 'finish']);
      expect(readValues(responses)).toEqual(texts.map((text) => text.toUpperCase()));
    },
  );

  test('responses come while the client is still sending', async () => {
    const stream = client.openStream(createBaseInit('to_upper'));
    await stream.next();
    for (const text of ['a', 'b']) {
      expect(readValues([await stream.send(createRows(text)).next()])).toEqual([
        text.toUpperCase(),
      ]);
    }
    expect(summarizeResponses(await stream.send(FINISH).readToEnd())).toEqual(['finish']);
  });

  test('messages of 5 MiB, more of them than any window allows, round-trip', async () => {
    const largeRequest = createRows('a'.repeat(5 * 2 ** 20));
    const values = readValues(
      await exchangeMessages(
        [createBaseInit('to_upper')],
        [...Array(10).fill(largeRequest), FINISH],
      ),
    );
    expect(values.filter((value) => value === 'A'.repeat(5 * 2 ** 20))).toHaveLength(10);
  });

  test.concurrent(
    'a stream without output gets a keep-alive batch',
    { timeout: 60_000 },
    async () => {
      const path = join(worker.directory, 'keep-alive');
      const stream = client.openStream(createBaseInit('wait_for_file'));
      await stream.next();
      const keepAlive = await stream.send(createRows(path)).next();
      expect([keepAlive.kind, readValues([keepAlive])]).toEqual(['data', []]);
      writeFileSync(path, '');
      expect(readValues(await stream.send(FINISH).readToEnd())).toEqual([path]);
    },
  );

  // The timeout must exceed a thread's start, and expires while the keep-alive test waits.
  test.concurrent.each([
    { sessionConf: { 'spark.tsudf.stallTimeout': '8s' } },
    { taskContext: { localProperties: '{"spark.tsudf.stallTimeout":"8000ms"}' } },
  ])('the stall timeout is read from %j', async (fields) => {
    const init = createBaseInit('never_resolve', {}, fields);
    const [, error] = await exchangeMessages([init], [createRows(''), FINISH]);
    expect(error!.message).toContain('finished no row for 8 s (spark.tsudf.stallTimeout)');
  });

  test.concurrent('a stall timeout without a unit is an init error', async () => {
    const sessionConf = { 'spark.tsudf.stallTimeout': '30' };
    const [error] = await exchangeMessages([createBaseInit('to_upper', {}, { sessionConf })]);
    expect(error!.message).toMatch(/^spark.tsudf.stallTimeout must be .* not '30'/);
  });

  test.concurrent('InitResponse does not wait for a slow setup', async () => {
    const triggerPath = join(worker.directory, 'setup');
    const stream = client.openStream(
      createBaseInit(
        'block_in_setup',
        {},
        { sessionConf: { 'spark.tsudf.secret.path': triggerPath } },
      ),
    );
    expect(summarizeResponses([await stream.next()])).toEqual(['init']);
    writeFileSync(triggerPath, '');
    expect(readValues(await stream.send(createRows('a'), FINISH).readToEnd())).toEqual(['a']);
  });
});

describe('payloads', () => {
  const invalidSource = Buffer.from('export const = 1');
  const checks = { payloadSize: BigInt(payload.length), payloadCrc32: crc32(payload) };
  const source = `import { t, udf } from 'tsudf';
    export const to_upper = udf.scalar({ args: [t.string], returns: t.string, run: (s: string) => s.toUpperCase() });`;

  test.each<[string, Request[]]>([
    ['inline, with its size and CRC', [createBaseInit('to_upper', checks)]],
    ['in one chunk', [createChunkedInit(checks), createChunk(payload, true)]],
    [
      'in three',
      [createChunkedInit(checks), ...payloadChunks.map((part, i) => createChunk(part, i === 2))],
    ],
    [
      'partly inline',
      [
        createChunkedInit({ payload: payloadChunks[0] }),
        createChunk(payloadChunks[1]!),
        createChunk(payloadChunks[2]!, true),
      ],
    ],
    ['as TypeScript source', [createBaseInit('to_upper', { payload: Buffer.from(source) })]],
    [
      'with one function, under another SQL name',
      [createBaseInit('alias', { payload: Buffer.from(source) })],
    ],
    ['with a name in another letter case', [createBaseInit('TO_UPPER')]],
    [
      'left out, for a served function',
      [createBaseInit('to_upper', { payload: new Uint8Array() })],
    ],
    ['with no protocol version', [createBaseInit('to_upper', {}, { protocolVersion: undefined })]],
  ])('%s', async (_, initRequests) => {
    expect(readValues(await exchangeMessages(initRequests, [createRows('a'), FINISH]))).toEqual([
      'A',
    ]);
  });

  test.each<[string, Request[]]>([
    ['an invalid payload', [createBaseInit('to_upper', { payload: invalidSource })]],
    ['an invalid payload in chunks', [createChunkedInit(), createChunk(invalidSource, true)]],
    ['an unknown function', [createBaseInit('nothing')]],
    ['an unknown served function', [createBaseInit('nothing', { payload: new Uint8Array() })]],
    ['a setup that fails', [createBaseInit('fail_in_setup')]],
  ])('%s is an init error, and the Cancel after it gets a response', async (_, initRequests) => {
    expect(summarizeResponses(await exchangeMessages(initRequests))).toEqual([
      'init:user',
      'cancel',
    ]);
  });
});

describe('secrets', () => {
  const createSettings = (value: string) => ({ 'spark.tsudf.secret.key': value, other: 'setting' });
  const createTaskContext = (value: string) => ({
    taskContext: { localProperties: JSON.stringify(createSettings(value)) },
  });
  const callFunction = (name: string, fields: Init, argument: string) =>
    exchangeMessages([createBaseInit(name, {}, fields)], [createRows(argument), FINISH]);

  test.each([createTaskContext('hunter2'), { sessionConf: createSettings('hunter2') }])(
    'are read from %j',
    async (fields) => {
      expect(readValues(await callFunction('read_secret', fields, 'key'))).toEqual(['hunter2']);
      const [, error] = await callFunction('read_secret', fields, 'hunter2');
      expect(error!.message).toContain('The secret "[secret]" is not set');
      expect(JSON.stringify(worker.log)).not.toContain('hunter2');
    },
  );

  test('that differ never share a thread', async () => {
    const getThread = async (value: string) =>
      readValues(await callFunction('get_thread_id', createTaskContext(value), ''));
    const threadIds = [
      await getThread('first'),
      await getThread('second'),
      await getThread('first'),
    ];
    expect(new Set(threadIds.flat()).size).toBe(2);
    expect(threadIds[2]).toEqual(threadIds[0]);
  });
});

test('the terminator has metrics', async () => {
  using current = new WorkerClient(worker.address);
  const stream = current.openStream(createBaseInit('busy_wait_ms'));
  await stream.next();
  const [first, second] = [createBatch('200'), createBatch('0', '0')];
  const responses = [
    await stream.send(createDataRequest(first)).next(),
    ...(await stream.send(createDataRequest(second), FINISH).readToEnd()),
  ];
  const metrics = responses.at(-1)!.executionMetrics!;
  expect(metrics).toMatchObject({
    bytesIn: BigInt(first.length + second.length),
    bytesOut: BigInt(responses[0]!.data!.length + responses[1]!.data!.length),
    rowsIn: 3n,
    rowsOut: 3n,
    batchesIn: 2n,
    batchesOut: 2n,
  });
  const ascending = [
    198e6,
    metrics.maxWorkWallNanos,
    metrics.workWallNanos,
    metrics.processingWallNanos,
  ].map(Number);
  expect(ascending).toEqual(ascending.toSorted((left, right) => left - right));
  expect(metrics.maxWorkCpuNanos).toBeLessThanOrEqual(metrics.workCpuNanos!);
  expect(metrics.receiveWallNanos! + metrics.workWallNanos!).toBeLessThan(
    metrics.processingWallNanos!,
  );
  for (const phase of ['initWall', 'receiveWall', 'sendWall', 'finishWall', 'maxWorkCpu']) {
    expect(metrics[`${phase}Nanos`]).toBeGreaterThan(0n);
  }

  const failing = current.openStream(createBaseInit('throw_on_bad'));
  await failing.next();
  const partial = (await failing.send(createRows('ok', 'bad')).readToEnd()).at(
    -1,
  )!.executionMetrics!;
  expect([partial.rowsIn, partial.rowsOut, partial.finishWallNanos]).toEqual([2n, 1n, undefined]);
});

test('a worker for one task has one process and a small budget', () => {
  expect(worker.log.find(({ address }) => address)).toMatchObject({
    processes: 1,
    memoryBytes: 2 ** 30,
  });
});
