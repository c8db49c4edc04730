// Checks that the worker neither turns a value into NULL nor leaks one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveHttp } from '../../support/http.ts';
import {
  collectFirstColumn,
  captureError,
  createTestDirectory,
  explainQuery,
  registerSource,
  openFileSession,
} from '../../support/spark.ts';

const SECRET = 'Zq7 Vw2@Kx9/Jm4Tb8';
const spark = await openFileSession({ 'spark.tsudf.secret.key': SECRET });
const directory = createTestDirectory();
const createInline = (head, body) =>
  spark.query(`CREATE OR REPLACE TEMPORARY FUNCTION ${head} LANGUAGE TYPESCRIPT AS $$${body}$$`);
const select = (sql) => collectFirstColumn(spark.query(sql));

await registerSource(
  spark,
  `import { t, task, udf } from 'tsudf';
  const years = t.ordered([['total', t.int], ['2024', t.int], ['2023', t.int]]);
  export const by_year = udf.table({ args: [], returns: years, run: () => [{ total: 3, 2024: 2, 2023: 1 }] });

  export const first_byte = udf.scalar({ args: [t.binary], returns: t.int,
    run: ({ buffer }) => new DataView(buffer.transfer()).getUint8(0) });

  const keepFirst = (type) => udf.aggregate({ args: [type], state: type.nullable(), returns: type.nullable(),
    run: { init: () => null, add: (state, x) => state ?? x, merge: (a, b) => a ?? b, finish: (state) => state } });
  export const first_text = keepFirst(t.string), first_bytes = keepFirst(t.binary);

  let hasThrown = false;
  export const boxed = udf.vector({ args: [t.long], returns: t.struct({ id: t.long }), retries: 1,
    run: (ids) => Array.from(ids, (id) => ({ get id() {
      if (id === 3n && !hasThrown) throw (hasThrown = true, new Error('transient'));
      return id;
    } })) });

  export const get_page = udf.scalar({ args: [t.string], returns: t.string, onError: 'null', concurrency: 1,
    async run(url) {
      const response = await fetch(url);
      if (!response.ok) throw response;
      return response.json();
    } });

  export const leak_secret = udf.scalar({ args: [], returns: t.string, onError: 'capture', run() {
    const url = Object.assign(new URL('https://user@host.test'), { password: task().secret('key') });
    console.log(url.password, 'Basic', btoa('user:' + task().secret('key')));
    for (const end = Date.now() + 250; Date.now() < end;) Math.random(); // ${SECRET}
    return JSON.parse(task().secret('key'));
  } });`,
);

test('an inline body returns its value or is rejected', async () => {
  await createInline('twice(x INT) RETURNS INT', 'x * 2; // doubles x');
  expect(await select('SELECT twice(21)')).toEqual([42]);
  const { message } = await captureError(
    createInline('f(x INT) RETURNS INT', 'const y = x * 2; y'),
  );
  expect(message).toMatch(/TSUDF_INVALID_STATEMENT.*never returns a value/);
  await createInline('one_row(n INT) RETURNS TABLE (N INT)', 'yield { n }');
  expect((await captureError(select('SELECT * FROM one_row(1)'))).message).toContain(
    'it has the key n, but the field is N',
  );
  await createInline('some_rows(n INT) RETURNS TABLE (n INT)', 'if (n) return n > 1 ? n : [{ n }]');
  expect(await select('SELECT n FROM VALUES (0), (1) AS v(x), LATERAL some_rows(x)')).toEqual([1]);
  expect((await captureError(select('SELECT * FROM some_rows(2)'))).message).toContain(
    'must yield its rows',
  );
});

test("an inline function distinguishes a variant's null from SQL's NULL", async () => {
  await createInline('same(v VARIANT) RETURNS VARIANT', 'await v');
  await createInline('same_array(v ARRAY<VARIANT>) RETURNS ARRAY<VARIANT>', 'v');
  await createInline('same_row(v VARIANT) RETURNS TABLE (v VARIANT)', 'yield { v }');
  const input = `(SELECT id, parse_json(array('null', NULL, '1')[id]) AS x FROM range(3))`;
  const rows = await spark.query(`
    SELECT array(to_json(same(x)), to_json(same_array(array(x))[0]), to_json(v)) AS json
    FROM ${input}, LATERAL same_row(x) ORDER BY id`);
  expect(rows.map(({ json }) => json)).toEqual(
    ['null', null, '1'].map((json) => Array(3).fill(json)),
  );
  const { message } = await captureError(
    select(`SELECT same_array(array(parse_json('null'), NULL))`),
  );
  expect(message).toContain("both SQL's NULL and JSON's null");
});

test('columns have the order of t.ordered', async () => {
  expect(await select('SELECT array(*) FROM by_year()')).toEqual([[3, 2, 1]]);
});

test('a BINARY has its own buffer', async () => {
  expect(await select("SELECT first_byte(unhex(lpad(id, 2, '0'))) FROM range(1, 4, 1, 1)")).toEqual(
    [1, 2, 3],
  );
});

test.each([
  ['first_text', 'text', 250],
  ['first_bytes', 'binary(text)', 1000],
])('the states of %s do not retain their batches', async (name, argument, length) => {
  // 100 MB of input, and 2.5 MB of states.
  const text = `lpad(id, 10, '0') || repeat('x', ${length - 10})`;
  const input = `SELECT id div 40 AS key, ${text} AS text FROM range(0, ${1e8 / length}, 1, 1)`;
  const groups = `SELECT ${name}(${argument}) AS value FROM (${input}) GROUP BY key`;
  expect(await select(`SELECT sum(length(value)) FROM (${groups})`)).toEqual([2_500_000n]);
  const [peakBytes] = await select(
    `SELECT peak_memory_bytes FROM tsudf_stats() WHERE udf = '${name}'`,
  );
  expect(Number(peakBytes)).toBeLessThan(80e6);
});

test("a vector function's rows stay aligned after a retry", async () => {
  expect(await select('SELECT boxed(id).id FROM range(0, 6, 1, 1)')).toEqual([
    0n,
    1n,
    2n,
    3n,
    4n,
    5n,
  ]);
});

test('calls wait for the Retry-After of a call whose error becomes NULL', async () => {
  await using server = await serveHttp(({ url }, response) => {
    if (url !== '/0') return url;
    response.writeHead(429, { 'retry-after': '1' }).end();
  });
  expect(await select(`SELECT get_page('${server.url}/' || id) FROM range(0, 2, 1, 1)`)).toEqual([
    null,
    '/1',
  ]);
  expect(server.requests[1].timeMs - server.requests[0].timeMs).toBeGreaterThanOrEqual(1000);
});

test('CREATE OR REPLACE disposes of the old setup', async () => {
  const path = join(directory, 'events');
  for (const version of [1, 2]) {
    await registerSource(
      spark,
      `import { appendFileSync } from 'node:fs';
      import { t, udf } from 'tsudf';
      export const edited = udf.scalar({ args: [], returns: t.int, setup({ defer }) {
        appendFileSync('${path}', 'open ${version};');
        defer(() => appendFileSync('${path}', 'close ${version};'));
        return () => ${version};
      } });`,
    );
    expect(await select('SELECT edited()')).toEqual([version]);
  }
  expect(readFileSync(path, 'utf8')).toBe('open 1;close 1;open 2;');
});

test('a secret is redacted in logs, captured errors and profiles', async () => {
  await spark.query('SET spark.tsudf.profile = cpu');
  expect(await select('SELECT leak_secret().error.message')).toEqual([
    'Unexpected token in "[secret]" is not valid JSON',
  ]);
  await spark.query('SET spark.tsudf.profile = off');
  expect(await select("SELECT msg FROM tsudf_logs() WHERE udf = 'leak_secret'")).toEqual([
    expect.stringMatching(/^\[secret\] Basic dXNlcj\[secret\]=*$/),
    'SyntaxError: Unexpected token in "[secret]" is not valid JSON',
  ]);
  expect(
    await select("SELECT source FROM tsudf_profile() WHERE source LIKE '%random%'"),
  ).toContainEqual(expect.stringMatching(/\/\/ \[secret\]$/));
});

test('a row-by-row call receives its constants', async () => {
  await registerSource(
    spark,
    `import { t, udf } from 'tsudf';
    export const add_suffix = udf.scalar({ args: [t.string], returns: t.string,
      constants: { suffix: t.string }, setup: ({ constants }) => (text) => text + constants.suffix });`,
  );
  // Inside a try_ function, coalesce() prevents batching.
  const call =
    'add_suffix(string(nullif(id, 1)), suffix => (SELECT string(max(id)) FROM range(8)))';
  const sql = `SELECT string(try_to_binary(coalesce(${call}, 'none'), 'utf-8')) FROM range(0, 2, 1, 1)`;
  expect(await explainQuery(spark, sql)).toContain('row_by_row');
  expect(await select(sql)).toEqual(['07', 'none']);
});
