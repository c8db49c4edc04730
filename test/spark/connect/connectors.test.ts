import { inspect } from 'node:util';
import Big from 'big.js';
import { expect, test } from 'vitest';
import {
  captureError,
  collectFirstColumn,
  openFileSession,
  registerSource,
} from '../../support/spark.ts';

const spark = await openFileSession();
await registerSource(
  spark,
  `import { t, udf } from 'tsudf';
  const columns = {
    id: t.long, price: t.decimal(20, 2), isOpen: t.boolean, since: t.timestamp, day: t.date,
    delay: t.dayTimeInterval, period: t.yearMonthInterval, bytes: t.binary,
    limits: t.map(t.string, t.array(t.long)),
  };
  export const echo = udf.source({
    options: columns, returns: columns,
    run: { *read(_, { options }) { yield options; } },
  });
  export const audit = udf.sink({
    options: { apiKey: t.string }, input: { id: t.long },
    run: {
      async write(rows, { options }) {
        for await (const { id } of rows) {
          if (id < 0n) throw new Error('rejected with ' + options.apiKey);
          console.log('wrote ' + id);
        }
      },
    },
  });`,
);

test('a source gets each option as the value that was passed', async () => {
  const values = {
    id: 2n ** 63n - 1n,
    price: new Big('123456789012345678.91'),
    isOpen: false,
    since: Temporal.Instant.from('2027-01-08T01:02:03.000004Z'),
    day: Temporal.PlainDate.from('2027-01-08'),
    delay: Temporal.Duration.from('-PT1H0.5S'),
    period: Temporal.Duration.from('P1Y2M'),
    bytes: new Uint8Array([0, 255]),
    limits: new Map([['a', [2n ** 60n + 1n]]]),
  };
  const view = await spark.read({ format: 'tsudf', options: { name: 'echo', ...values } });
  const [row] = await spark.sql`FROM ${view}`;
  const toTexts = (object) =>
    Object.values(object).map((value) => (value instanceof Map ? inspect(value) : `${value}`));
  expect(toTexts(row)).toEqual(toTexts(values));
});

test("a sink is appended to by default, and its error omits the option's credential", async () => {
  const sink = { format: 'tsudf', options: { name: 'audit', apiKey: 's3cr3t-key' } };
  await spark.sql`SELECT ${7n} AS id`.write(sink);
  const messages = spark.sql`SELECT msg FROM tsudf_logs() WHERE udf = 'audit'`;
  expect(await collectFirstColumn(messages)).toEqual(['wrote 7']);
  const error = inspect(await captureError(spark.sql`SELECT ${-1n} AS id`.write(sink)), {
    depth: null,
  });
  expect(error).toContain('rejected with [secret]');
  expect(error).not.toContain('s3cr3t');
});

test('with hideValues, the error of an implicit cast omits the value', async () => {
  await registerSource(
    spark,
    `import { t, udf } from 'tsudf';
    export const same_int = udf.scalar({ args: [t.int], returns: t.int, run: (n) => n });
    export const count_ints = udf.scalar({ args: [t.array(t.int)], returns: t.int, run: (a) => a.length });
    export const count_doubles = udf.scalar({ args: [t.array(t.double)], returns: t.int, run: (a) => a.length });`,
  );
  const values = 'FROM range(9007199254740993, 9007199254740994)';
  await spark.query(`CREATE TEMPORARY VIEW narrowed AS SELECT same_int(id) AS n ${values}`);
  await spark.sql`CREATE TEMPORARY VIEW audit_view USING tsudf OPTIONS (name 'audit', apiKey '')`;
  await spark.settings.set('spark.tsudf.hideValues', 'true');
  try {
    for (const [sql, expected] of [
      ['FROM narrowed', 'Argument 1 of same_int has a value that overflows INT.'],
      [`SELECT count_ints(array(id)) ${values}`, 'overflows ARRAY<INT>'],
      [`SELECT count_doubles(array(id)) ${values}`, 'has a BIGINT that a DOUBLE cannot represent'],
      [
        `INSERT INTO audit_view SELECT CAST(id AS DECIMAL(30)) * 10000 ${values}`,
        'overflows BIGINT',
      ],
    ]) {
      const error = inspect(await captureError(spark.query(sql)), { depth: null });
      expect(error).toContain(expected);
      expect(error).not.toContain('9007199254740993');
    }
    const sums = spark.sql`SELECT same_int(nullif(id, 0)) + count_ints(array(id)) FROM range(0, 3, 1, 1)`;
    expect(await collectFirstColumn(sums)).toEqual([null, 2, 3]);
  } finally {
    await spark.settings.set('spark.tsudf.hideValues', 'false');
  }
});

test('a batch query rejects a state of the wrong type', async () => {
  await registerSource(
    spark,
    `import { t, udf } from 'tsudf';
    export const wrong_state = udf.stateful({
      partitionBy: { id: t.long }, input: { id: t.long }, returns: { n: t.int }, state: t.int,
      run: { onRows: (_, { state }) => state.set('a') },
    });`,
  );
  const query = spark.sql`FROM wrong_state(TABLE(FROM range(1)) PARTITION BY id)`;
  expect((await captureError(query)).message).toContain("Cannot store 'a' as INT at state");
});
