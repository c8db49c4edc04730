// Load tests of the worker without Spark, from a client that uses the plugin's protocol.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createBatch,
  buildFixture,
  createCallInit,
  createCompileInit,
  readInitResult,
  runStream,
  readValues,
} from '../../test/worker/requests.ts';
import { createDataRequest, WorkerClient, FINISH } from '../../test/worker/client.ts';
import { startWorker } from '../../test/worker/worker.ts';
import { readResourceUsage } from './resource-usage.ts';

const getSecondsSince = (start: number) => Number(((performance.now() - start) / 1000).toFixed(1));

async function withWorker<T>(work: (client: WorkerClient, measure: () => object) => Promise<T>) {
  await using worker = await startWorker(['--memory', '8g']);
  using client = new WorkerClient(worker.address);
  const probe = () => readResourceUsage(worker.process.pid!);
  return await work(client, probe);
}

/** Opens `count` gRPC streams, each with its own thread, before it finishes any of them. */
export function runManyStreams(count = 200) {
  const bundle = buildFixture();
  return withWorker(async (client, measure) => {
    const start = performance.now();
    const streams = Array.from({ length: count }, () =>
      client.openStream(createCallInit(bundle, 'to_upper')),
    );
    await Promise.all(
      streams.map(async (stream, index) => {
        await stream.next();
        stream.send(createDataRequest(createBatch(`row ${index}`)));
        let values: string[] = [];
        while (values.length === 0) values = readValues([await stream.next()]);
        assert.deepEqual(values, [`ROW ${index}`]);
      }),
    );
    const open = { seconds: getSecondsSince(start), ...measure() };
    await Promise.all(streams.map((stream) => stream.send(FINISH).readToEnd()));
    await sleep(10_000);
    return { [`${count} open`]: open, '10 s after their end': measure() };
  });
}

export function runShortTasks(count = 10_000) {
  const bundle = buildFixture();
  return withWorker((client, measure) =>
    repeat(count, measure, async (index) => {
      const initRequest = createCallInit(bundle, 'to_upper', {
        blob: index ? 'listed' : 'attached',
      });
      assert.deepEqual((await runStream(client, initRequest, `row ${index}`)).values, [
        `ROW ${index}`,
      ]);
    }),
  );
}

/** Each round compiles new source and runs it, as CREATE OR REPLACE and a query would. */
export function runRegistrations(count = 500) {
  return withWorker((client, measure) =>
    repeat(count, measure, async (index) => {
      const source = `import { t, udf } from 'tsudf';
        const table = Array.from({ length: 10_000 }, (_, i) => 'entry ' + i);
        export const f = udf.scalar({ args: [t.string], returns: t.string, run: () => table[${index}]! });`;
      const { responses } = await runStream(
        client,
        createCompileInit(Buffer.from(source), 'edited.ts'),
      );
      const { values } = await runStream(
        client,
        createCallInit(readInitResult(responses[0]!).controlResult, 'f'),
        '',
      );
      assert.deepEqual(values, [`entry ${index}`]);
    }),
  );
}

/** The client tries to send 1 GiB, and reads no response for ten seconds. */
export function runStoppedReader(batchCount = 1024) {
  const bundle = buildFixture();
  return withWorker(async (client, measure) => {
    const stream = client.openStream(createCallInit(bundle, 'to_upper'));
    await stream.next();
    const request = createDataRequest(createBatch(...Array(1024).fill('a'.repeat(1024))));
    let sentMiB = 0;
    const sending = (async () => {
      for (; sentMiB < batchCount; sentMiB++)
        await new Promise((r) => stream.call.write(request, r));
      stream.send(FINISH);
    })();
    const results: Record<string, object> = {};
    for (const seconds of [5, 10]) {
      await sleep(5000);
      results[`unread for ${seconds} s`] = { sentMiB, ...measure() };
    }
    let rowCount = 0;
    for (let response; (response = await stream.next()).kind !== 'end';)
      rowCount += readValues([response]).length;
    await sending;
    assert.equal(rowCount, batchCount * 1024);
    return { ...results, 'read to the end': { sentMiB, ...measure() } };
  });
}

async function repeat(
  count: number,
  measure: () => object,
  step: (index: number) => Promise<void>,
) {
  const results: Record<string, object> = {};
  const start = performance.now();
  for (let done = 0; done < count;) {
    await step(done++);
    if (done % (count / 5)) continue;
    results[`after ${done}`] = { seconds: getSecondsSince(start), ...measure() };
  }
  return results;
}
