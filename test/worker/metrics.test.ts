import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import {
  createBatch,
  buildFixture,
  FIXTURE,
  createCallInit,
  createParameterizedInit,
  schemas,
  runStream,
} from './requests.ts';
import { createDataRequest, WorkerClient, FINISH } from './client.ts';
import { startWorker, type Worker } from './worker.ts';

const bundle = buildFixture();

const getMetricsUrl = ({ log }: Worker) =>
  `http://${log.find((record) => record.metrics)!.metrics}`;

async function scrapeMetrics(worker: Worker): Promise<Record<string, number>> {
  const text = await (await fetch(`${getMetricsUrl(worker)}/metrics`)).text();
  const samples = text.matchAll(/^(\w.*) (\S+)$/gm);
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}

test('metrics sum over all processes, survive the death of one, and are in heartbeats', async () => {
  const args = ['--metrics', '127.0.0.1:0', '--processes', '2', '--memory', '2g'];
  await using worker = await startWorker(args);
  using first = new WorkerClient(worker.address);
  using second = new WorkerClient(worker.address);
  await runStream(first, createCallInit(bundle, 'to_upper'), 'a', 'b', 'c');
  await runStream(second, createCallInit(bundle, 'to_upper'), 'd', 'e');
  await runStream(second, createCallInit(bundle, 'throw_on_bad'), 'good', 'bad');
  const expectedTotals = {
    'tsudf_batches_total{direction="in"}': 3,
    'tsudf_bytes_total{direction="in"}':
      createBatch('a', 'b', 'c').length +
      createBatch('d', 'e').length +
      createBatch('good', 'bad').length,
    'tsudf_streams_total{outcome="finished"}': 2,
    'tsudf_streams_total{outcome="user_error"}': 1,
    'tsudf_streams_total{outcome="cancelled"}': 0,
    tsudf_batch_duration_seconds_count: 2,
    tsudf_stream_duration_seconds_count: 3,
    tsudf_processes: 2,
    tsudf_memory_budget_bytes: 2 ** 31,
  };
  const expectedByFunction = {
    'tsudf_rows_total{udf="to_upper",direction="in"}': 5,
    'tsudf_rows_total{udf="throw_on_bad",direction="in"}': 2,
    'tsudf_rows_total{udf="throw_on_bad",direction="out"}': 1,
    'tsudf_function_errors_total{udf="throw_on_bad"}': 1,
    'tsudf_stream_duration_seconds_bucket{le="+Inf"}': 3,
  };
  await expect
    .poll(() => scrapeMetrics(worker))
    .toMatchObject({ ...expectedTotals, ...expectedByFunction });
  const heartbeat = await first.getHeartbeatMetrics();
  expect(heartbeat).toMatchObject({ ...expectedTotals, 'tsudf_rows_total{direction="in"}': 7 });
  expect(Object.keys(heartbeat).join()).not.toContain('to_upper');

  const openStream = first.openStream(createCallInit(bundle, 'to_upper'));
  await openStream.next();
  await expect.poll(() => scrapeMetrics(worker)).toMatchObject({ tsudf_active_streams: 1 });
  const busyMetrics = await scrapeMetrics(worker);
  expect(busyMetrics.tsudf_threads).toBeGreaterThanOrEqual(1);
  expect(busyMetrics.tsudf_memory_bytes).toBeGreaterThan(2 ** 24);
  expect(busyMetrics['tsudf_bytes_total{direction="out"}']).toBeGreaterThan(0);

  for (const pid of worker.listProcessIds()) process.kill(pid, 'SIGKILL');
  await expect
    .poll(() => scrapeMetrics(worker))
    .toMatchObject({ ...expectedTotals, ...expectedByFunction, tsudf_process_restarts_total: 2 });
  expect((await fetch(`${getMetricsUrl(worker)}/other`)).status).toBe(404);
});

test('a killed thread counts as a kill and as an error', async () => {
  await using worker = await startWorker(['--metrics', '127.0.0.1:0']);
  using client = new WorkerClient(worker.address);
  await runStream(client, createCallInit(bundle, 'to_upper'), 'warm');
  await runStream(client, createCallInit(bundle, 'loop_forever', { stallTimeoutMs: 500n }), '');
  await expect
    .poll(() => scrapeMetrics(worker))
    .toMatchObject({
      tsudf_thread_kills_total: 1,
      'tsudf_function_errors_total{udf="loop_forever"}': 1,
    });
});

test('uploaded functions get at most 100 series, and served functions always get one', async () => {
  await using worker = await startWorker(['--metrics', '127.0.0.1:0', FIXTURE]);
  using client = new WorkerClient(worker.address);
  const moduleHash = hash('sha256', bundle);
  const inputs = [{ source: { case: 'column', value: 0 } } as const];
  const names = ['a"b\n} 1', ...Array.from({ length: 149 }, (_, i) => `f${i}`), 'to_upper'];
  const calls = names.map((sqlName) => {
    return {
      moduleHash,
      exportName: 'to_upper',
      sqlName,
      inputs,
      intermediate: sqlName !== 'to_upper',
    };
  });
  const blobs = [{ hash: moduleHash, size: BigInt(bundle.length), attached: true }];
  const stream = client.openStream(
    createParameterizedInit(
      { request: { case: 'stages', value: { stages: [{ calls, ...schemas }] } }, blobs },
      bundle,
    ),
  );
  await stream.next();
  await stream.send(createDataRequest(createBatch('a')), FINISH).readToEnd();
  await expect
    .poll(() => scrapeMetrics(worker))
    .toMatchObject({
      'tsudf_rows_total{udf="a\\"b\\n} 1",direction="in"}': 1,
      'tsudf_rows_total{udf="(other)",direction="in"}': 50,
      'tsudf_rows_total{udf="to_upper",direction="in"}': 1,
    });
});
