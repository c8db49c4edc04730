import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  collectFirstColumn,
  captureError,
  createTestDirectory,
  explainQuery,
  openFileSession,
  sortRows,
} from '../../support/spark.ts';
import { runReferenceQuery } from '../reference.ts';

const spark = await openFileSession();
const directory = createTestDirectory();
await spark.register(join(import.meta.dirname, 'functions.ts'));
await spark.sql`CREATE TEMPORARY VIEW ns AS SELECT id, nullif(id % 4, 3) AS n FROM range(0, 200, 1, 2)`;

async function expectSameRows(sql, builtIn) {
  const expected = await runReferenceQuery(spark, builtIn);
  expect(sortRows(await spark.query(sql))).toEqual(sortRows(expected));
}

describe('a table function', () => {
  const numbers = 'explode(filter(sequence(0, int(n)), v -> v < n)) c(i)';

  test.for([
    'SELECT id, i FROM ns, LATERAL %',
    'SELECT sum(i) FROM ns JOIN LATERAL %',
    'SELECT id, i FROM ns JOIN LATERAL % ON i > id % 2',
    'SELECT id, i FROM ns LEFT JOIN LATERAL % ON true',
    'SELECT id, i FROM ns LEFT JOIN LATERAL % ON i > 0',
    'SELECT id, i FROM ns LEFT JOIN LATERAL % ON true WHERE i IS NULL',
    'SELECT id, top FROM ns, LATERAL (SELECT max(i) AS top FROM %)',
    'WITH w AS (SELECT id, i FROM ns, LATERAL %) SELECT l.i, r.id FROM w l JOIN w r ON l.id = r.i',
  ])('%s', async (sql) => {
    const substituteCall = (call) => sql.replace(/(LATERAL|FROM) %/, `$1 ${call}`);
    await expectSameRows(substituteCall('count_to(n) c(i)'), substituteCall(numbers));
  });

  test('pads a left join that has no condition, without a shuffle', async () => {
    const sql = 'SELECT id, i FROM ns LEFT JOIN LATERAL count_to(n)';
    await expectSameRows(sql, `SELECT id, i FROM ns LEFT JOIN LATERAL ${numbers} ON true`);
    expect(await explainQuery(spark, sql)).not.toContain('Exchange');
  });

  test('accepts constants, named arguments, nested calls and any type', async () => {
    expect(
      await collectFirstColumn(spark.sql`SELECT * FROM count_to(n => parse_or_null('2'))`),
    ).toEqual([0, 1]);
    const rows = await spark.sql`SELECT e.* FROM VALUES ('[1]') AS rows(json)
      LEFT JOIN LATERAL entries(map('k', parse_json(json)), prefix => (SELECT string(max(id)) FROM ns)) e ON true`;
    expect(rows).toEqual([{ key: '199k', value: [1] }]);
  });

  test('can be the body of a SQL table function', async () => {
    await spark.sql`CREATE TEMPORARY FUNCTION below(n INT) RETURNS TABLE (i INT)
      RETURN SELECT * FROM count_to(n)`;
    expect(await collectFirstColumn(spark.sql`SELECT * FROM below(2)`)).toEqual([0, 1]);
    await expectSameRows(
      'SELECT id, i FROM ns, LATERAL below(int(n))',
      `SELECT id, i FROM ns, LATERAL ${numbers}`,
    );
  });

  test('can return its rows from an inline body', async () => {
    await spark.sql`CREATE TEMPORARY FUNCTION split_up(text STRING) RETURNS TABLE (word STRING)
      LANGUAGE TYPESCRIPT AS $$ return text.split(' ').map((word) => ({ word })) $$`;
    expect(await collectFirstColumn(spark.sql`SELECT * FROM split_up('a b')`)).toEqual(['a', 'b']);
  });

  test('yields 10 million rows for one input row, in bounded memory', async () => {
    expect(await spark.sql`SELECT count(*) AS n, max(i) AS top FROM count_to(10000000)`).toEqual([
      { n: 10_000_000n, top: 9_999_999 },
    ]);
    const peak = spark.sql`SELECT peak_memory_bytes FROM tsudf_stats() WHERE rows_out = 10000000`;
    expect((await collectFirstColumn(peak))[0]).toBeLessThan(200 * 2 ** 20);
  });

  test('is stopped by LIMIT, which runs its finally', async () => {
    const markerPath = join(directory, 'marker');
    expect(
      await collectFirstColumn(spark.sql`SELECT * FROM count_forever(${markerPath}) LIMIT 3`),
    ).toEqual([0n, 1n, 2n]);
    expect(readFileSync(markerPath, 'utf8')).toBe('finally');
  });
});

describe('a partition function', () => {
  const input = 'TABLE(SELECT id AS ID, int(id % 7) AS Amount, n, map(1, 2) AS other FROM ns)';

  test.for([
    ['PARTITION BY n ORDER BY id', 'PARTITION BY n ORDER BY id'],
    [
      'PARTITION BY (n, id % 3) ORDER BY (amount DESC, id)',
      'PARTITION BY n, id % 3 ORDER BY id % 7 DESC, id',
    ],
    ['PARTITION BY parse_or_null(string(n)) ORDER BY id DESC', 'PARTITION BY n ORDER BY id DESC'],
    ['WITH SINGLE PARTITION ORDER BY id', 'ORDER BY id'],
    ['', 'PARTITION BY id < 100 ORDER BY id'],
  ])('%s', async ([clause, window]) => {
    await expectSameRows(
      `SELECT * FROM running_total(${input} ${clause})`,
      `SELECT id, sum(id % 7) OVER (${window}) FROM ns`,
    );
  });

  test('groups as GROUP BY does', async () => {
    const keys = `SELECT 1L AS id, text COLLATE UTF8_LCASE AS text, double(x) AS x
      FROM VALUES ('a', '0.0'), ('A', '-0.0'), ('b', 'NaN'), ('B', 'NaN'), (NULL, NULL) AS rows(text, x)`;
    const sql = `SELECT size FROM count_group_rows(TABLE(${keys}) PARTITION BY (text, x)) ORDER BY 1`;
    expect(await collectFirstColumn(spark.query(sql))).toEqual([1, 2, 2]);
  });

  test('may stop early, accepts constants, and can be self-joined', async () => {
    const sql = `WITH t AS (SELECT * FROM top(TABLE(ns) PARTITION BY n ORDER BY id DESC, n => (SELECT 2)))
      SELECT l.id FROM t l JOIN t r ON l.id = r.id + 4 ORDER BY 1`;
    expect(await collectFirstColumn(spark.query(sql))).toEqual([196n, 197n, 198n, 199n]);
  });

  test('shuffles only its input columns', async () => {
    const plan = await explainQuery(spark, `SELECT * FROM top(${input} PARTITION BY n)`);
    expect(plan).not.toMatch(/other|Amount/);
  });

  test('handles 200,000 groups of one row, one group of a million rows, and no groups', async () => {
    const count = (rows, clause) =>
      spark.query(
        `SELECT count(*) AS groups, max(size) AS largest FROM count_group_rows(TABLE(SELECT * FROM range(${rows})) ${clause})`,
      );
    expect(await count(2e5, 'PARTITION BY id')).toEqual([{ groups: 200_000n, largest: 1 }]);
    expect(await count(1e6, 'WITH SINGLE PARTITION')).toEqual([{ groups: 1n, largest: 1_000_000 }]);
    expect(await count(0, 'PARTITION BY id')).toEqual([{ groups: 0n, largest: null }]);
  });

  test.for([
    ['running_total(TABLE(ns))', /The table has \(id, n\). It has no column `amount`/],
    ['running_total(1)', /takes 1 table, written as TABLE/],
    [
      'running_total(TABLE(SELECT id, 1.5 + id AS amount FROM ns))',
      /Column `amount` of running_total must be BIGINT/,
    ],
    [
      'running_total(TABLE(SELECT id, n AS amount FROM ns))',
      /running_total.*amount.*NULL|running_total.*NULL.*amount/s,
    ],
    ['count_to(TABLE(ns))', /cannot be a table/],
  ])('%s is rejected', async ([call, message]) => {
    expect((await captureError(spark.query(`SELECT * FROM ${call}`))).message).toMatch(message);
  });
});
