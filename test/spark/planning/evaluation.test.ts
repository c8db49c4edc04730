import { expect, test } from 'vitest';
import {
  createParquetView,
  collectFirstColumn,
  captureError,
  explainQuery,
  sortRows,
  runAndCountCalls,
} from '../../support/spark.ts';
import { runReferenceQuery } from '../reference.ts';
import { openSessionWithTables, replaceWithBuiltIns } from './tables.ts';

const { spark, directory } = await openSessionWithTables();
const countCallNodes = async (sql) =>
  (await explainQuery(spark, sql)).split('TypeScriptCalls').length - 1;

test.for([
  'SELECT CASE WHEN x <> 0 THEN not_zero(x) END FROM a',
  'SELECT CASE x WHEN 0 THEN 0 WHEN not_zero(x) THEN 1 END FROM a',
  'SELECT if(x = 0, 0, not_zero(x)) FROM a',
  'SELECT if(x = 0, 0, f(int(100 / x))) FROM a',
  'SELECT if(k < 5, if(x = 0, 0, not_zero(x)), not_zero(x)) FROM a',
  'SELECT coalesce(if(x = 0, 0, NULL), not_zero(x)) FROM a',
  'SELECT nanvl(if(x = 0, 0d, double("NaN")), not_zero(x)) FROM a',
  'SELECT x <> 0 AND not_zero(x) > 5, x = 0 OR not_zero(x) > 5 FROM a',
  'SELECT x FROM a WHERE f(x) <> 0 AND not_zero(x) > 5',
  'SELECT x FROM a WHERE f(x) = 0 OR not_zero(x) > 5',
  'SELECT not_zero(x) FROM a WHERE g(x) > 0',
  'SELECT sum(not_zero(x)) FILTER (WHERE x > 0) FROM a',
  'SELECT not_zero(x) FROM a JOIN b ON x = j + 1',
  'SELECT x FROM a LEFT JOIN b ON k = j AND x > 0 AND not_zero(x) > 5',
  'SELECT * FROM (SELECT y FROM b WHERE y > 0) JOIN a ON y = x WHERE not_zero(y) > 0',
  'SELECT if(x < 0, not_zero(0), 1) FROM a',
])('a call runs only on rows that reach it: %s', async (sql) => {
  const expected = await runReferenceQuery(
    spark,
    replaceWithBuiltIns(sql).replaceAll('not_zero', 'int'),
  );
  expect(sortRows(await spark.query(sql))).toEqual(sortRows(expected));
});

test('a non-deterministic call is never merged or repeated', async () => {
  const repeated = await runAndCountCalls(
    spark,
    'SELECT count_if(same) AS same FROM (SELECT get_random(x) = get_random(x) AS same FROM a)',
  );
  expect(repeated).toEqual({ rows: [{ same: 0n }], calls: { get_random: 200 } });
  const { rows, calls } = await runAndCountCalls(
    spark,
    'SELECT r, f(int(r * 0)) FROM (SELECT get_random(x) AS r, k FROM a) WHERE r < 0.5 AND k < 9',
  );
  expect(rows.length).toBeGreaterThan(0);
  expect(rows.every(({ r }) => r < 0.5)).toBe(true);
  expect(calls.get_random).toBe(100);
  expect((await runAndCountCalls(spark, 'SELECT get_random(1) FROM a')).calls).toEqual({
    get_random: 100,
  });
});

test('a random condition is evaluated once for both the call and the result', async () => {
  const sql = 'SELECT count(r) FROM (SELECT if(rand() < 0.5, f(x), 1) AS r FROM a)';
  expect(await collectFirstColumn(spark.query(sql))).toEqual([100n]);
});

test('sibling and nested calls share one plan node', async () => {
  expect(await countCallNodes('SELECT f(g(x)), h(k, f(n)), g(x + 1) FROM a')).toBe(1);
  expect(await countCallNodes('SELECT m, g(m), h(m, 1) FROM (SELECT f(x) AS m FROM a)')).toBe(1);
  expect(await countCallNodes('SELECT if(k > 1, f(g(x)), g(n)) FROM a')).toBe(1);
  expect(await countCallNodes('SELECT f(g(x) + 1) FROM a')).toBe(1);
  const { calls } = await runAndCountCalls(spark, 'SELECT f(g(x)), g(x), h(g(x), g(x)) FROM a');
  expect(calls).toEqual({ f: 100, g: 100, h: 100 });
});

test('filters and pruning reach the scan, which is read as columns', async () => {
  const plan = await explainQuery(
    spark,
    'SELECT m, s.used FROM (SELECT *, f(x) AS m FROM a) WHERE k = 1 AND m < 0',
  );
  expect(plan).toContain('EqualTo(k,1)');
  expect(plan).toContain('struct<x:int,k:int,s:struct<used:bigint>>');
  expect(await explainQuery(spark, 'SELECT k, f(x) FROM a')).toMatch(
    /TypeScriptCalls \[f\(x#\d+\) AS .*\n.*FileScan/,
  );
});

test.for([
  'SELECT x, f(x), input_file_name(), input_file_block_length() FROM a',
  'SELECT x, input_file_name() FROM a WHERE f(x) < 0',
  'SELECT input_file_name(), count(*) FROM a WHERE f(x) < 0 GROUP BY 1',
  'SELECT x, input_file_name() FROM (SELECT x FROM a WHERE f(x) < 0 UNION ALL SELECT f(y) FROM b)',
  'SELECT x, input_file_name() FROM a JOIN VALUES (-1), (-70) AS v(y) ON f(x) = y',
  'SELECT f(x), _metadata.file_name, _metadata.row_index FROM parquet.`DIRECTORY/a`',
])('the input file is preserved: %s', async (text) => {
  const sql = text.replace('DIRECTORY', directory);
  await using _ = {
    [Symbol.asyncDispose]: () => spark.settings.unset('spark.sql.files.maxPartitionNum'),
  };
  await spark.settings.set('spark.sql.files.maxPartitionNum', 1);
  expect(sortRows(await spark.query(sql))).toEqual(
    sortRows(await runReferenceQuery(spark, replaceWithBuiltIns(sql))),
  );
});

test('the input file is preserved with a table function', async () => {
  const called =
    await spark.sql`SELECT DISTINCT x, input_file_name() FROM a, LATERAL duplicate_row(x)`;
  expect(sortRows(called)).toEqual(sortRows(await spark.sql`SELECT x, input_file_name() FROM a`));
});

test('a LIMIT makes few calls, and ignores an error in a later row', async () => {
  const fromLargeRange = 'FROM range(0, 1000000, 1, 1)';
  expect(
    (await runAndCountCalls(spark, `SELECT busy_wait(int(id)) ${fromLargeRange} LIMIT 5`)).calls,
  ).toEqual({
    busy_wait: 5,
  });
  const filtered = await runAndCountCalls(
    spark,
    `SELECT id ${fromLargeRange} WHERE busy_wait(int(id)) % 2 = 0 LIMIT 5`,
  );
  expect(filtered.calls.busy_wait).toBeLessThan(100);
  for (const failingId of [5, 15, 16, 50]) {
    for (const failing of [`not_zero(int(id) - ${failingId})`, `f(int(1 / (id - ${failingId})))`]) {
      const sql = `SELECT int(id) ${fromLargeRange} WHERE g(${failing}) >= 0 LIMIT`;
      expect(await collectFirstColumn(spark.query(`${sql} 5`))).toEqual([0, 1, 2, 3, 4]);
      expect((await captureError(spark.query(`${sql} 60`))).message).toMatch(/zero/);
    }
  }
});

test('batches start small, grow, and are bounded in bytes', async () => {
  const getBatchSizes = async (rows, text) =>
    (
      await spark.query(`SELECT min_by(size, id) AS first, max(size) AS largest
      FROM (SELECT id, get_batch_size(${text}) AS size FROM range(0, ${rows}, 1, 1))`)
    )[0];
  const { first, largest } = await getBatchSizes(400_000, 'string(id % 10)');
  expect(first).toBe(16);
  // A batch grows until it takes 50 ms, so only a fast host reaches the maximum.
  expect(largest).toBeGreaterThan(2000);
  expect(largest).toBeLessThanOrEqual(131_072);
  expect(await getBatchSizes(12, 'repeat(string(id % 9), 10000000)')).toEqual({
    first: 1,
    largest: 1,
  });
});

test('large arguments and results work, and those over the limit are rejected', async () => {
  await createParquetView(
    spark,
    'large',
    'SELECT repeat(string(id), 3000000) AS text FROM range(0, 6, 1, 1)',
    directory,
  );
  const sql = 'SELECT count_if(repeat_text(text, 3) = repeat(text, 3)) FROM large';
  expect(await collectFirstColumn(spark.query(sql))).toEqual([6n]);
  const argumentError = await captureError(
    spark.sql`SELECT get_batch_size(repeat(string(id), 130000000)) FROM range(1)`,
  );
  expect(argumentError.message).toContain('the limit is 100 MiB');
  const resultError = await captureError(spark.sql`SELECT length(repeat_text('x', 140000000))`);
  expect(resultError.message).toMatch(/repeat_text.*limit/s);
});

test('empty partitions and calls without arguments', async () => {
  await spark.query(
    `CREATE TEMPORARY FUNCTION one() RETURNS INT LANGUAGE TYPESCRIPT AS $$ return 1 $$`,
  );
  expect(await collectFirstColumn(spark.sql`SELECT one() FROM range(0, 3, 1, 8)`)).toEqual([
    1, 1, 1,
  ]);
  expect(await spark.sql`SELECT f(x) FROM a WHERE string(x) = 'none'`).toEqual([]);
});
