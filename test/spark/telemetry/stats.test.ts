import { expect, test } from 'vitest';
import { loadFixture } from '../../telemetry/fixtures.ts';
import { captureError, openSession, openFileSession } from '../../support/spark.ts';
import { createQueriesByKind } from './kinds.ts';

const { path } = loadFixture('costs.ts');
const spark = await openFileSession();
await spark.register(path);

/** Runs `sql`, and returns its statistics by function name. */
async function runAndGetStats(sql: string) {
  await spark.query(sql);
  return getLatestStats();
}

async function getLatestStats() {
  const rows = await spark.sql`SELECT * FROM tsudf_stats()`;
  const latest = rows.filter(({ query_id }) => query_id === rows.at(-1)!.query_id);
  return Object.fromEntries(latest.map((row) => [row.udf, row]));
}

const ROWS_OUT = { as_table: 2000n, as_partition: 4n, as_aggregate: 1n } as Record<string, bigint>;

test.for(Object.entries(createQueriesByKind(1000)))('counts and times %s', async ([udf, sql]) => {
  const { [udf]: stats, ...others } = await runAndGetStats(sql);
  expect(others).toEqual({});
  const rows_out = ROWS_OUT[udf] ?? 1000n;
  expect(stats).toMatchObject({ rows_in: 1000n, rows_out, errors: 0n, retries: 0n });
  for (const metric of ['batches', 'cpu_ms', 'user_ms', 'convert_ms', 'peak_memory_bytes']) {
    expect(stats[metric], metric).toBeGreaterThan(0);
  }
});

test('functions that share a thread have separate row counts and times', async () => {
  const startMs = performance.now();
  const { busy_wait_ms, sleep_ms, plus_one } = await runAndGetStats(`
    SELECT busy_wait_ms(50), sleep_ms(50), plus_one(if(id < 3, int(id), NULL)) FROM range(0, 8, 1, 1)`);
  expect([busy_wait_ms.rows_in, sleep_ms.rows_in, plus_one.rows_in]).toEqual([8n, 8n, 3n]);
  expect(busy_wait_ms.cpu_ms).toBeGreaterThan(380);
  expect(busy_wait_ms.user_ms).toBeGreaterThan(380);
  expect(sleep_ms.user_ms).toBeGreaterThan(380);
  expect(sleep_ms.cpu_ms).toBeLessThan(200);
  // Each of the two slow functions takes 8 times 50 ms, within the query's elapsed time.
  const elapsedMs = performance.now() - startMs;
  for (const { wall_ms } of [busy_wait_ms, sleep_ms]) {
    expect(wall_ms).toBeGreaterThan(380);
    expect(wall_ms).toBeLessThan(elapsedMs);
  }
  expect(plus_one.cpu_ms).toBeLessThan(200);
  expect(plus_one.user_ms).toBeLessThan(busy_wait_ms.user_ms / 2);
});

test('conversion is timed separately from the function, and wall_ms includes it', async () => {
  const { to_day } = await runAndGetStats(
    'SELECT sum(to_day(date_from_unix_date(int(id)))) FROM range(3e5)',
  );
  expect(to_day.convert_ms).toBeGreaterThan(to_day.user_ms);
  expect(to_day.wall_ms).toBeGreaterThan(to_day.convert_ms);
});

test('counts retries, errors that became NULL, and an error that failed the query', async () => {
  const { flaky } = await runAndGetStats('SELECT flaky(int(id)) FROM range(0, 5, 1, 1)');
  expect(flaky).toMatchObject({ rows_in: 5n, rows_out: 5n, errors: 1n, retries: 2n });
  await captureError(spark.sql`SELECT retain_memory(int(1 - id)) FROM range(0, 5, 1, 1)`);
  expect((await getLatestStats()).retain_memory).toMatchObject({
    rows_in: 3n,
    rows_out: 2n,
    errors: 1n,
  });
});

test('the peak includes memory outside the heap', async () => {
  const { retain_memory } = await runAndGetStats('SELECT retain_memory(200)');
  expect(retain_memory.peak_memory_bytes).toBeGreaterThan(200 * 2 ** 20);
});

test('batches distinguishes batched calls, also in a lambda, from row-by-row calls', async () => {
  const projected = await runAndGetStats('SELECT sum(plus_one(int(id))) FROM range(0, 100, 1, 1)');
  expect(projected.plus_one.rows_in).toBe(100n);
  expect(projected.plus_one.batches).toBeLessThan(10);
  const inLambda = await runAndGetStats(
    'SELECT transform(sequence(1, 20), (n, i) -> plus_one(n + i))',
  );
  expect(inLambda.plus_one.rows_in).toBe(20n);
  // The first batch has at least 16 calls.
  expect(inLambda.plus_one.batches).toBeOneOf([1n, 2n]);
  const rowByRow = await runAndGetStats(
    "SELECT try_to_binary(string(as_vector(int(id))), 'utf-8') FROM range(0, 20, 1, 1)",
  );
  expect(rowByRow.as_vector).toMatchObject({ rows_in: 20n, batches: 20n });
});

test('tsudf_functions() lists what a session can call', async () => {
  const rows = await spark.sql`SELECT name, kind, signature, origin FROM tsudf_functions()
    WHERE name LIKE 'as%' AND name <> 'as_async'`;
  expect(rows.map(({ name, kind }) => `${name} ${kind}`)).toEqual(
    ['aggregate', 'partition', 'scalar', 'table', 'vector'].map((kind) => `as_${kind} ${kind}`),
  );
  expect(rows[0].origin).toMatch(/costs\.ts$/);

  await using other = await openSession();
  await other.sql`CREATE TEMPORARY VIEW function_view AS SELECT name, signature FROM tsudf_functions()`;
  expect(await other.sql`SELECT * FROM function_view`).toEqual([]);
  await other.query(`CREATE TEMPORARY FUNCTION pad(s STRING, n INT DEFAULT 2) RETURNS STRING
    LANGUAGE TYPESCRIPT AS $$ return s $$`);
  expect(await other.sql`SELECT * FROM function_view`).toEqual([
    { name: 'pad', signature: 'pad(s STRING, n INT DEFAULT 2) RETURNS STRING' },
  ]);
  await other.sql`DROP TEMPORARY FUNCTION pad`;
  expect(await other.sql`SELECT * FROM function_view`).toEqual([]);
});
