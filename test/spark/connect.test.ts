import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { Decimal, t } from '../../src/sdk/index.ts';
import {
  collectFirstColumn,
  captureError,
  openSession,
  openFileSession,
  sparkUrl,
} from '../support/spark.ts';

const spark = await openFileSession();
const { sql } = spark;

describe('parameters', () => {
  test('a string is never parsed as SQL', async () => {
    const texts = [
      "'; DROP TABLE t; --",
      'a\\',
      "\\'",
      '${env:HOME}',
      ':value_1 ?',
      '\ufeff😀\0\r\n',
      '',
      "''",
      '$$',
      '\\u0041%\\_',
    ];
    for (const text of texts) {
      expect(await sql`SELECT ${text} AS a, ${[text]} AS b, ${1} AS c`).toEqual([
        { a: text, b: [text], c: 1 },
      ]);
    }
  });

  test('values are unchanged after a round trip', async () => {
    const values = [
      null,
      true,
      -7,
      -(2 ** 31),
      0.1,
      -0,
      1e300,
      5e-324,
      Number.NaN,
      -Infinity,
      -(2n ** 63n),
      Uint8Array.of(0, 255),
      new Decimal('-12345678901234567890.123456789012345678'),
      new Decimal('0.000000001'),
      Temporal.PlainDate.from('1582-10-10'),
      Temporal.PlainDate.from('-000044-03-15'),
      Temporal.PlainTime.from('23:59:59.999999'),
      Temporal.PlainDateTime.from('1969-12-31T23:59:59.999999'),
      Temporal.Instant.from('2015-11-01T08:30:00Z'),
      Temporal.Instant.from('2015-11-01T09:30:00Z'),
      Temporal.Instant.from('1800-01-01T00:00:00.000001Z'),
      Temporal.Duration.from('-P1Y2M'),
      Temporal.Duration.from('-PT1H0.000001S'),
      [1, null],
      [],
      [1, 0.5],
      [new Decimal('10'), new Decimal('0.5')],
      [new Decimal('1e17'), new Decimal('1e-20')],
      [[0.5]],
      new Map([['__proto__', 1]]),
      { "it's `odd`": 'x', inner: { n: 1n, at: Temporal.Instant.from('2015-11-01T09:30:00Z') } },
      [{ "a', 1, 'b": 1 }, { "a', 1, 'b": 0.5 }],
      Temporal.PlainDate.from('+275760-09-13'),
      Temporal.PlainDateTime.from('1582-10-10T00:00'),
      Temporal.Instant.from('-000001-01-01T00:00:00Z'),
    ];
    // In this zone, the two instants of 2015-11-01 above have the same local time.
    await using local = await openSession({ 'spark.sql.session.timeZone': 'America/Los_Angeles' });
    for (const value of values) {
      const [actual] = await collectFirstColumn(local.sql`SELECT ${value}`).catch((e) => [
        e.message,
      ]);
      expect.soft(actual).toEqual(value);
    }
  });

  test('a number has the same type as its SQL literal', async () => {
    const types = await sql`SELECT typeof(${2 ** 31}) a, typeof(${2n ** 63n}) b,
      typeof(${Float32Array.of(0.1)}) c, 1-${-1} d, ${'7'}::INT e FROM range(5) LIMIT ${1}`;
    expect(types).toEqual([{ a: 'bigint', b: 'decimal(19,0)', c: 'array<float>', d: 2, e: 7 }]);
  });

  test('a marker after a keyword is bound, and a long array uses one marker', async () => {
    const ids = Array.from({ length: 20_000 }, (_, i) => i * 2 ** 20);
    const query = sql`SELECT CASE ${1} WHEN ${1} THEN ${2} ELSE ${3} END FROM range(3)
      WHERE ${true} AND NOT ${false} AND id BETWEEN ${0} AND ${9} AND 'a' LIKE ${'%'}
        AND array_contains(${ids}, id)`;
    expect(await collectFirstColumn(query)).toEqual([2]);
  });

  test('query() accepts both kinds of markers, and IDENTIFIER binds a name', async () => {
    expect(await collectFirstColumn(spark.query('SELECT ? + ?', [1, 2]))).toEqual([3]);
    expect(await collectFirstColumn(spark.query('SELECT :a * :a', { a: 3 }))).toEqual([9]);
    const sqlWithNonMarkers = `SELECT ':a' || parse_json('{"a":"?"}'):a::STRING || :a[0] -- :a`;
    expect(await collectFirstColumn(spark.query(sqlWithNonMarkers, { a: ['!'] }))).toEqual([
      ':a?!',
    ]);
    expect(() => spark.query('SELECT ?', [1, 2])).toThrow('1 ? marker(s), but there are 2');
    expect(await collectFirstColumn(sql`SELECT IDENTIFIER(${'id'}) FROM range(1)`)).toEqual([0n]);
  });

  test('a date can name a partition', async () => {
    const day = Temporal.PlainDate.from('2024-02-29');
    await sql`CREATE TABLE by_day (n INT, day DATE) USING parquet PARTITIONED BY (day)`;
    onTestFinished(async () => void (await sql`DROP TABLE by_day`));
    await sql`INSERT INTO by_day PARTITION (day = ${day}) VALUES (${1})`;
    expect(await sql`FROM by_day`).toEqual([{ n: 1, day }]);
  });

  test('a SQL script runs', async () => {
    expect(
      await collectFirstColumn(sql`BEGIN DECLARE n INT DEFAULT ${20}; SELECT n + 1; END`),
    ).toEqual([21]);
  });
});

describe('results', () => {
  test('as() converts and checks the columns', async () => {
    const query = sql`SELECT 1L AS n, 1.50 AS price, CAST(NULL AS STRING) AS note`;
    const columns = { n: t.long.asNumber(), price: t.decimal(3, 2).asString() };
    expect(await query.as(columns)).toEqual([{ n: 1, price: '1.50' }]);
    await expect(query.as({ n: t.string })).rejects.toThrow(
      'n is BIGINT, but was declared as STRING',
    );
    await expect(query.as({ m: t.long })).rejects.toThrow('no column m');
    await expect(query.as({ note: t.string })).rejects.toThrow(/note/);
  });

  test('duplicate column names are an error, and special names are preserved', async () => {
    await expect(sql`SELECT 1 a, 2 a`).rejects.toThrow('several columns named a');
    const [row] = await sql`SELECT 1 AS __proto__, 2 AS then`;
    expect(Object.entries(row)).toEqual([
      ['__proto__', 1],
      ['then', 2],
    ]);
  });

  test('a batch that is sent in chunks is reassembled', async () => {
    const rows = await sql`SELECT repeat(id::STRING, 3000000) AS text FROM range(0, 3, 1, 1)`;
    expect(rows.map(({ text }, id) => text === String(id).repeat(3e6))).toEqual([true, true, true]);
  });

  test('as Arrow, with a schema even when empty', async () => {
    const table = await sql`SELECT id FROM range(25000)`.arrow();
    expect([table.numRows, table.getChild('id').get(24_999)]).toEqual([25_000, 24_999n]);
    const empty = await sql`SELECT id FROM range(0)`.arrow();
    expect([empty.numRows, empty.schema.names]).toEqual([0, ['id']]);
  });

  test('awaiting a statement twice runs it once', async () => {
    await sql`DECLARE runs INT DEFAULT 0`;
    const statement = sql`SET VAR runs = runs + 1`;
    await Promise.all([statement, statement]);
    expect(await collectFirstColumn(sql`SELECT runs`)).toEqual([1]);
  });
});

describe('local rows', () => {
  const columns = {
    id: t.long,
    price: t.decimal(9, 2).nullable(),
    tags: t.array(t.string),
    at: t.timestamp,
    extra: t.variant,
  };
  const row = {
    id: 2n ** 62n,
    price: new Decimal('1.25'),
    tags: ['é'],
    at: Temporal.Instant.from('1900-01-01T00:00Z'),
    extra: { a: [1] },
  };

  test('become a view', async () => {
    const rows = [row, { ...row, price: null }];
    await spark.createView('my `rows`', columns, rows);
    expect(await spark.query('SELECT * FROM `my ``rows```')).toEqual(rows);
    await spark.createView('none', columns, []);
    expect(await collectFirstColumn(sql`SELECT count(price) FROM none`)).toEqual([0n]);
  });

  test('are checked', async () => {
    const view = spark.createView('bad', columns, [row, { ...row, tags: [1] }]);
    await expect(view).rejects.toThrow(/^Row 2 of bad: .*tags/s);
  });
});

describe('sessions', () => {
  test('have separate settings', async () => {
    await using other = await openSession({ 'spark.sql.ansi.enabled': false });
    expect(await other.settings.get('spark.sql.ansi.enabled')).toBe('false');
    expect(await spark.settings.get('spark.sql.ansi.enabled')).toBe('true');
    await other.settings.set('my.key', 'é');
    expect(await other.settings.get('my.key')).toBe('é');
    await other.settings.unset('my.key');
    expect(await other.settings.get('my.key')).toBeUndefined();
    const error = await captureError(other.settings.set('spark.sql.warehouse.dir', 'x'));
    expect(error.errorClass).toMatch(/^CANNOT_MODIFY/);
  });

  test('with a session_id outlive their client, and others close with it', async () => {
    const connectById = (id) => connect(`${sparkUrl};session_id=${id}`);
    const id = crypto.randomUUID();
    const first = await connectById(id);
    await first.sql`CREATE TEMPORARY VIEW shared_view AS SELECT 1`;
    await first.close();
    await using second = await connectById(id);
    expect(await collectFirstColumn(second.sql`SELECT * FROM shared_view`)).toEqual([1]);

    const unnamed = await openSession();
    await unnamed.close();
    await expect(unnamed.sql`SELECT 1`).rejects.toThrow('The session is closed.');
    expect((await captureError(connectById(unnamed.id))).errorClass).toBe(
      'INVALID_HANDLE.SESSION_CLOSED',
    );
  });

  test('a local Spark rejects a client without its token', async () => {
    const address = sparkUrl.replace(/\/;token=.*/, '');
    await expect(connect(address)).rejects.toThrow('requires a valid token');
    await expect(connect(`${address}/;token=wrong`)).rejects.toThrow('requires a valid token');
  });
});

describe('errors', () => {
  test("have Spark's class, SQLSTATE and parameters", async () => {
    expect(await captureError(sql`SELECT * FROM nowhere`)).toMatchObject({
      errorClass: 'TABLE_OR_VIEW_NOT_FOUND',
      sqlState: '42P01',
      parameters: { relationName: '`nowhere`' },
      functionStack: undefined,
    });
    expect((await captureError(sql`SELECT 1 / id FROM range(2)`)).errorClass).toBe(
      'DIVIDE_BY_ZERO',
    );
  });

  test('are not truncated, and have no JVM frames', async () => {
    const long = await captureError(sql`SELECT raise_error(repeat('x', 5000) || id) FROM range(1)`);
    expect(long.message).toContain(`${'x'.repeat(5000)}0`);
    const task = await captureError(
      sql`SELECT reflect('java.lang.Integer', 'parseInt', 'x' || id) FROM range(1)`,
    );
    expect(task.message).not.toMatch(/Job aborted|\tat /);
  });
});
