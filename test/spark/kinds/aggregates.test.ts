import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  collectFirstColumn,
  explainQuery,
  openFileSession,
  sortRows,
} from '../../support/spark.ts';
import { runReferenceQuery } from '../reference.ts';

const spark = await openFileSession();
await spark.register(join(import.meta.dirname, 'functions.ts'));
await spark.sql`CREATE TEMPORARY VIEW ns AS
  SELECT id, id % 5 AS k, id % 3 AS m, nullif(id % 50, 7) AS n FROM range(0, 10000, 1, 3)`;

// `[…]` marks a call, which is replaced with Spark's sum() to compute the expected rows.
test.for([
  'SELECT [total(n)] FROM ns',
  'SELECT k, [total(n)], [total(id)] + 1, [total(n)] AS again FROM ns GROUP BY k',
  'SELECT k % 2, [total(n)], count(*), max(id), avg(n) FROM ns GROUP BY k % 2',
  'SELECT k, [total(n) FILTER (WHERE m = 1)], [total(100 div m) FILTER (WHERE m > 0)] FROM ns GROUP BY k',
  'SELECT [total(n) FILTER (WHERE id < 0)], [total(2)] FROM ns',
  'SELECT k, m, [total(n)] FROM ns GROUP BY ROLLUP(k, m)',
  'SELECT k FROM ns GROUP BY k HAVING [total(n)] > 48000 AND k > 0',
  'SELECT k FROM ns GROUP BY k ORDER BY [total(id)] DESC LIMIT 2',
  'SELECT k, [total(DISTINCT n)], [total(n)] FROM ns GROUP BY k',
  'SELECT [total(DISTINCT id)], count(DISTINCT k), count(DISTINCT m), [total(n)] FROM ns',
  'SELECT [total(n)], count(*) FROM ns WHERE string(id) = ""',
  'SELECT k, [total(n)] FROM ns WHERE string(id) = "" GROUP BY k',
  'SELECT string(k) COLLATE UTF8_LCASE, [total(parse_or_null(string(n)))] FROM ns GROUP BY 1',
  'SELECT k FROM (SELECT k, [total(n)] FROM ns GROUP BY k)',
  'SELECT id, [total(n) OVER (PARTITION BY k ORDER BY id)] FROM ns WHERE id < 900',
  'SELECT id, [total(n) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)] FROM ns WHERE id < 99',
  'SELECT DISTINCT k, [total(n) OVER (PARTITION BY k)], rank() OVER (ORDER BY k) FROM ns',
  'SELECT r.id, (SELECT [total(n)] FROM ns WHERE k = r.id) FROM range(7) r',
])('%s', async (marked) => {
  const expected = await runReferenceQuery(
    spark,
    marked.replace(/\[total(.*?)\]/g, 'coalesce(sum$1, 0L)'),
  );
  expect(sortRows(await spark.query(marked.replace(/[[\]]/g, '')))).toEqual(sortRows(expected));
});

test.for([
  'SELECT total(id, times => %) FROM range(100)',
  'SELECT total(DISTINCT id % 100, times => %) FROM range(300)',
  'SELECT DISTINCT total(id, times => %) OVER () FROM range(100)',
  'SELECT DISTINCT n FROM (SELECT % AS two, total(id, times => %) AS n FROM range(100) GROUP BY ROLLUP(1))',
  `SELECT a_n FROM (SELECT id, 'a' AS p FROM range(100)) PIVOT (total(id, times => %) AS n, max(p || id) AS m FOR p IN ('a'))`,
])('constants reach %s', async (sql) => {
  for (const two of ['2', '(SELECT max(m) FROM ns)']) {
    expect(await collectFirstColumn(spark.query(sql.replace(/%(?! \d)/g, two)))).toEqual([9900n]);
  }
});

test.for(['nullif((SELECT max(m) FROM ns), 0)', 'if(1 IN (SELECT m FROM ns), 2, 3)'])(
  'a constant can be %s',
  async (two) => {
    const sql = `SELECT total(id, times => ${two}) FROM range(100)`;
    expect(await collectFirstColumn(spark.query(sql))).toEqual([9900n]);
  },
);

test('a constant cannot be a column under another name', async () => {
  const query = spark.sql`SELECT max(id) AS top, total(id, times => top) FROM ns`;
  await expect(query).rejects.toThrow('must be the same for the whole query');
});

test("a column's name has the call's constants", async () => {
  const [row] =
    await spark.sql`SELECT total(id, times => 2L), total(id, times => 3L) FROM range(2)`;
  expect(row).toEqual({ 'total(id, times => 2)': 2n, 'total(id, times => 3)': 3n });
});

test('a PIVOT works', async () => {
  const sql = 'SELECT * FROM (SELECT k, m, n FROM ns) PIVOT (%(n) FOR m IN (0, 2))';
  expect(sortRows(await spark.query(sql.replace('%', 'total')))).toEqual(
    sortRows(await spark.query(sql.replace('%', 'sum'))),
  );
});

test('a PIVOT passes only the matching rows to a function that accepts NULL', async () => {
  const rows = await spark.sql`SELECT * FROM VALUES ('a', '1'), ('a', NULL), ('b', '2') AS v(p, x)
    PIVOT (join_texts(x) FOR p IN ('a', 'b', 'c'))`;
  expect([rows[0].a.split(',').sort(), rows[0].b, rows[0].c]).toEqual([['1', 'null'], '2', '']);
});

test('rows are folded before the shuffle', async () => {
  expect(await explainQuery(spark, 'SELECT k, total(n) FROM ns GROUP BY k')).toMatch(
    /Exchange.*TypeScriptFold/s,
  );
});

test("row order is preserved in a partition, also for Spark's aggregates in the same query", async () => {
  const rows = await spark.sql`SELECT join_texts(string(nullif(id, 2))) AS actual,
    concat_ws(',', collect_list(id)) AS expected FROM range(0, 6, 1, 1) GROUP BY id % 2 ORDER BY 2`;
  expect(rows).toEqual([
    { actual: '0,null,4', expected: '0,2,4' },
    { actual: '1,3,5', expected: '1,3,5' },
  ]);
});

test('more groups than a batch has rows', async () => {
  const sql = `SELECT count_if(t = key) FROM
    (SELECT id AS key, total(id) AS t FROM range(0, 140000, 1, 1) GROUP BY 1)`;
  expect(await collectFirstColumn(spark.query(sql))).toEqual([140_000n]);
});

test('more groups than fit in memory at once, and states from many partitions', async () => {
  // The task flushes its states at about 2,090 groups, when their keys reach 64 MiB. The first 100
  // groups have a second row after that.
  const sql = `SELECT count_if(t = key AND c = 1) AS single, count_if(t = 2 * key + 2200 AND c = 2) AS merged
    FROM (SELECT min(id) AS key, total(id) AS t, count(*) AS c FROM range(0, 2300, 1, 1)
      GROUP BY (id % 2200) || repeat('-', 32000))`;
  expect(await spark.query(sql)).toEqual([{ single: 2100n, merged: 100n }]);
  expect(await collectFirstColumn(spark.sql`SELECT total(id) FROM range(0, 100, 1, 50)`)).toEqual([
    4950n,
  ]);
});
