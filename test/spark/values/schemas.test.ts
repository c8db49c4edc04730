import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { t } from '../../../src/sdk/index.ts';
import { SEEDED } from '../../support/samples.ts';
import { DEFINITIONS, omitAddedNulls, schemaSamples } from '../../support/schemas.ts';
import { collectFirstColumn, openFileSession, registerSource } from '../../support/spark.ts';

const session = await openFileSession();

test('a value that passes a schema comes back from Spark and passes it again', async () => {
  const samples = await fc.sample(schemaSamples, { ...SEEDED, numRuns: 30 });
  const properties = Object.fromEntries(samples.map(({ json }, i) => [`p${i}`, json]));
  const schema = { properties, required: Object.keys(properties), $defs: DEFINITIONS };
  await registerSource(
    session,
    `import { t, udf } from 'tsudf';
    const type = t.fromSchema(${JSON.stringify(schema)});
    export const copy = udf.scalar({ args: [type], returns: type, run: (value) => value });`,
  );
  const columns = { id: t.int, value: t.fromSchema(schema) };
  const rows = [0, 1, 2, 3].map((id) => ({
    id,
    value: Object.fromEntries(samples.map(({ values }, i) => [`p${i}`, values[id]])),
  }));
  await session.createView('samples', columns, rows);
  const returned = await session.sql`SELECT id, copy(value) AS value FROM samples ORDER BY id`.as(
    columns,
  );
  expect(omitAddedNulls(returned, rows)).toStrictEqual(rows);
  for (const { value } of returned) samples.forEach(({ zod }, i) => zod.parse(value[`p${i}`]));
});

describe('a STRUCT or a table that lacks fields', () => {
  const sparse = `SELECT 1 AS ID, array(named_struct('sku', 'a', 'extra', 1)) AS items,
    map('k', named_struct('sku', 'b')) AS by_key, 'x' AS other`;
  const expected = {
    id: 1,
    note: null,
    count: 5,
    items: [{ sku: 'a' }],
    by_key: { k: { sku: 'b' } },
  };
  const collectJson = async (sql) =>
    (await collectFirstColumn(session.query(sql))).map((text) => JSON.parse(text));

  beforeAll(async () => {
    const item = {
      properties: { gift: { type: 'boolean' }, sku: { type: 'string' } },
      required: ['sku'],
    };
    const properties = {
      couponCode: { type: 'string' },
      id: { type: 'integer' },
      note: { type: ['string', 'null'] },
      count: { type: 'integer', default: 5 },
      items: { items: item },
      by_key: { additionalProperties: item },
    };
    await registerSource(
      session,
      `import { t, udf } from 'tsudf';
      const Order = t.fromSchema(${JSON.stringify({ properties, required: ['id'] })});
      const Filter = t.fromSchema({ properties: { text: { type: 'string' } } });
      const returns = { json: t.string };
      async function* run(...tables) {
        for (const rows of tables) for await (const row of rows) yield { json: JSON.stringify(row) };
      }
      export const order_json = udf.scalar({ args: [Order], returns: t.string, run: (order) => JSON.stringify(order) });
      export const all_optional = udf.scalar({ args: [Filter], returns: t.int, run: () => 1 });
      export const plain_struct = udf.scalar({
        args: [t.struct({ id: t.int, note: t.string.nullable() })], returns: t.int, run: () => 1,
      });
      export const order_sink = udf.sink({
        input: Order.fields,
        run: { async write(rows) { for await (const { json } of run(rows)) console.log(json); } },
      });
      export const order_rows = udf.partition({ input: Order.fields, returns, run: (rows) => run(rows) });
      export const order_pairs = udf.cogroup({
        partitionBy: { other: t.string }, left: Order.fields, right: Order.fields, returns,
        run: (left, right) => run(left, right),
      });
      export const order_states = udf.stateful({
        partitionBy: { other: t.string }, input: Order.fields, state: t.int, returns,
        run: { onRows: (rows) => run(rows) },
      });`,
    );
  });

  test.each([
    [`SELECT order_json(struct(*)) FROM (${sparse})`, 1],
    [`SELECT json FROM order_rows(TABLE(${sparse}))`, 1],
    [`SELECT json FROM order_states(TABLE(${sparse}))`, 1],
    [`SELECT json FROM order_pairs(TABLE(${sparse}), TABLE(${sparse}))`, 2],
  ])('is accepted if the schema allows NULL for them: %#', async (sql, rowCount) => {
    expect(await collectJson(sql)).toStrictEqual(Array(rowCount).fill(expected));
  });

  test('is accepted by a sink that matches columns by name', async () => {
    await session.sql`CREATE TEMPORARY VIEW orders USING tsudf OPTIONS (name 'order_sink')`;
    await session.query(`INSERT INTO orders BY NAME ${sparse}`);
    expect(
      await collectJson("SELECT msg FROM tsudf_logs() WHERE udf = 'order_sink'"),
    ).toStrictEqual([expected]);
  });

  test.each([
    ["order_json(named_struct('count', 1))", 'It has no field `id`.'],
    ["order_json(named_struct('id', 1, 'coupon_code', 'a'))", 'but it has `coupon_code`'],
    ["* FROM order_rows(TABLE(SELECT 1 AS id, 'a' AS coupon_code))", 'but it has `coupon_code`'],
    ["all_optional(struct('a'))", 'It has none of the declared fields.'],
    ["plain_struct(named_struct('id', 1))", 'It has no field `note`.'],
  ])('is rejected in %s', async (call, message) => {
    await expect(session.query(`SELECT ${call}`)).rejects.toThrow(message);
  });
});

test('codecs', async () => {
  await registerSource(
    session,
    `import { t, udf } from 'tsudf';
    const List = t.string.withCodec({ decode: (text) => [text], encode: (list) => list.join('') });
    export const append = udf.scalar({ args: [List], returns: List, run: (list) => (list.push('!'), list) });
    export const append_all = udf.vector({
      args: [List], returns: List, run: (lists) => lists.map((list) => (list.push('?'), list)),
    });
    export const count_values = udf.aggregate({
      args: [t.any],
      returns: t.int,
      state: ({ argTypes }) =>
        t.array(argTypes[0]).withCodec({ decode: (all) => new Set(all), encode: (set) => [...set] }),
      run: {
        init: () => new Set(),
        add: (set, value) => set.add(value),
        merge: (left, right) => left.union(right),
        finish(set) { const { size } = set; set.clear(); return size; },
      },
    });`,
  );
  // A literal, a dictionary entry and a column with several readers are each shared before decoding.
  expect(
    await session.sql`
      SELECT DISTINCT append('a') AS literal, append(s) AS first, append_all(s) AS second,
        append(append(s)) AS chained
      FROM (SELECT CAST(id DIV 5000 AS STRING) AS s FROM range(0, 5000, 1, 1))`,
  ).toEqual([{ literal: 'a!', first: '0!', second: '0?', chained: '0!!' }]);
  expect(
    await collectFirstColumn(session.sql`SELECT count_values(id % 70) FROM range(0, 1000, 1, 4)`),
  ).toEqual([70]);
  expect(
    await collectFirstColumn(
      session.sql`SELECT count_values(id DIV 2) OVER (ORDER BY id) FROM range(0, 4, 1, 1)`,
    ),
  ).toEqual([1, 1, 2, 2]);

  const columns = { url: t.string.withCodec({ decode: (text) => new URL(text), encode: String }) };
  await session.createView('links', columns, [{ url: new URL('https://example.com/a') }]);
  const [{ url }] = await session.sql`SELECT append(url) AS url FROM links`.as(columns);
  expect(url.pathname).toBe('/a!');
});
