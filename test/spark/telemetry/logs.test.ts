import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildBundle } from '../../../src/bundler/index.ts';
import type { Session } from '../../../src/client/index.ts';
import { loadFixture } from '../../telemetry/fixtures.ts';
import { createDirectoryWith, startTsudf, runOrThrow, runTsudf } from '../../support/process.ts';
import { collectFirstColumn, captureError, openSession, sparkUrl } from '../../support/spark.ts';

const { path, file, findLine } = loadFixture('logging.ts');
const bundle = await buildBundle(path);

async function openLoggingSession(settings = {}) {
  const session = await openSession(settings);
  await session.register(bundle);
  return session;
}

const readMessages = (spark: Session) =>
  collectFirstColumn(spark.sql`SELECT msg FROM tsudf_logs()`);

function matchQuotaError(msg: string, comment: string) {
  const frame = expect.objectContaining({ file, line: `${findLine(comment).line}` });
  return { class: 'QuotaError', msg, stacktrace: expect.arrayContaining([frame]) };
}

test('captures every kind of output, with levels, fields and errors', async () => {
  await using spark = await openLoggingSession();
  const before = Date.now();
  await spark.sql`SELECT log_every_way('')`;
  const rows = await spark.sql`SELECT * FROM tsudf_logs()`;
  expect(rows.map(({ logger, level, msg }) => [logger, level, msg])).toEqual([
    ['console', 'DEBUG', 'a debug'],
    ['console', 'INFO', '{ n: 1n }'],
    ['console', 'WARNING', 'a warning'],
    ['console', 'ERROR', 'failed: QuotaError: over'],
    ['stdout', 'INFO', 'out'],
    ['stderr', 'ERROR', 'érr'],
    ['stdout', 'INFO', 'descriptor'],
    ['billing', 'WARNING', 'from pino'],
    ['billing', 'CRITICAL', 'gone'],
    ['stdout', 'INFO', '[ 2027-01-08, 1.5 ]'],
  ]);
  expect(rows[3]).toMatchObject({
    exception: matchQuotaError('over', 'console error'),
    context: new Map([['code', 'E_QUOTA']]),
  });
  expect(Object.fromEntries(rows[7]!.context as Map<string, string>)).toEqual({
    user: 'ann',
    id: '1152921504606846977',
    tags: '["a"]',
  });
  expect(rows[8]!.exception).toEqual(matchQuotaError('gone', 'pino error'));
  expect(rows[0]).toMatchObject({
    udf: 'log_every_way',
    query_id: (await collectFirstColumn(spark.sql`SELECT query_id FROM tsudf_stats()`))[0],
    stage_id: expect.any(Number),
    partition_id: 0,
    attempt: 0,
    executor_id: 'driver',
  });
  const written = (rows[0]!.ts as Temporal.Instant).epochMilliseconds;
  expect(written).toBeGreaterThanOrEqual(before);
  expect(written).toBeLessThanOrEqual(Date.now());
});

test("begins with the columns of PySpark's worker logs", async () => {
  await using spark = await openSession({ 'spark.sql.pyspark.worker.logging.enabled': true });
  const pythonColumns = await spark.sql`DESCRIBE SELECT * FROM python_worker_logs()`;
  const tsudfColumns = await spark.sql`DESCRIBE SELECT * FROM tsudf_logs()`;
  expect(pythonColumns).toHaveLength(6);
  expect(tsudfColumns.slice(0, 6)).toEqual(pythonColumns);
});

test('names the function for every kind, also if functions share a thread', async () => {
  await using spark = await openLoggingSession();
  await spark.sql`CREATE TEMPORARY VIEW ns AS SELECT int(id) AS n FROM range(1, 3, 1, 1)`;
  await spark.sql`SELECT log_async(n), log_vector(n + 10), log_in_setup(n), log_info(string(n)) FROM ns`;
  await spark.sql`SELECT log_aggregate(v) FROM ns, LATERAL log_table(n + 20)`;
  await spark.sql`SELECT * FROM log_partition(TABLE(ns) PARTITION BY n)`;
  await spark.sql`SELECT transform(array(n), x -> log_warning(string(x))) FROM ns`;
  const rows =
    await spark.sql`SELECT udf, sort_array(collect_list(msg)) FROM tsudf_logs() GROUP BY 1`;
  expect(Object.fromEntries(rows.map((row) => Object.values(row)))).toEqual({
    log_info: ['1', '2'],
    log_warning: ['1', '2'],
    log_async: ['row 1', 'row 2'],
    log_vector: ['row 11', 'row 12'],
    log_in_setup: ['row 0'],
    log_table: ['row 21', 'row 22'],
    log_aggregate: ['row 21', 'row 22'],
    log_partition: ['row 1', 'row 2'],
  });
});

test('can be read while a query occupies every core', async () => {
  using directory = createDirectoryWith();
  const signalPath = join(directory.path, 'signal');
  await using spark = await openLoggingSession();
  const running = spark.sql`SELECT wait_for_file(${signalPath}) FROM range(0, 2, 1, 2)`.then();
  const filtered = () =>
    collectFirstColumn(spark.sql`SELECT msg FROM tsudf_logs() WHERE seq > 0 LIMIT 9`);
  await expect.poll(filtered).toEqual(['waiting', 'waiting']);
  writeFileSync(signalPath, '');
  await running;
  expect(await readMessages(spark)).toEqual(['waiting', 'waiting', 'done', 'done']);
});

test('survives a task that throws, exits or stalls', async () => {
  await using spark = await openLoggingSession();
  await captureError(spark.sql`SELECT log_then_fail('throw')`);
  expect(await spark.sql`SELECT level, msg, exception FROM tsudf_logs()`).toEqual([
    { level: 'INFO', msg: 'throw', exception: null },
    { level: 'ERROR', msg: 'QuotaError: no more', exception: matchQuotaError('no more', 'throws') },
  ]);
  await spark.settings.set('spark.tsudf.stallTimeout', '1500ms');
  await captureError(spark.sql`SELECT log_then_fail('stall')`);
  await spark.settings.unset('spark.tsudf.stallTimeout');
  await captureError(spark.sql`SELECT log_then_fail('exit')`);
  const stallLocation = expect.stringContaining(`${file}:${findLine('stuck').line}:`);
  expect(await spark.sql`SELECT level, msg FROM tsudf_logs() WHERE seq > 2`).toEqual([
    { level: 'INFO', msg: 'stall' },
    { level: 'WARNING', msg: stallLocation },
    { level: 'ERROR', msg: stallLocation },
    { level: 'INFO', msg: 'exit' },
    { level: 'ERROR', msg: expect.stringContaining('process.exit(1)') },
  ]);
  expect(await collectFirstColumn(spark.sql`SELECT errors FROM tsudf_stats()`)).toEqual([
    1n,
    1n,
    1n,
  ]);
});

test('survives a task that is killed because its sibling failed', async () => {
  using directory = createDirectoryWith();
  const signalPath = join(directory.path, 'signal');
  await using spark = await openLoggingSession();
  const failed = captureError(spark.sql`
    SELECT log_then_fail(if(id = 0, 'killed', replace(wait_for_file(${signalPath}), ${signalPath}, 'throw')))
    FROM range(0, 2, 1, 2)`);
  await expect.poll(() => readMessages(spark)).toContain('killed');
  writeFileSync(signalPath, '');
  await failed;
  expect(await readMessages(spark)).toEqual(expect.arrayContaining(['killed', 'throw']));
});

test('excess records are dropped and counted, without affecting other functions', async () => {
  await using spark = await openLoggingSession();
  await spark.sql`
    SELECT count(log_info(string(id))), count(if(id = 59999, log_warning('last'), NULL))
    FROM range(0, 60000, 1, 1)`;
  const [{ retained, dropped, last }] = (await spark.sql`
    SELECT count_if(udf = 'log_info' AND logger = 'console') AS retained,
      sum(bigint(context['dropped'])) AS dropped, count_if(msg = 'last') AS last
    FROM tsudf_logs()`) as [Record<string, bigint>];
  expect([retained! + dropped!, last]).toEqual([60_000n, 1n]);
  expect(retained).toBeGreaterThanOrEqual(10_000);
  expect(retained).toBeLessThan(30_000);
});

test("a function's oldest records are evicted first", async () => {
  await using spark = await openLoggingSession();
  await spark.sql`SELECT log_warning('early')`;
  // 12 tasks of 400 records of 8 kB each.
  await spark.sql`SELECT count(log_info(rpad(string(id), 8000))) FROM range(0, 4800, 1, 12)`;
  await spark.sql`SELECT log_info(repeat('late', 5000))`;
  const [totals] = await spark.sql`
    SELECT count_if(msg = 'early') AS early,
      count_if(msg = repeat('late', 2048) || '… (20000 characters)') AS late,
      count_if(udf = 'log_info' AND logger = 'console') + sum(bigint(context['dropped'])) AS written,
      sum(length(msg)) BETWEEN 25e6 AND 32 * 1024 * 1024 AS withinCap
    FROM tsudf_logs()`;
  expect(totals).toEqual({ early: 1n, late: 1n, written: 4801n, withinCap: true });
});

test('redacts secrets', async () => {
  await using spark = await openLoggingSession({ 'spark.tsudf.secret.key': 'hunter2\\x' });
  await spark.sql`SELECT log_secret('')`;
  expect(await readMessages(spark)).toEqual(["{ key: '[secret]' }"]);
});

test('an error and its record show the failing row, unless hideValues is set', async () => {
  await using spark = await openLoggingSession();
  const sql = `SELECT reject_user(if(id = 900, 'Ann Smith', 'user ' || id % 3), DATE'2027-01-08', 1.25)
    FROM range(0, 1000, 1, 1)`;
  const expected = "'Ann Smith', 2027-01-08, 1.25";
  expect((await captureError(spark.query(sql))).message).toContain(`\nArguments: ${expected}\n`);
  await spark.settings.set('spark.tsudf.hideValues', 'true');
  const { message } = await captureError(spark.query(sql));
  expect(message).toContain('Function reject_user failed');
  expect(message).not.toContain('Smith');
  expect(
    await collectFirstColumn(spark.sql`SELECT context['arguments'] FROM tsudf_logs()`),
  ).toEqual([expected, null]);
});

test('a session sees only its own records, cached or not, and they are freed with it', async () => {
  await using other = await openLoggingSession();
  const [pid] = await collectFirstColumn(
    other.sql`SELECT reflect('java.lang.ProcessHandle', 'current')`,
  );
  const countRecordsInHeap = async () => {
    const histogram = await runOrThrow('jcmd', [`${pid}`, 'GC.class_histogram']);
    return Number(/(\d+) +\d+ +tsudf\S+LogStore\$Entry\b/.exec(histogram)?.[1] ?? 0);
  };
  await using spark = await openLoggingSession();
  await spark.sql`SELECT count(log_info(string(id))) FROM range(2000)`;
  await spark.sql`CACHE TABLE cached_logs AS SELECT * FROM tsudf_logs()`;
  await other.sql`SELECT log_info('other')`;
  expect(await collectFirstColumn(other.sql`SELECT msg FROM (SELECT * FROM tsudf_logs())`)).toEqual(
    ['other'],
  );
  expect(await collectFirstColumn(other.sql`SELECT rows_in FROM tsudf_stats()`)).toEqual([1n]);
  await spark.sql`UNCACHE TABLE cached_logs`;
  const initialCount = await countRecordsInHeap();
  await spark.close();
  await expect.poll(countRecordsInHeap).toBeLessThanOrEqual(initialCount - 2000);
});

test('is a relation that can be joined and written, and is current on each read', async () => {
  using directory = createDirectoryWith();
  await using spark = await openLoggingSession();
  await spark.sql`CREATE TEMPORARY VIEW log_view AS SELECT * FROM tsudf_logs()`;
  expect(await spark.sql`SELECT * FROM log_view`).toEqual([]);
  await spark.sql`SELECT log_info(string(id)) FROM range(0, 3, 1, 1)`;
  const joined = spark.sql`
    SELECT a.msg || b.msg || rows_in FROM log_view a JOIN log_view b ON b.seq = a.seq + 1
    JOIN tsudf_stats() s ON s.query_id = a.query_id
    WHERE a.seq IN (SELECT seq FROM tsudf_logs()) ORDER BY 1`;
  expect(await collectFirstColumn(joined)).toEqual(['013', '123']);
  const outputDirectory = join(directory.path, 'logs');
  await spark.query(
    `INSERT OVERWRITE DIRECTORY '${outputDirectory}' USING parquet SELECT * FROM log_view`,
  );
  expect(await spark.query(`SELECT * FROM parquet.\`${outputDirectory}\` ORDER BY seq`)).toEqual(
    await spark.sql`SELECT * FROM log_view`,
  );
  expect((await captureError(spark.sql`SELECT * FROM tsudf_logs(1)`)).message).toContain(
    'no arguments',
  );
});

test('tsudf sql prints each record once on stderr, while the query runs', async () => {
  using directory = createDirectoryWith();
  const signalPath = join(directory.path, 'signal');
  const sql = `SELECT length(wait_for_file('${signalPath}')) > 0 AS ok; SELECT log_warning(chr(27) || '[2J') IS NULL AS ok;
    SELECT log_then_fail('throw')`;
  using command = startTsudf(['sql', path, '--remote', sparkUrl, '--format', 'csv', '-e', sql]);
  await expect.poll(() => command.output.stderr).toContain('waiting');
  writeFileSync(signalPath, '');
  const { code, stdout, stderr } = await command.exited;
  expect([code, stdout.split(/\s+/)]).toEqual([1, ['ok', 'true', 'ok', 'false', '']]);
  expect(stderr.replace(/^\d\d:\d\d:\d\d /gm, '').split('\n', 5)).toEqual([
    'INFO wait_for_file: waiting',
    'INFO wait_for_file: done',
    'WARNING log_warning: \\u001b[2J',
    'INFO log_then_fail: throw',
    expect.stringMatching(/^tsudf: .*no more/),
  ]);
  const withoutLogs = await runTsudf([
    'sql',
    path,
    '--remote',
    sparkUrl,
    '--no-logs',
    '-e',
    "SELECT log_info('a')",
  ]);
  expect(withoutLogs).toMatchObject({ code: 0, stderr: '' });
});
