// Two Sparks of different versions share one project, and a third opens it after it has moved.
import { cpSync, globSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { connect } from '../../../src/client/index.ts';
import { findSpark, startLocalSpark } from '../../../src/local-spark/index.ts';
import { runOrThrow, runTsudf } from '../../support/process.ts';
import { LIGHT_JVM, TEST_SETTINGS } from '../../support/servers.ts';
import { collectFirstColumn, captureError, createTestDirectory } from '../../support/spark.ts';
import { getPythonEnv } from '../../support/startup-cache.ts';

const root = createTestDirectory({
  'é 100%/package.json': '{}',
  'é 100%/sql/data.json': '{"n":1}',
});
const project = join(root, 'é 100%');
const catalogPath = join(project, '.tsudf', 'catalog.json');
const settings = { ...TEST_SETTINGS, 'spark.sql.timestampNanosTypes.enabled': true };

const env = await getPythonEnv((await findSpark()).home);
const olderEnv = await getPythonEnv((await findSpark('4.2')).home);
const olderServer = startLocalSpark({ version: '4.2', cwd: project, settings, env: olderEnv });
const spark = await connect('local', { local: { cwd: project, settings, env } });
const older = await connect((await olderServer).url, { reconnectTimeoutMs: 0 });
afterAll(() => Promise.all([spark.close(), older.close(), olderServer.then(({ stop }) => stop())]));

const ALL_TYPES = `SELECT true AS bool, 1Y AS byte, 2S AS short, 3 AS int, 4L AS long, 0.5F AS float,
  0.1D AS double, 1.50BD AS \`Decimal, quoted\`, 'a' COLLATE UTF8_LCASE AS collated, X'00' AS binary,
  DATE'2027-01-01' AS date, TIME'01:02:03' AS time, TIMESTAMP'2027-01-01 00:00:00Z' AS instant,
  TIMESTAMP_NTZ'2027-01-01 00:00:00' AS local, INTERVAL 1 DAY AS days, INTERVAL 2 YEARS AS years,
  map(1, array(struct('x' AS Field))) AS nested, parse_json('{"a":1}') AS variant,
  st_geomfromwkb(X'0101000000000000000000F03F0000000000000040') AS geometry`;

test('statements that store nothing leave no file', async () => {
  expect(await spark.query('FROM json.`sql/data.json`')).toEqual([{ n: 1n }]);
  await spark.sql`CREATE GLOBAL TEMPORARY VIEW shared AS SELECT 1`;
  await spark.sql`DROP TABLE IF EXISTS absent`;
  await spark.sql`EXPLAIN CREATE TABLE planned AS SELECT 1`;
  expect(await spark.sql`SHOW TABLES`).toEqual([]);
  expect(readdirSync(project).sort()).toEqual(['package.json', 'sql']);
});

test('another Spark sees each kind of object, and every type', async () => {
  for (const statement of [
    "CREATE DATABASE shop COMMENT 'é'",
    `CREATE TABLE shop.types AS ${ALL_TYPES}`,
    `CREATE TABLE drafts PARTITIONED BY (p)
      AS FROM VALUES (1, 'a:b c'), (2, NULL), (3, 'é%41') AS t(n, p)`,
    'ALTER TABLE drafts RENAME TO parts',
    'CREATE VIEW doubled AS SELECT 2 * n AS n FROM parts',
    'CREATE FUNCTION triple(n INT) RETURN 3 * n',
    `CREATE TABLE external (n BIGINT) USING json LOCATION '${project}/sql'`,
    'CREATE TABLE nanos (n TIMESTAMP_NTZ(9))',
  ]) {
    await spark.query(statement);
  }
  expect(await older.sql`FROM shop.types`).toEqual(await older.query(ALL_TYPES));
  expect(await older.sql`DESCRIBE shop.types`).toEqual(await older.query(`DESCRIBE ${ALL_TYPES}`));
  expect(await older.sql`SELECT triple(n) AS n, p FROM parts ORDER BY n`).toEqual([
    { n: 3, p: 'a:b c' },
    { n: 6, p: null },
    { n: 9, p: 'é%41' },
  ]);
  expect((await captureError(older.sql`FROM nanos`)).message).toContain('Use Spark 4.3');
  const conflict = await captureError(older.sql`CREATE DATABASE shop`);
  expect(conflict.errorClass).toBe('SCHEMA_ALREADY_EXISTS');
});

test('git ignores the directory, also in a project with no .gitignore', async () => {
  await runOrThrow('git', ['init', '--quiet'], { cwd: root });
  const status = await runOrThrow('git', ['status', '--short', '--untracked-files'], { cwd: root });
  expect(status).toContain('package.json');
  expect(status).not.toContain('.tsudf');
});

test('concurrent statements lose no table and no row', async () => {
  const sessions = [spark, older, spark, older];
  await Promise.all(
    sessions.map(async (session, i) => {
      await session.query(`CREATE VIEW view_${i} AS SELECT ${i}`);
      await session.sql`CREATE TABLE IF NOT EXISTS events AS FROM range(100, 102)`;
      await session.sql`FROM events`;
      await session.sql`INSERT INTO events FROM range(${2 * i}, ${2 * i + 2}, 1, 2)`;
    }),
  );
  for (const session of [spark, older]) {
    const ids = await collectFirstColumn(session.sql`SELECT int(id) FROM events ORDER BY id`);
    expect(ids).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 100, 101]);
    expect(await session.sql`SHOW VIEWS LIKE 'view_*'`).toHaveLength(4);
  }
  // The older Spark has rewritten the catalog, with a type that it does not know.
  expect(await spark.sql`DESCRIBE nanos`).toMatchObject([{ data_type: 'timestamp_ntz(9)' }]);
});

test('a catalog of version 1 opens, and a corrupt or newer one is not modified', async () => {
  const original = readFileSync(catalogPath);
  cpSync(join(import.meta.dirname, 'catalog-1.json'), catalogPath);
  await spark.sql`INSERT INTO sales (day) VALUES (DATE'2027-01-02')`;
  expect(await collectFirstColumn(spark.sql`SHOW PARTITIONS sales`)).toEqual([
    'day=2027-01-01',
    'day=2027-01-02',
  ]);
  expect(await spark.sql`FROM archive.totals`).toEqual([{ total: 14n }]);
  for (const [content, message] of [
    ['{"version":2}', 'has format version 2'],
    ['{"version":1,"datab', 'Cannot read the list of tables in'],
  ]) {
    writeFileSync(catalogPath, content);
    expect((await captureError(spark.sql`CREATE VIEW other AS SELECT 1`)).message).toContain(
      message,
    );
    expect(readFileSync(catalogPath, 'utf8')).toBe(content);
  }
  writeFileSync(catalogPath, original);
});

test('a Spark that is killed while it writes leaves no rows and no lock', async () => {
  // The first task stages its file, and the second sleeps.
  const rows = `SELECT id FROM range(1000, 1002, 1, 2)
    WHERE reflect('java.lang.Thread', 'sleep', (id - 1000) * 1000000) IS NOT NULL`;
  const writes = [];
  for (const [table, command] of [
    ['events', 'INSERT INTO events'],
    ['fresh', 'CREATE TABLE fresh AS'],
  ]) {
    writes.push(captureError(older.query(`${command} ${rows}`)));
    const pattern = `.tsudf/warehouse/${table}/_temporary/0/task_*`;
    await expect.poll(() => globSync(pattern, { cwd: project })).toHaveLength(1);
  }
  const waiting = spark.sql`INSERT INTO events VALUES (8)`.then();
  process.kill((await olderServer).pid, 'SIGKILL');
  await Promise.all([waiting, ...writes]);
  await spark.sql`CREATE TABLE fresh AS SELECT 1 AS n`;
  expect(await spark.sql`FROM fresh`).toEqual([{ n: 1 }]);
  expect(await collectFirstColumn(spark.sql`SELECT count(*) FROM events`)).toEqual([11n]);
});

test('the next command finds all objects, in a moved project and from a subdirectory', async () => {
  await spark.close();
  const moved = join(root, 'moved [é]');
  renameSync(project, moved);
  const script = `INSERT INTO parts VALUES (4, 'a:b c'); SELECT sum(n) AS n FROM doubled;
    FROM external; CREATE TABLE shop.copy AS FROM fresh; CREATE TABLE own AS FROM shop.copy`;
  const flags = [
    `spark.driver.extraJavaOptions=${LIGHT_JVM}`,
    `spark.sql.warehouse.dir=${root}/warehouse`,
  ].flatMap((pair) => ['-c', pair]);
  const { stdout, stderr } = await runTsudf(['sql', '--format', 'json', ...flags, '-e', script], {
    cwd: join(moved, 'sql'),
    env: { ...env, LC_ALL: 'C' },
  });
  expect(stderr + stdout).toBe('{"n":20}\n{"n":1}\n');
  expect(readdirSync(root).sort()).toEqual(['.git', 'moved [é]', 'warehouse']);
  expect(readdirSync(join(root, 'warehouse'))).toEqual(['own']);
  expect(readdirSync(join(moved, '.tsudf/warehouse/shop.db')).sort()).toEqual(['copy', 'types']);
});
