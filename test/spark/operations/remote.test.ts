// Workers that Spark does not launch.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../../src/client/index.ts';
import { FIXTURE } from '../../worker/requests.ts';
import { createCredentials } from '../../worker/credentials.ts';
import { WorkerClient } from '../../worker/client.ts';
import { findFreePort, startWorker } from '../../worker/worker.ts';
import { createPathWithoutNode, ROOT } from '../../support/process.ts';
import {
  collectFirstColumn,
  captureError,
  createTestDirectory,
  startSpark,
} from '../../support/spark.ts';

const directory = createTestDirectory();
const env = { PATH: createPathWithoutNode(join(directory, 'bin')) };
const credentials = createCredentials();
afterAll(() => credentials[Symbol.dispose]());
const { file, token, tokenArgs, tlsArgs } = credentials;

describe("remote workers with TLS and client certificates, and no node on Spark's PATH", () => {
  const workers = [];
  let ports, server, spark;
  const startRemoteWorker = async (port) => {
    const security = [...tokenArgs, ...tlsArgs, '--tls-client-ca', file('ca.pem')];
    workers.push(await startWorker([FIXTURE, '--listen', `127.0.0.1:${port}`, ...security]));
  };
  const getUsedProcessIds = async () => {
    const ids = await collectFirstColumn(
      spark.sql`SELECT get_thread_id(string(id)) FROM range(0, 12, 1, 12)`,
    );
    return new Set(ids.map((id) => Number(id.split('/')[0])));
  };

  beforeAll(async () => {
    ports = [await findFreePort(), await findFreePort(), await findFreePort()];
    writeFileSync(file('client-token'), readFileSync(file('token')));
    const settings = {
      'spark.tsudf.worker.address': ports.map((port) => `localhost:${port}`).join(', '),
      'spark.tsudf.worker.tokenFile': file('client-token'),
      'spark.tsudf.worker.tls.caFile': file('ca.pem'),
      'spark.tsudf.worker.tls.certFile': file('client.pem'),
      'spark.tsudf.worker.tls.keyFile': file('client.key'),
      'spark.tsudf.worker.connectTimeout': '2min',
    };
    server = await startSpark({ env, settings });
    spark = await connect(server.url);
  });
  afterAll(() => Promise.all([server.stop(), ...workers.map((w) => w[Symbol.asyncDispose]())]));

  test('a query without a function needs no worker, and one with a function waits for it', async () => {
    expect(await collectFirstColumn(spark.sql`SELECT upper('a')`)).toEqual(['A']);
    const waiting = collectFirstColumn(spark.sql`SELECT to_upper('served')`);
    await startRemoteWorker(ports[0]);
    expect(await waiting).toEqual(['SERVED']);
  });

  test('sessions upload modules and inline functions', async () => {
    await spark.register(join(ROOT, 'udfs/text.ts'));
    await spark.query(`CREATE TEMPORARY FUNCTION twice(n BIGINT) RETURNS BIGINT
      LANGUAGE TYPESCRIPT AS $$ return 2n * n $$`);
    const rows =
      await spark.sql`SELECT sum(twice(id)) AS sum, max(slug('A ' || id)) AS slug FROM range(100000)`;
    expect(rows).toEqual([{ sum: 9_999_900_000n, slug: 'a-99999' }]);
  });

  test('gRPC streams are distributed over the reachable workers, and avoid one that stops', async () => {
    await startRemoteWorker(ports[1]);
    const allProcessIds = new Set(workers.flatMap((worker) => worker.listProcessIds()));
    await expect.poll(getUsedProcessIds).toEqual(allProcessIds);
    workers[0].process.kill('SIGTERM');
    await expect.poll(getUsedProcessIds).toEqual(new Set(workers[1].listProcessIds()));
  });

  test('SET cannot redirect the token, and no result, plan or log contains it', async () => {
    await spark.sql`SET spark.tsudf.worker.address = localhost:1`;
    const results = await Promise.all([
      spark.sql`SELECT get_environment('')`,
      spark.sql`EXPLAIN EXTENDED SELECT to_upper('a')`,
      spark.sql`SET`,
    ]);
    const logs = [readFileSync(server.logPath, 'utf8'), workers.map(({ log }) => log)];
    expect(JSON.stringify([results, logs])).not.toContain(token);
  });

  test('a wrong token is rejected immediately', async () => {
    writeFileSync(file('client-token'), 'x'.repeat(32));
    expect((await captureError(spark.sql`SELECT to_upper('a')`)).message).toContain(
      'rejected the token',
    );
    writeFileSync(file('client-token'), token);
  });

  test("a lost worker fails the query with the function's name", async () => {
    const running = captureError(spark.sql`SELECT loop_forever('')`);
    await expect.poll(() => spark.sql`SELECT 1 FROM tsudf_logs()`).toHaveLength(1);
    for (const pid of [workers[1].process.pid, ...workers[1].listProcessIds()])
      process.kill(pid, 'SIGKILL');
    expect((await running).message).toMatch(
      /connection to the tsudf worker failed while running loop_forever/,
    );
  });
});

test('a sidecar with --served-only works with spark.tsudf.sql.enabled=false, and without it a query times out', async () => {
  await using worker = await startWorker([FIXTURE, '--served-only', '--processes', '2']);
  const settings = {
    'spark.tsudf.worker.address': worker.address,
    'spark.tsudf.worker.connectTimeout': '2s',
    'spark.tsudf.sql.enabled': false,
  };
  await using server = await startSpark({ env, settings });
  await using spark = await connect(server.url, { settings: { 'spark.tsudf.sql.enabled': true } });
  // On a slow host, the JVM's first connection may exceed connectTimeout.
  await expect.poll(() => collectFirstColumn(spark.sql`SELECT to_upper('a')`)).toEqual(['A']);
  await spark.sql`CREATE VIEW uppercased AS SELECT to_upper('é') AS text`;
  await using reader = await connect(server.url);
  expect(await collectFirstColumn(reader.sql`SELECT * FROM uppercased`)).toEqual(['É']);
  await spark.query(`CREATE VIEW letter_metrics WITH METRICS LANGUAGE YAML AS $$
version: 0.1
source: SELECT * FROM VALUES ('a'), ('A') AS t(letter)
dimensions: [{ name: capital, expr: to_upper(letter) }]
measures: [{ name: total, expr: count(*) }]
$$`);
  await using analyst = await connect(server.url);
  expect(
    await analyst.sql`SELECT capital, measure(total) AS total FROM letter_metrics GROUP BY capital`,
  ).toEqual([{ capital: 'A', total: 2n }]);
  const ids = await collectFirstColumn(
    spark.sql`SELECT get_thread_id(string(id)) FROM range(0, 8, 1, 8)`,
  );
  expect(new Set(ids.map((id) => Number(id.split('/')[0])))).toEqual(
    new Set(worker.listProcessIds()),
  );
  const { message } = await captureError(spark.register(join(ROOT, 'udfs/text.ts')));
  expect(message).toContain('spark.tsudf.sql.enabled is false');
  using client = new WorkerClient(worker.address);
  const { value } = await client.manage({ case: 'heartbeat', value: {} });
  expect(value.metrics['tsudf_streams_total{outcome="cancelled"}']).toBe('0');

  await worker[Symbol.asyncDispose]();
  const timeoutError = await captureError(spark.sql`SELECT to_upper('a')`);
  expect(timeoutError.message).toMatch(/(No such file|Connection refused).*Its address is unix:/);
});

test("a wrong address stops Spark's start", async () => {
  const settings = { 'spark.tsudf.worker.address': 'http://worker' };
  await expect(startSpark({ settings })).rejects.toThrow(/takes unix:PATH or HOST:PORT/);
});
