// The tests of whole pipelines, which run on each version of Spark.
import { globSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import Big from 'big.js';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect, type Session, toSqlList } from '../../../src/client/index.ts';
import { t } from '../../../src/sdk/index.ts';
import { createDirectoryWith } from '../../support/process.ts';
import { captureError, collectFirstColumn, registerSource } from '../../support/spark.ts';

const SOURCE = `import { t, udf } from 'tsudf';
  export const invert = udf.scalar({
    args: [t.int], returns: t.double,
    run(n) {
      if (n === 0) throw new RangeError('cannot invert zero');
      return 1 / n;
    },
  });`;
const toJsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

export function definePipelineTests(getUrl: () => string) {
  let spark: Session;
  let directory;
  const toPath = (name) => join(directory.path, name);
  /** A stream must not see a file that is only partly written. */
  const addFile = (name, rows) => {
    mkdirSync(join(toPath(name), '..'), { recursive: true });
    writeFileSync(toPath('partial'), toJsonLines(rows));
    renameSync(toPath('partial'), toPath(name));
  };
  beforeAll(async () => {
    directory = createDirectoryWith({ "it's ${x}.csv": 'n;a`b\n1;x\n2;y\n' });
    spark = await connect(getUrl(), { settings: { 'spark.sql.shuffle.partitions': 1 } });
    await registerSource(spark, SOURCE);
  });
  afterAll(async () => {
    await spark?.close();
    directory.remove();
  });

  test('files go through nested queries and a function to partitioned Parquet', async () => {
    const days = ['2027-01-01', '2027-01-02', '2027-01-03'];
    addFile(
      'events/a.json',
      days.map((day, i) => ({ day, n: 2 ** i, note: "it's; :n ? ${env:HOME}" })),
    );
    const schema = { day: t.date, n: t.int, note: t.string };
    await using events = await spark.read({ format: 'json', path: toPath('events'), schema });
    const dates = days.slice(1).map((day) => Temporal.PlainDate.from(day));
    const recent = spark.sql`SELECT * FROM ${events} WHERE day IN ${toSqlList(dates)}; -- recent`;
    const matching = spark.query('SELECT * FROM :recent WHERE note = :note', {
      recent,
      note: "it's; :n ? ${env:HOME}",
    });
    const result = spark.sql`SELECT day, ${10} * invert(n) AS x FROM ${matching}`;
    const destination = { path: pathToFileURL(toPath('by day')), partitionBy: ['day'] };
    await result.write(destination);
    expect(globSync('day=*', { cwd: toPath('by day') }).sort()).toEqual([
      'day=2027-01-02',
      'day=2027-01-03',
    ]);
    const readBack = async () =>
      collectFirstColumn(
        spark.sql`SELECT x FROM ${await spark.read({ path: destination.path })} ORDER BY day`,
      );
    expect(await readBack()).toEqual([5, 2.5]);

    expect((await captureError(result.write(destination))).errorClass).toBe('PATH_ALREADY_EXISTS');
    await result.write({ ...destination, mode: 'ignore' });
    await result.write({ ...destination, mode: 'append' });
    expect(await readBack()).toEqual([5, 5, 2.5, 2.5]);
    await spark.sql`SELECT * FROM ${result} WHERE x > ${3}`.write({
      ...destination,
      mode: 'overwrite',
    });
    expect(await readBack()).toEqual([5]);
  });

  test('a view takes typed options, is written to a table, and can be dropped', async () => {
    const options = { header: true, sep: ';', maxColumns: 10, comment: undefined };
    const schema = { n: t.int, 'a`b': t.string };
    const path = [join(directory.path, 'it*.csv')];
    const view = await spark.read({ format: 'csv', path, schema, options, view: 'my letters' });
    const table = `letters_${spark.id.slice(0, 8)}`;
    await view.write({ table });
    onTestFinished(() => spark.sql`DROP TABLE IDENTIFIER(${table})`.then(() => {}));
    const stored = await spark.read({ table });
    expect(
      await spark.sql`SELECT ${stored}.* FROM ${stored} JOIN \`my letters\` USING (n) ORDER BY n`,
    ).toEqual([
      { n: 1, 'a`b': 'x' },
      { n: 2, 'a`b': 'y' },
    ]);
    await view.drop();
    expect((await captureError(spark.sql`FROM ${view}`)).errorClass).toBe(
      'TABLE_OR_VIEW_NOT_FOUND',
    );
    expect(
      (await captureError(spark.read({ format: 'json', path: toPath('none') }))).errorClass,
    ).toBe('PATH_NOT_FOUND');
  });

  test('a query nests wherever a subquery can, and a list may be empty, long or have NULL', async () => {
    const small = spark.sql`WITH r AS (FROM range(${3})) SELECT id FROM r`;
    const evenIds = toSqlList(Array.from({ length: 1500 }, (_, i) => 2 * i));
    const rows = await spark.sql`WITH named AS ${small} SELECT
      id IN ${small} AS nested, ${spark.sql`SELECT max(id) FROM named`} AS scalar,
      id IN ${toSqlList([])} AS in_empty, id NOT IN ${toSqlList(new Set())} AS not_in_empty,
      id IN ${toSqlList([2n, null])} AS with_null, id IN ${evenIds} AS even,
      string(id) IN ${toSqlList(["2') OR ('a' = 'a", '3'])} AS text
      FROM range(2, 4) ORDER BY id`;
    expect(rows.map(Object.values)).toEqual([
      [true, 2n, false, true, true, true, false],
      [false, 2n, false, true, null, false, true],
    ]);
  });

  test('a long list keeps the value of each timestamp, decimal and NULL', async () => {
    const createList = (toValue) =>
      toSqlList([null, ...Array.from({ length: 1500 }, (_, i) => toValue(i))]);
    const instants = createList((i) => new Temporal.Instant(BigInt(i) * 2000n - 10n ** 20n));
    const decimals = createList((i) => new Big(i - 700).div(50));
    const [row] = await spark.sql`SELECT
      count_if(timestamp_micros(id - 100000000000000000) IN ${instants}) AS instants,
      count_if((id - 1400) * 0.01 IN ${decimals}) AS decimals,
      count_if((id * 0.001 NOT IN ${decimals}) IS NOT TRUE) AS unknown FROM range(0, 4000, 1, 1)`;
    expect(row).toEqual({ instants: 1500n, decimals: 1500n, unknown: 4000n });
  });

  test('a long list has the NULL semantics of a short one, and is not a join', async () => {
    const numbers = Array.from({ length: 1500 }, (_, i) => i * 2 ** 30);
    const [plain, withNull] = [toSqlList(numbers), toSqlList([...numbers, null])];
    const rows = await spark.sql`SELECT n IN ${plain} AS a, n NOT IN ${plain} AS b,
      n IN ${withNull} AS c, n NOT IN ${withNull} AS d,
      (SELECT count(*) FROM range(3) WHERE NOT (id >= 0 AND id IN ${withNull})) AS count
      FROM VALUES (0), (1), (NULL) AS v(n) ORDER BY n NULLS LAST`;
    expect(rows.map(Object.values)).toEqual([
      [true, false, true, false, 0n],
      [false, true, null, null, 0n],
      [null, null, null, null, 0n],
    ]);
    const [{ plan }] = await spark.sql`EXPLAIN SELECT * FROM range(3) WHERE id IN ${plain}`;
    expect(plan).toContain('INSET');
  });

  test('only the * of a file URL is a wildcard', async () => {
    addFile('a[1] {b}?/rows.json', [{ n: 1 }]);
    addFile('a1 bc/rows.json', [{ n: 2 }]);
    const path = pathToFileURL(toPath('a[1] {b}?/*.json'));
    const source = { format: 'json', path, schema: 'n INT' };
    expect(await spark.sql`FROM ${await spark.read(source)}`).toEqual([{ n: 1 }]);
    const files = await spark.readStream({ ...source, path: new URL('.', path) });
    const destination = { format: 'memory', name: 'url_rows', trigger: 'availableNow' };
    await (await files.writeStream(destination)).awaitTermination();
    expect(await spark.sql`FROM url_rows`).toEqual([{ n: 1 }]);
  });

  test('a stream reports each micro-batch, applies its watermark and resumes from its checkpoint', async () => {
    const at = (time) => `2027-01-01T${time}:00Z`;
    addFile('clicks/1.json', [
      { ts: at('10:05'), n: 2 },
      { ts: at('10:55'), n: 4 },
      { ts: at('11:30'), n: 1 },
    ]);
    const clicks = await spark.readStream({
      format: 'json',
      path: toPath('clicks'),
      schema: 'ts TIMESTAMP, n INT',
      watermark: { column: 'ts', delay: Temporal.Duration.from({ minutes: 10 }) },
    });
    await spark.sql`CREATE TEMPORARY VIEW inverses AS SELECT ts, invert(n) AS x FROM ${clicks}`;
    const sums = spark.sql`SELECT window.start, sum(x) AS x FROM inverses GROUP BY window(ts, '1 hour')`;
    const batches = [];
    const runOnce = async () => {
      await using stream = await sums.writeStream({
        path: toPath('sums'),
        checkpoint: toPath('checkpoint'),
        trigger: 'availableNow',
        onProgress: (progress) => batches.push(progress),
      });
      await stream.awaitTermination();
      expect(stream.isActive).toBe(false);
      return stream;
    };
    const first = await runOnce();
    // The first row is behind the watermark.
    addFile('clicks/2.json', [
      { ts: at('10:10'), n: 1 },
      { ts: at('12:15'), n: 8 },
    ]);
    const second = await runOnce();
    expect([second.id === first.id, second.runId === first.runId]).toEqual([true, false]);
    expect(
      batches.map((batch) => [
        batch.batchId,
        batch.inputRowCount,
        batch.stateRowCount,
        `${batch.watermark}`,
      ]),
    ).toEqual([
      [0, 3, 2, '1970-01-01T00:00:00Z'],
      [1, 0, 1, at('11:20')],
      [2, 2, 2, at('11:20')],
      [3, 0, 1, at('12:05')],
    ]);
    const written = await spark.read({ path: toPath('sums') });
    expect(await collectFirstColumn(spark.sql`SELECT x FROM ${written} ORDER BY start`)).toEqual([
      0.75, 1,
    ]);
  });

  test('a stream runs until it is stopped, and reports a failure once', async () => {
    addFile('numbers/1.json', [{ n: 2 }]);
    const numbers = await spark.readStream({
      format: 'json',
      path: toPath('numbers'),
      schema: { n: t.int },
    });
    const inverses = spark.sql`SELECT invert(n) FROM ${numbers}`;
    const trigger = { processingTime: Temporal.Duration.from({ milliseconds: 50 }) };
    const stream = await inverses.writeStream({ format: 'memory', name: 'inverted', trigger });
    await stream.processAllAvailable();
    expect(await collectFirstColumn(spark.sql`FROM inverted`)).toEqual([0.5]);
    expect(await stream.getProgress()).toMatchObject([{ batchId: 0, outputRowCount: 1 }]);
    expect(stream.isActive).toBe(true);
    await Promise.all([stream.awaitTermination(), stream.stop()]);
    expect(stream.isActive).toBe(false);

    addFile('numbers/2.json', [{ n: 0 }]);
    await using failing = await inverses.writeStream({ format: 'noop' });
    const error = await captureError(failing.awaitTermination());
    expect([error.errorClass, error.message]).toEqual([
      'STREAM_FAILED',
      expect.stringContaining('cannot invert zero'),
    ]);
    expect(error.functionStack).toMatch(/:5:\d+/);

    const warning = new Promise((resolve) => process.once('warning', resolve));
    const unobserved = await inverses.writeStream({ format: 'noop' });
    expect(`${await warning}`).toMatch(/streaming query .* failed.*cannot invert zero/s);
    await expect(unobserved.stop()).rejects.toThrow('cannot invert zero');
    await unobserved.stop();

    await expect(inverses.write({ format: 'noop' })).rejects.toThrow(/stream/i);
    const realTime = { format: 'noop', trigger: { realTime: '5 seconds' } };
    await expect(inverses.writeStream(realTime)).rejects.toThrow('STREAMING_REAL_TIME_MODE');
  });

  test("an option's credentials are not in errors", async () => {
    await using session = await connect(getUrl());
    const options = { apiKey: 's3cr3t-key', url: 'https://ann:s3cr3t%2Fpass@localhost/' };
    const view = await session.read({ format: 'csv', path: toPath('it*.csv'), options });
    const query = session.sql`SELECT raise_error(reverse('yek-t3rc3s, ssap/t3rc3s') || _c0) FROM ${view}`;
    const error = await captureError(query);
    expect(error.message).toContain('[secret] ,[secret]n');
    expect(inspect(error, { depth: null })).not.toContain('s3cr3t');
  });
}
