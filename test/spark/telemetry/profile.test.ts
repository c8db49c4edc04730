import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { loadFixture } from '../../telemetry/fixtures.ts';
import { createDirectoryWith, runTsudf } from '../../support/process.ts';
import {
  collectFirstColumn,
  captureError,
  openSession,
  openFileSession,
  sparkUrl,
} from '../../support/spark.ts';
import { createQueriesByKind } from './kinds.ts';

const SETTING = 'spark.tsudf.profile';
const { path, file, findLine } = loadFixture('costs.ts');
const spark = await openFileSession();
await spark.register(path);

/** Runs `sql` with profiling, and returns its result and each line's share of the cost. */
async function runProfiled(mode: string, sql: string) {
  await spark.settings.set(SETTING, mode);
  const result = await spark.query(sql).finally(() => spark.settings.unset(SETTING));
  const [query] = (await collectFirstColumn(spark.sql`SELECT query_id FROM tsudf_stats()`)).slice(
    -1,
  );
  const rows = await spark.sql`
    SELECT *, double(coalesce(cpu_ms, allocated_bytes)) AS cost FROM tsudf_profile()
    WHERE query_id = ${query as bigint} ORDER BY cost DESC`;
  const total = rows.reduce((sum, { cost }) => sum + cost, 0);
  return { result, lines: rows.map((row) => ({ ...row, share: row.cost / total })) };
}

/**
 * The hot line has 80 to 95% of the CPU time, depending on the host, and the allocating line has the
 * rest. A query has about 100 samples. A cost that is attributed to another line gives a share near 0.
 */
const MIN_SHARE = 0.5;
const MEMORY_QUERIES = createQueriesByKind(3000);

test.for(Object.entries(createQueriesByKind(25_000)))(
  'finds the hot line and the allocating line of %s, after it has been optimized',
  async ([udf, sql]) => {
    const unprofiled = await spark.query(sql);
    const cpu = await runProfiled('cpu', sql);
    expect(cpu.result).toEqual(unprofiled);
    const hot = { udf, file, symbol: 'work', ...findLine('hot'), allocated_bytes: null };
    expect(cpu.lines[0]).toMatchObject(hot);
    expect(cpu.lines[0]!.share).toBeGreaterThan(MIN_SHARE);

    const smallerQuery = MEMORY_QUERIES[udf as keyof typeof MEMORY_QUERIES];
    const memory = await runProfiled('memory', smallerQuery);
    expect(memory.result).toEqual(await spark.query(smallerQuery));
    expect(memory.lines[0]).toMatchObject({ udf, file, ...findLine('allocates'), cpu_ms: null });
    expect(memory.lines[0]!.share).toBeGreaterThan(MIN_SHARE);
    // Each row makes an array of 256 elements of 8 bytes.
    expect(Math.abs(memory.lines[0]!.cost / (3000 * 256 * 8) - 1)).toBeLessThan(0.45);
  },
);

test('functions that share a thread have separate lines, and a package is reported by function', async () => {
  const sql = `SELECT sum(as_scalar(int(id))), sum(if(id % 40 = 0, in_package(int(id)), 0))
    FROM range(0, 25000, 1, 1)`;
  const { lines } = await runProfiled('CPU', sql);
  expect(lines.find(({ udf }) => udf === 'as_scalar')).toMatchObject(findLine('hot'));
  expect(lines.find(({ udf }) => udf === 'in_package')).toMatchObject({
    file: 'node_modules/big.js/big.mjs',
    source: null,
  });
  const [topLine] = await spark.sql`SELECT * FROM tsudf_profile()
    WHERE udf = 'in_package' AND symbol = 'run' ORDER BY total_cpu_ms DESC`;
  expect(topLine).toMatchObject({ ...findLine('calls a package'), total_allocated_bytes: null });
  expect(topLine!.total_cpu_ms).toBeGreaterThan(2 * topLine!.cpu_ms);
});

test('counts typed arrays, which are outside the heap', async () => {
  const { lines } = await runProfiled('memory', 'SELECT retain_memory(10) FROM range(0, 3, 1, 1)');
  expect(lines[0]).toMatchObject({
    ...findLine('off the heap'),
    allocated_bytes: BigInt(30 * 2 ** 20),
  });
});

test('other sessions and later queries run unchanged code, and have no profile', async () => {
  const createFunction = `CREATE TEMPORARY FUNCTION own_text() RETURNS STRING
    LANGUAGE TYPESCRIPT AS $$ return String(() => [1].map(String)) $$`;
  await using profiled = await openSession({ [SETTING]: 'memory' });
  await using unprofiled = await openSession();
  await Promise.all([profiled.query(createFunction), unprofiled.query(createFunction)]);
  const original = ['() => [1].map(String)'];
  expect(await collectFirstColumn(profiled.sql`SELECT own_text()`)).not.toEqual(original);
  expect(await collectFirstColumn(unprofiled.sql`SELECT own_text()`)).toEqual(original);
  expect(await unprofiled.sql`SELECT * FROM tsudf_profile_stacks()`).toEqual([]);
  await profiled.sql`SET spark.tsudf.profile = off`;
  expect(await collectFirstColumn(profiled.sql`SELECT own_text()`)).toEqual(original);
  await profiled.sql`SET spark.tsudf.profile = true`;
  const { message } = await captureError(profiled.sql`SELECT own_text()`);
  expect(message).toContain("must be off, cpu or memory, not 'true'");
});

const runProfileCommand = (cwd: string, ...args: string[]) =>
  runTsudf(['profile', path, '--remote', sparkUrl, ...args], { cwd });

test('tsudf profile annotates the source, and writes a flame graph and a .cpuprofile', async () => {
  using directory = createDirectoryWith();
  const sql = `CREATE TEMPORARY VIEW ns AS SELECT int(id) AS n FROM range(5000);
    SELECT count_down(n) FROM ns`;
  const { code, stdout } = await runProfileCommand(directory.path, '-e', sql);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^ +[\d.]+ m?s █{5}.* for \(let i = .* \/\/ counts down$/m);
  expect(stdout).toMatch(/ [\d.]+ MB █{5}.* return Array.* \/\/ fills an array$/m);
  expect(stdout).toContain('count_down: 5,000 rows');

  const read = (name: string) => readFileSync(join(directory.path, name), 'utf8');
  const { nodes, samples, timeDeltas } = JSON.parse(read('tsudf-profile.cpuprofile'));
  expect(timeDeltas).toHaveLength(samples.length);
  const node = nodes.find(({ callFrame }) => callFrame.functionName === 'countDown');
  expect(node.callFrame.url).toBe(pathToFileURL(path).href);
  expect(samples).toContain(node.id);
  const [, embedded] = /getData = .*?"(%7B.*?)"/.exec(read('tsudf-profile.html'))!;
  expect(JSON.parse(decodeURIComponent(embedded!))).toMatchObject({
    profiles: [{ unit: 'milliseconds' }, { unit: 'bytes' }],
    shared: {
      frames: expect.arrayContaining([expect.objectContaining({ name: 'countDown', file })]),
    },
  });
});

test('tsudf profile runs a statement that writes only once, and needs a call', async () => {
  using directory = createDirectoryWith({ 'out/.keep': '' });
  const outputDirectory = join(directory.path, 'out');
  const sql = `CREATE TEMPORARY VIEW sink (v INT) USING csv OPTIONS (path '${outputDirectory}');
    INSERT INTO sink SELECT in_package(int(id)) FROM range(1500)`;
  const { stdout, stderr } = await runProfileCommand(directory.path, '-e', sql, '-o', 'deep/p');
  expect(stdout).toMatch(/^ +[\d.]+ m?s █{5}.* \/\/ calls a package$/m);
  expect(stderr).toContain('runs only once');
  expect(
    await collectFirstColumn(spark.query(`SELECT count(*) FROM csv.\`${outputDirectory}\``)),
  ).toEqual([1500n]);
  expect(existsSync(join(directory.path, 'deep/p.html'))).toBe(true);
  expect(await runProfileCommand(directory.path, '-e', 'SELECT 1')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('called no TypeScript function'),
  });
});
