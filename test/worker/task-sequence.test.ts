// One stream that runs several tasks: see BatchMetadata.task_end in stream.proto.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { encodeMetadataBatch, readBatchMetadata } from '../../src/arrow/index.ts';
import {
  CANCEL,
  type ClientStream,
  createDataRequest,
  FINISH,
  summarizeResponses,
  WorkerClient,
} from './client.ts';
import { buildFixture, createCallInit, createRows, readValues, startStream } from './requests.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const worker = await startWorker([]);
const client = new WorkerClient(worker.address);
afterAll(() => worker[Symbol.asyncDispose]());

const TASK_END = createDataRequest(encodeMetadataBatch({ taskEnd: true }));
const createTaskStart = (partitionId) =>
  createDataRequest(encodeMetadataBatch({ taskStart: { taskContext: { partitionId } } }));

/** Sends `values` as the current task's input, and returns its output and its reported row count. */
async function finishTask(stream: ClientStream, ...values: string[]) {
  stream.send(createRows(...values), TASK_END);
  const responses = [];
  let rowCount = 0;
  for (;;) {
    const response = await stream.next();
    if (response.kind !== 'data') throw new Error(response.message);
    const metadata = readBatchMetadata(response.data!);
    if (metadata?.taskEnd) return { values: readValues(responses), rowCount };
    for (const stats of metadata?.report?.stats ?? []) rowCount += Number(stats.rowsIn);
    responses.push(response);
  }
}

test('each task has its own context, signal and statistics', async () => {
  const stream = await startStream(client, createCallInit(bundle, 'describe_task'));
  expect(await finishTask(stream, 'a')).toEqual({ values: ['0 false'], rowCount: 1 });
  stream.send(createTaskStart('7'));
  expect(await finishTask(stream, 'a', 'b')).toEqual({
    values: ['7 true', '7 false'],
    rowCount: 2,
  });
  expect(summarizeResponses(await stream.send(FINISH).readToEnd())).toEqual(['finish']);
});

test('a stream can be cancelled between tasks', async () => {
  const stream = await startStream(client, createCallInit(bundle, 'to_upper'));
  await finishTask(stream, 'a');
  expect(summarizeResponses(await stream.send(CANCEL).readToEnd())).toEqual(['cancel']);
});

test('rows between tasks are a protocol error', async () => {
  const stream = await startStream(client, createCallInit(bundle, 'to_upper'));
  await finishTask(stream, 'a');
  const responses = await stream.send(createRows('b')).readToEnd();
  expect(summarizeResponses(responses)).toEqual(['error:protocol', 'cancel']);
});

test("an error from an earlier task's timer does not fail a later task", async () => {
  const path = join(worker.directory, 'throw');
  const stream = await startStream(client, createCallInit(bundle, 'throw_later'));
  await finishTask(stream, path);
  stream.send(createTaskStart('1'));
  writeFileSync(path, '');
  await expect.poll(() => worker.getLogText()).toContain('After its task had ended');
  expect((await finishTask(stream, `${path}-never`)).rowCount).toBe(1);
  await stream.send(FINISH).readToEnd();
});
