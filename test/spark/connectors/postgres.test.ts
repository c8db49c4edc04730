// udfs/postgres.ts, on a Spark that retries tasks and writes an event log.
import {
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import pg from 'pg';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { connect } from '../../../src/client/index.ts';
import { startPostgres } from '../../support/postgres.ts';
import { CLI, ROOT, runOrThrow } from '../../support/process.ts';
import { runPython } from '../../support/python.ts';
import { captureError, startSpark } from '../../support/spark.ts';
import { createEventReader, FUNCTIONS_PATH } from './support.ts';

const PASSWORD = 'pg-s3same';

const cleanUp = new AsyncDisposableStack();
afterAll(() => cleanUp.disposeAsync());
// Spark would escape a space in a pipeline's directory twice.
const directory = cleanUp.use(mkdtempDisposableSync(join(tmpdir(), 'tsudf-test-'))).path;
const bundlePath = join(directory, 'postgres.js');
mkdirSync(join(directory, 'events'));
const [postgres] = await Promise.all([
  startPostgres(PASSWORD).then((server) => cleanUp.use(server)),
  runOrThrow(process.execPath, [CLI, 'build', join(ROOT, 'udfs', 'postgres.ts'), '-o', bundlePath]),
]);
const server = cleanUp.use(
  await startSpark({
    settings: {
      'spark.master': 'local[2,4]',
      'spark.tsudf.modules': bundlePath,
      'spark.sql.warehouse.dir': join(directory, 'warehouse'),
      'spark.eventLog.enabled': true,
      'spark.eventLog.compress': false,
      'spark.eventLog.dir': join(directory, 'events'),
    },
  }),
);
const spark = cleanUp.use(await connect(server.url));
const database = cleanUp.adopt(new pg.Pool({ connectionString: postgres.url }), (pool) =>
  pool.end(),
);
await database.query(readFileSync(join(ROOT, 'udfs', 'postgres.sql'), 'utf8'));
beforeEach(() => database.query('TRUNCATE orders, invoices, staged_invoices'));

let nextId = 0;
function insertOrders(count, client = database) {
  return client.query(
    `INSERT INTO orders SELECT id, 'ü' || id % 97, id * 0.37 FROM generate_series($1::int, $2::int) AS id`,
    [nextId + 1, (nextId += count)],
  );
}

async function getChecksum(table) {
  const { rows } = await database.query(`SELECT count(*)::int,
    md5(string_agg(concat_ws(',', id, customer, amount), ';' ORDER BY id)) FROM ${table}`);
  return rows[0];
}

async function expectExactCopy(rowCount) {
  expect(await getChecksum('invoices')).toEqual({
    ...(await getChecksum('orders')),
    count: rowCount,
  });
  expect(await getChecksum('staged_invoices')).toMatchObject({ count: 0 });
}

async function copyOrders(checkpointName) {
  const options = { name: 'postgres_orders', url: postgres.url, maxRowsPerBatch: 15_000 };
  const orders = await spark.readStream({ format: 'tsudf', options });
  await using stream = await spark.sql`SELECT /*+ REPARTITION(2) */ * FROM ${orders}`.writeStream({
    format: 'tsudf',
    options: { name: 'postgres_invoices', url: postgres.url },
    trigger: 'availableNow',
    checkpoint: join(directory, checkpointName),
  });
  await stream.awaitTermination();
}

/** Locks `table`, and returns a function that kills the worker's process that then waits for it. */
async function lockTable(table) {
  const client = await database.connect();
  await client.query(`BEGIN; LOCK TABLE ${table}`);
  const killedIds = new Set();
  const listWaitingIds = async () => {
    const { rows } = await database.query(`SELECT substr(application_name, 7)::int AS id
      FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE NOT granted AND relation = '${table}'::regclass`);
    return rows.map(({ id }) => id).filter((id) => !killedIds.has(id));
  };
  return {
    async killWaitingWorker() {
      await expect.poll(listWaitingIds).not.toEqual([]);
      const [id] = await listWaitingIds();
      process.kill(id, 'SIGKILL');
      killedIds.add(id);
    },
    async unlock() {
      await client.query('COMMIT');
      client.release();
    },
  };
}

test('each row is copied exactly once while workers are killed', async () => {
  for (let i = 0; i < 6; i++) await insertOrders(10_000);
  const [source, staging, commits] = await Promise.all(
    ['orders', 'staged_invoices', 'invoice_commits'].map(lockTable),
  );
  const failure = captureError(copyOrders('killed'));
  // In getLatestOffset, and then in write. Both are retried.
  for (const lock of [source, staging]) {
    await lock.killWaitingWorker();
    await lock.unlock();
  }
  // In commit, and in both of its retries, which ends the query.
  for (let i = 0; i < 3; i++) await commits.killWaitingWorker();
  await commits.unlock();
  expect((await failure).message).toContain('TSUDF_WORKER_ERROR');
  expect(await getChecksum('invoices')).toMatchObject({ count: 0 });

  // The restart repeats the first micro-batch at once, so this kill is in read.
  const reads = await lockTable('orders');
  const restart = copyOrders('killed');
  await reads.killWaitingWorker();
  await reads.unlock();
  await restart;
  await expectExactCopy(60_000);

  // The driver has died between the sink's commit and the checkpoint's.
  for (const name of ['2', '.2.crc']) rmSync(join(directory, 'killed', 'commits', name));
  await insertOrders(5);
  await copyOrders('killed');
  await expectExactCopy(60_005);
});

test('a transaction that commits after a later one loses no row', async () => {
  const slow = await database.connect();
  await slow.query('BEGIN');
  await insertOrders(2, slow);
  await insertOrders(3);
  await copyOrders('late');
  await slow.query('COMMIT');
  slow.release();
  await copyOrders('late');
  await expectExactCopy(5);
});

test('commit gets only the successful attempt, and a batch write never commits twice', async () => {
  await spark.register(FUNCTIONS_PATH);
  const readEvents = createEventReader(spark);
  const write = (failIn) =>
    spark.sql`FROM range(0, 4, 1, 2)`.write({
      format: 'tsudf',
      options: { name: 'recorder', failIn },
    });
  await write('first attempt');
  expect(await readEvents('commit', 'abort')).toMatchObject([
    {
      event: 'commit',
      messages: [
        { partition: 0, sum: '1n' },
        { partition: 1, attempt: 1, sum: '5n' },
      ],
    },
  ]);
  const marker = join(directory, 'commit-calls');
  expect((await captureError(write(marker))).message).toContain('TSUDF_WORKER_ERROR');
  expect(readFileSync(marker, 'utf8')).toBe('x');
  expect(await readEvents('commit', 'abort')).toMatchObject([{ event: 'abort' }]);
});

test('a declarative pipeline reads the source and writes to the sink', async () => {
  await insertOrders(100);
  const spec = {
    name: 'orders',
    storage: pathToFileURL(join(directory, 'storage')),
    libraries: [{ glob: { include: 'steps/**' } }],
  };
  mkdirSync(join(directory, 'steps'));
  writeFileSync(join(directory, 'spark-pipeline.yml'), JSON.stringify(spec));
  writeFileSync(
    join(directory, 'steps', 'orders.sql'),
    `CREATE STREAMING TABLE new_orders AS SELECT * FROM postgres_orders(url => '${postgres.url}');`,
  );
  writeFileSync(
    join(directory, 'steps', 'invoices.py'),
    `from pyspark import pipelines
from pyspark.sql import SparkSession

pipelines.create_sink("invoices", "tsudf", {"name": "postgres_invoices", "url": "${postgres.url}"})

@pipelines.append_flow(target="invoices")
def copy_orders():
    return SparkSession.active().readStream.table("new_orders")
`,
  );
  const env = { SPARK_REMOTE: server.url };
  await runPython('-m', ['pyspark.pipelines.cli', 'run'], { cwd: directory, env });
  await expectExactCopy(100);
});

test("no credential is in the event log, in Spark's log or in a checkpoint", async () => {
  // A new session has no source but those of `spark.tsudf.modules`.
  await using session = await connect(server.url);
  await captureError(session.sql`FROM postgres_orders('static-s3same')`);
  await session.register(FUNCTIONS_PATH);
  await session.sql`FROM failing(method => 'none', apiKey => ${'bound-s3same'})`;
  await session.sql`FROM failing(method => 'none', apiKey =>
    'literal-s3same', headers => map('Authorization', 'header-s3same'))`;
  await session.query(
    `CREATE TEMPORARY VIEW v USING tsudf OPTIONS (name 'recorder', password 'view-s3same')`,
  );
  await session.sql`INSERT INTO v VALUES (1)`;
  await captureError(session.sql`FROM failing(method => 'read', apiKey => 'error-s3same')`);
  await session.sql`FROM failing(method => 'none', url => ${'renamed-s3same'})`;
  await session.sql`CREATE TEMPORARY VIEW w AS FROM failing(method => 'none', url => 'text-s3same')`;
  await captureError(session.sql`FROM failng(url => ${'unknown-s3same'})`);
  await captureError(
    session.sql`SELECT 1 / 0 FROM failing(url => 'mixed-s3same', method => ${''})`,
  );
  for (const sql of [
    "FROM failing('positional-s3same')",
    "FROM failng(url => 'unregistered-s3same')",
    "FROM failng('unregistered-positional-s3same')",
    "FROM failng(url => 'unregistered-syntax-s3same' 1)",
    "SELECT * FROM range(1), failng(url => 'joined-s3same')",
    "CREATE TEMPORARY VIEW x AS FROM failng('unregistered-view-s3same')",
    "FROM\nFAILING (\nmethod => 'none', apiKy => 'misspelled-s3same')",
    "FROM failing(method => 'none, apiKey => 'unbalanced-s3same')",
    "FROM failing(method => 'none', apiKey 'syntax-s3same' 1)",
    "FROM failing(method => none, apiKey => 'unresolved-s3same')",
    "FROM failing(method => '', headers => map('Authorization', 'type-s3same', 'n', array()))",
    "SELECT (FROM failing(apiKey => 'subquery-s3same')) FROM missing_table",
    "SELECT 1 / 0 FROM failing(url => 'context-s3same', method => '')",
    "FROM failing(method => '', apiKey => 'row-s3same') SELECT id / 0",
    "CREATE TEMPORARY VIEW x AS SELECT typo FROM failing(method => '', apiKey => 'view-s3same')",
    "CREATE TEMPORARY VIEW x USING tsudf OPTIONS (name 'recorder', pasword 'option-s3same')",
    "CREATE TABLE x USING tsudf OPTIONS (name 'recorder', pasword 'table-s3same')",
    "CREATE TABLE x USING tsudf OPTIONS (name 'failing', method '', apiKey 'stored-s3same')",
  ]) {
    expect((await captureError(session.query(sql))).message).not.toContain('s3same');
  }
  const misspelled = { format: 'tsudf', options: { name: 'recorder', pasword: 'client-s3same' } };
  await captureError(session.read(misspelled));
  await captureError(session.sql`SELECT 1 AS id`.write(misspelled));
  await runPython(
    '-c',
    [
      `import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.sql("CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?", [open(sys.argv[1]).read()])
rows = spark.read.format("tsudf").options(name="failing", method="none", apiKey="read-s3same").load()
rows.write.format("tsudf").mode("append").options(name="recorder", password="write-s3same").save()
sys.path.append(sys.argv[2])
import tsudf
functions = tsudf.register(spark, sys.argv[1], replace=True)
assert functions.failing(method="none", apiKey="call-s3same", url="url-s3same").count() == 1`,
      FUNCTIONS_PATH,
      join(ROOT, 'python', 'src'),
    ],
    { env: { SPARK_REMOTE: server.url } },
  );
  await session.sql`SELECT 'last statement'`;

  const readFiles = (pattern) =>
    globSync(pattern, { cwd: directory, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
      .join('\n');
  await expect.poll(() => readFiles('events/**').includes('last statement')).toBe(true);
  const text = readFiles('{events,killed,storage}/**') + readFileSync(server.logPath, 'latin1');
  expect(text).toContain('postgres_orders');
  expect(text.match(/.{0,300}s3same/g)).toBeNull();
});
