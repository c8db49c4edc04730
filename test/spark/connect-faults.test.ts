import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createDirectoryWith, ROOT, startCommand, runOrThrow } from '../support/process.ts';
import { startRelay } from '../support/relay.ts';
import {
  collectFirstColumn,
  createEndlessQuery,
  openSession,
  openFileSession,
  sparkUrl,
} from '../support/spark.ts';

const spark = await openFileSession();

/**
 * Occupies both cores of the shared Spark for hours, so another job finishes only if this is
 * cancelled.
 */
const ENDLESS_QUERY = createEndlessQuery(2);
const LARGE_RESULT_QUERY = "SELECT id, repeat('x', 200) AS filler FROM range(0, 250000, 1, 5)";

async function expectSparkIsFree() {
  expect(await collectFirstColumn(spark.sql`SELECT count(*) FROM range(0, 4, 1, 2)`)).toEqual([4n]);
}

/** Waits until Spark has computed a paused query's result, and has sent all that it can. */
async function waitForBackpressure(session, relay) {
  // Tasks are scheduled in order, so this job runs after those of the paused query.
  await expectSparkIsFree();
  for (let idleRoundTripCount = 0; idleRoundTripCount < 10;) {
    const previousByteCount = relay.state.bytesFromSpark;
    await session.settings.get('spark.app.name');
    const isIdle = relay.state.bytesFromSpark - previousByteCount < 4096;
    idleRoundTripCount = isIdle ? idleRoundTripCount + 1 : 0;
  }
}

describe('a dropped connection', () => {
  test('loses and repeats no row, and a slow reader applies backpressure', async () => {
    using relay = await startRelay(sparkUrl);
    await using session = await connect(relay.url);
    let expectedId = 0n;
    for await (const { id } of session.query(LARGE_RESULT_QUERY)) {
      if (id !== expectedId++) expect.fail(`Row ${expectedId - 1n} has the id ${id}.`);
      if (id % 60_000n !== 1n) continue;
      await waitForBackpressure(session, relay);
      if (id === 1n) expect(relay.state.bytesFromSpark).toBeLessThan(30e6);
      relay.dropConnections();
    }
    expect(expectedId).toBe(250_000n);
    expect(relay.state.bytesFromSpark).toBeGreaterThan(50e6);
    expect(relay.state.connectionCount).toBeGreaterThan(1);
  });

  test('that loses the request runs the statement once', async () => {
    using relay = await startRelay(sparkUrl);
    await using session = await connect(relay.url);
    await session.sql`DECLARE runs INT DEFAULT 0`;
    relay.state.dropAtNextRequest = true;
    await session.sql`SET VAR runs = runs + 1`;
    expect(await collectFirstColumn(session.sql`SELECT runs`)).toEqual([1]);
    expect(relay.state.connectionCount).toBe(2);
  });

  test('that stays down fails with the address', async () => {
    using relay = await startRelay(sparkUrl);
    await using session = await connect(relay.url, { reconnectTimeoutMs: 300 });
    relay.close();
    await expect(session.sql`SELECT 1`).rejects.toThrow(/^Cannot reach Spark at 127.0.0.1:\d+: /);
    await expect(connect(relay.url)).rejects.toThrow('ECONNREFUSED');
  });
});

test('a command with a streaming source runs once', async () => {
  using directory = createDirectoryWith({ 'a.json': '{"stream":1}' });
  await spark.query(`CREATE TABLE source (stream INT) USING json LOCATION '${directory.path}'`);
  await spark.sql`DECLARE run_count INT DEFAULT 0`;
  await spark.sql`CREATE TEMPORARY VIEW a AS SELECT *, ${1} FROM STREAM(source)`;
  await spark.query('SET keyword = stream');
  await spark.query('CREATE TEMPORARY VIEW b AS FROM ${keyword} source');
  await spark.sql`EXECUTE IMMEDIATE 'CREATE TEMPORARY VIEW c AS FROM STREAM(source)'`;
  const script = spark.sql`BEGIN SET run_count = run_count + 1;
    CREATE TEMPORARY VIEW d AS FROM STREAM(source); SELECT run_count; END`;
  expect(await script).toEqual([{ run_count: 1 }]);
  await spark.sql`EXECUTE IMMEDIATE 'SET VAR run_count = run_count + ?' USING 1 AS stream`;
  await spark.sql`SET VAR run_count = run_count + (SELECT max(stream) FROM source)`;
  expect(await spark.sql`SELECT run_count, stream FROM source`).toEqual([
    { run_count: 3, stream: 1 },
  ]);
  await spark.sql`DROP TABLE source`;
});

describe('the query stops on the server', () => {
  test('on an abort, after reporting progress', async () => {
    const controller = new AbortController();
    const onProgress = (progress) => progress.runningTasks > 0 && controller.abort(progress);
    const query = spark.query(ENDLESS_QUERY).with({ signal: controller.signal, onProgress });
    await expect(query).rejects.toMatchObject({ totalTasks: 2, completedTasks: 0 });
    await expectSparkIsFree();
  });

  test('on an abort immediately after the request', async () => {
    const query = spark.query(ENDLESS_QUERY).with({ signal: AbortSignal.timeout(1) });
    await expect(query).rejects.toMatchObject({ name: 'TimeoutError' });
    await expectSparkIsFree();
  });

  test('when the reader exits its loop', async () => {
    const slowAfterFirst = `SELECT id, CASE WHEN id >= 10000 THEN reflect('java.lang.Thread', 'sleep', 20L) END
      FROM range(0, 30000, 1, 3)`;
    for await (const { id } of spark.query(slowAfterFirst)) if (id === 5n) break;
    await expectSparkIsFree();
  });

  test('when the session closes', async () => {
    const session = await openSession();
    const query = session.query(ENDLESS_QUERY).with({ onProgress: () => session.close() });
    await expect(query).rejects.toThrow('The session is closed.');
    await expectSparkIsFree();
  });

  test('on Ctrl-C, which then exits the program', async () => {
    // proper-lockfile loads signal-exit, whose SIGINT listener must not count as the program's.
    const program = `import 'proper-lockfile';
      import { connect } from 'tsudf/connect';
      const spark = await connect();
      await spark.query(${JSON.stringify(ENDLESS_QUERY)}).with({ onProgress: () => console.log('running') });`;
    const options = { input: program, cwd: ROOT, env: { SPARK_REMOTE: sparkUrl } };
    using node = startCommand(process.execPath, ['--input-type=module'], options);
    await expect.poll(() => node.output.stdout).toContain('running');
    node.child.kill('SIGINT');
    expect(await node.exited).toMatchObject({ signal: 'SIGINT', stderr: '' });
    await expectSparkIsFree();
  });
});

test('TLS works with a trusted certificate only', async () => {
  using directory = createDirectoryWith();
  const request =
    'req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost';
  await runOrThrow('openssl', request.split(' '), { cwd: directory.path });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) =>
    readFileSync(join(directory.path, name)),
  );
  using relay = await startRelay(sparkUrl, { key, cert });
  await expect(connect(`${relay.url};use_ssl=true`)).rejects.toThrow('self-signed certificate');
  await using session = await connect(`${relay.url};use_ssl=true`, { tls: { ca: cert } });
  expect(await collectFirstColumn(session.sql`SELECT 1`)).toEqual([1]);
});
