import { expect, onTestFinished, test } from 'vitest';
import { TEST_SEED } from '../../support/samples.ts';
import {
  collectFirstColumn,
  explainQuery,
  sortRows,
  runAndCountCalls,
} from '../../support/spark.ts';
import { runReferenceQuery } from '../reference.ts';
import { openSessionWithTables, replaceWithBuiltIns } from './tables.ts';

const { spark, directory } = await openSessionWithTables();
await spark.sql`CREATE TEMPORARY VIEW negated AS SELECT x, f(x) AS m FROM a`;
await spark.sql`CREATE TEMPORARY FUNCTION wrapped(v INT) RETURNS INT RETURN f(v) + 1`;

/** Each query, with the number of rows that `f` must receive. */
const BATCHED_QUERIES: [sql: string, callCount?: number][] = [
  ['SELECT f(x), f(x) + 1, f(x) * f(x) FROM a', 100],
  ['SELECT f(n), h(n, k), g(n) FROM a', 90],
  ['SELECT f(7), h(NULL, NULL)', 1],
  ['SELECT f(v) FROM VALUES (1), (2), (NULL) AS rows(v) WHERE f(v) < -1', 2],
  ['SELECT * FROM (SELECT f(x) AS y FROM a) WHERE y > -10', 100],
  ['SELECT f(x) FROM a WHERE f(x) < -5 AND f(x) > -50', 100],
  ['SELECT x FROM a WHERE f(x) < -5 AND k = 1', 10],
  ['SELECT f(x) FROM a WHERE k = 1 OR f(x) < -50', 100],
  ['SELECT x FROM a WHERE f(x) BETWEEN -20 AND -10 OR f(x) IN (-1, -2)', 100],
  ['SELECT nullif(f(x), -3), nvl2(f(x), f(x), 0) FROM a', 100],
  ['SELECT if(k < 3, f(x), 0), if(k < 5, f(x), 1) FROM a', 50],
  ['SELECT CASE WHEN k = 0 THEN 0 WHEN f(x) < -50 THEN f(x) WHEN k = 1 THEN g(n) END FROM a', 90],
  ['SELECT 1 FROM (SELECT f(x) FROM a)', 0],
  ['SELECT f(k), count(*) FROM a GROUP BY f(k)', 100],
  ['SELECT f(k) + 1, sum(f(k)) FROM a GROUP BY f(k) HAVING f(k) < -3', 100],
  ['SELECT k, f(k), f(int(sum(x))) FROM a GROUP BY k', 20],
  ['SELECT k FROM a GROUP BY k HAVING f(max(x)) < -95', 10],
  ['SELECT sum(f(x)) FILTER (WHERE k < 2), count(*) FILTER (WHERE g(n) > 9) FROM a', 20],
  ['SELECT count(DISTINCT f(k)), count(DISTINCT g(n)), sum(f(k)) FROM a', 100],
  ['SELECT f(k), sum(g(n)), grouping_id() FROM a GROUP BY ROLLUP(f(k))', 100],
  ['SELECT DISTINCT f(k) FROM a', 100],
  ['SELECT x, f(x) FROM a ORDER BY f(x) LIMIT 3', 100],
  ['SELECT f(x) FROM (SELECT x FROM a ORDER BY x DESC) LIMIT 3', 3],
  ['SELECT x FROM a ORDER BY f(x)'],
  ['SELECT x FROM a DISTRIBUTE BY f(k) SORT BY f(k)', 100],
  ['SELECT sum(f(x)) OVER (PARTITION BY g(k) ORDER BY f(x)), f(x) FROM a', 100],
  ['SELECT f(rank() OVER (ORDER BY x)) FROM a', 100],
  ['SELECT e FROM a LATERAL VIEW explode(array(f(x), f(x))) AS e', 100],
  ['SELECT x, y, f(x) FROM a JOIN b ON f(x) = y', 100],
  ['SELECT /*+ MERGE(b) */ x, y FROM a JOIN b ON f(x) = g(y) - 7', 100],
  ['SELECT x, y FROM a JOIN b ON k = j WHERE f(k) < -7', 100],
  ['SELECT x, y FROM a JOIN b ON k = j AND f(x + y) < -50', 100],
  ['SELECT x, y FROM a JOIN b ON f(x) > y AND f(x) < j', 100],
  ['SELECT x, y FROM a JOIN b ON h(x, y) < 2'],
  ['SELECT x, y, f(x) FROM a LEFT JOIN b ON f(x) = y', 100],
  ['SELECT x, y FROM a LEFT JOIN b ON k = j AND f(x) < -50', 100],
  ['SELECT x, y, h(y, 0) FROM a LEFT JOIN b ON x = h(y, 0)'],
  ['SELECT x, y FROM a RIGHT JOIN b ON f(x) = y', 100],
  ['SELECT x, y FROM a FULL JOIN b ON f(x) <=> g(y) - 3', 100],
  ['SELECT x FROM a LEFT SEMI JOIN b ON f(x) = y', 100],
  ['SELECT x FROM a LEFT ANTI JOIN b ON f(x) > y', 100],
  ['SELECT l.x FROM (SELECT f(x) AS x FROM a) l JOIN (SELECT f(x) AS x FROM a) r USING (x)'],
  ['SELECT x FROM a WHERE f(x) IN (SELECT y FROM b)', 100],
  ['SELECT x FROM a WHERE x NOT IN (SELECT f(y) FROM b)', 10],
  ['SELECT x FROM a WHERE EXISTS (SELECT 1 FROM b WHERE f(y) = x AND g(j) > 1)', 8],
  ['SELECT x FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE y = f(x))', 100],
  ['SELECT f(if(x IN (SELECT y FROM b), 1, 2)) FROM a', 100],
  ['SELECT f(x + (SELECT max(g(y)) FROM b)) FROM a', 100],
  ['SELECT x, (SELECT f(int(count(*))) - 1 FROM b WHERE j = x) FROM a'],
  ['SELECT x, (SELECT sum(f(y)) FROM b WHERE j = x AND g(y) > 1) FROM a', 7],
  ['SELECT x, m FROM a, LATERAL (SELECT f(x + y) AS m FROM b WHERE j = k)'],
  ['WITH c AS (SELECT f(x) AS m FROM a) SELECT l.m FROM c l JOIN c r ON l.m = r.m - 1'],
  ['WITH c AS (SELECT f(x) AS m FROM a) SELECT m FROM c WHERE m > -3 AND m < 0', 100],
  [
    'WITH RECURSIVE c(v) AS (SELECT f(3) UNION ALL SELECT f(g(v) - 1) FROM c WHERE v < 0) SELECT * FROM c',
  ],
  ['SELECT * FROM (SELECT f(x) AS m FROM a UNION ALL SELECT f(y) FROM b) WHERE m > -3', 110],
  ['SELECT f(k) FROM a EXCEPT SELECT f(y) FROM b', 110],
  ['SELECT * FROM (SELECT k, n, x % 2 AS odd FROM a) PIVOT (max(f(n)) FOR odd IN (0, 1))', 90],
  ['SELECT transform(array(x, n), v -> f(v)) FROM a', 190],
  ['SELECT x FROM a WHERE exists(array(x), v -> f(v) < -90)', 100],
  ['SELECT transform(vs, v -> f(v)) FROM VALUES (array(1, 2)), (array()) AS rows(vs)', 2],
  ['SELECT x, y FROM a LEFT JOIN b ON k = j AND f(x + y) < -50', 100],
  ['SELECT x, y FROM a FULL JOIN b ON k = j AND h(x, y) < 20'],
  ['SELECT x FROM a WHERE EXISTS (SELECT 1 FROM b WHERE j = k AND f(x + y) < -50)', 100],
];

// Consecutive queries cycle through the four combinations of AQE and ANSI mode, starting at the
// seed. PlanPropertySuite draws both settings at random.
const cases = BATCHED_QUERIES.map(([sql, callCount], index) => {
  const combination = index + TEST_SEED;
  return [(combination & 1) > 0, (combination & 2) > 0, sql, callCount];
});

test.for(cases)('with AQE %s and ANSI mode %s: %s', async ([aqe, ansi, sql, callCount]) => {
  await spark.settings.set({ 'spark.sql.adaptive.enabled': aqe, 'spark.sql.ansi.enabled': ansi });
  onTestFinished(() =>
    spark.settings.set({ 'spark.sql.adaptive.enabled': true, 'spark.sql.ansi.enabled': true }),
  );
  const expectedRows = await runReferenceQuery(spark, replaceWithBuiltIns(sql));
  const actual = await runAndCountCalls(spark, sql);
  expect(sortRows(actual.rows)).toEqual(sortRows(expectedRows));
  if (callCount !== undefined) expect(actual.calls.f ?? 0).toBe(callCount);
  expect(await explainQuery(spark, sql)).not.toContain('row_by_row');
});

test('in a view and in the body of a SQL function', async () => {
  const { rows, calls } = await runAndCountCalls(
    spark,
    'SELECT m, wrapped(x) AS w FROM negated WHERE m > -2',
  );
  expect(sortRows(rows)).toEqual(['[ -1, 0 ]', '[ 0, 1 ]']);
  expect(calls).toEqual({ f: 100 });
});

test('in INSERT and CREATE TABLE AS, and on a partition column, never on the driver', async () => {
  await spark.query(`CREATE TABLE parts USING parquet PARTITIONED BY (p)
    LOCATION '${directory}/parts' AS SELECT x, f(k) AS p FROM a WHERE k < 2`);
  await using _ = { [Symbol.asyncDispose]: () => spark.sql`DROP TABLE parts` };
  await spark.sql`INSERT INTO parts SELECT f(x), g(k) FROM a WHERE x = 7`;
  expect(await collectFirstColumn(spark.sql`SELECT x FROM parts WHERE f(p) = -7`)).toEqual([-7]);
  const inLambda = spark.sql`SELECT x FROM parts WHERE exists(array(p), v -> f(v) = -7)`;
  expect(await collectFirstColumn(inLambda)).toEqual([-7]);
  const inSubquery =
    'SELECT y FROM b WHERE EXISTS (SELECT 1 FROM parts WHERE f(p) = -7 AND -x = j)';
  expect(await collectFirstColumn(spark.query(inSubquery))).toEqual([2]);
  expect(await spark.sql`SELECT * FROM tsudf_stats() WHERE query_id IS NULL`).toEqual([]);
});

test('a cached result is reused, until the function is replaced', async () => {
  const define = (body) =>
    spark.query(
      `CREATE OR REPLACE TEMPORARY FUNCTION c(v INT) RETURNS INT LANGUAGE TYPESCRIPT AS $$ ${body} $$`,
    );
  await define('return v + 1');
  await spark.sql`CACHE TABLE cached AS SELECT c(y) AS m FROM b`;
  const sum = 'SELECT int(sum(m)) AS sum FROM (SELECT c(y) AS m FROM b)';
  expect(await runAndCountCalls(spark, sum)).toEqual({ rows: [{ sum: 5 }], calls: {} });
  expect(await collectFirstColumn(spark.sql`SELECT int(sum(f(m))) FROM cached`)).toEqual([-5]);
  await define('return v + 2');
  expect(await runAndCountCalls(spark, sum)).toEqual({ rows: [{ sum: 15 }], calls: { c: 10 } });
  await spark.sql`UNCACHE TABLE cached`;
});

test('in a variable, a script and EXECUTE IMMEDIATE', async () => {
  await spark.sql`DECLARE v INT`;
  await spark.sql`SET VAR v = f(2)`;
  expect(await collectFirstColumn(spark.sql`EXECUTE IMMEDIATE 'SELECT f(?)' USING v`)).toEqual([2]);
  expect(
    await collectFirstColumn(spark.sql`BEGIN IF f(1) < 0 THEN SELECT f(5); END IF; END`),
  ).toEqual([-5]);
});
