// The functions in udfs/.
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveHttp } from '../support/http.ts';
import { ROOT, runOrThrow, runTsudf } from '../support/process.ts';
import { collectFirstColumn, openFileSession, sparkUrl } from '../support/spark.ts';

const spark = await openFileSession({ 'spark.tsudf.secret.webhook_token': 'sesame' });
for (const path of globSync(join(ROOT, 'udfs/*.ts'))) await spark.register(path);

// Saturday in Tokyo, and still Friday in New York.
const ORDER_TIME = "TIMESTAMP'2026-01-02 20:00:00Z'";
const CLICKS = `SELECT 'ann' AS visitor, timestamp_seconds(s) AS clicked_at FROM VALUES (0), (60), (9000) AS v(s)`;
const TRADES = `SELECT 'X' AS symbol, timestamp_seconds(s) AS traded_at, s AS quantity FROM VALUES (25), (5), (10) AS v(s)`;
const QUOTES = `SELECT 'X' AS symbol, timestamp_seconds(id * 10) AS quoted_at, int(id) AS price FROM range(1, 4)`;
const SERIES = "SELECT 'a' AS series, id AS step, id * 4 AS value FROM range(3)";

test.for([
  ["slug('Les Misérables')", 'les-miserables'],
  ["(SELECT collect_list(word) FROM words('It’s 2 late.'))", '[It’s, 2, late]'],
  ['round(distance_km(51.5074, -0.1278, 48.8566, 2.3522))', '344.0'],
  ["parse_phone('020 7946 0018', country => 'GB')", '{+442079460018, GB, FIXED_LINE}'],
  ["count_tokens('hello world')", '2'],
  ["order_problems(NULL, 0, 'SAVE10').field", '[email, quantity]'],
  [
    `array(sale_price(19.99, ${ORDER_TIME}, 'Asia/Tokyo'), sale_price(19.99, ${ORDER_TIME}, 'America/New_York'))`,
    '[16.99, 19.99]',
  ],
  ["in_euros(10.05, 'USD', rates => map('USD', 0.9))", '9.05'],
  ['(SELECT average_price(p, q) FROM VALUES (1.00, 2), (2.00, 1) AS v(p, q))', '1.33'],
  [
    `(SELECT collect_list(clicks) FROM visits(TABLE(${CLICKS}) PARTITION BY visitor ORDER BY clicked_at))`,
    '[2, 1]',
  ],
  [`(SELECT collect_list(click_count) FROM sessions(TABLE(${CLICKS})))`, '[2, 1]'],
  [
    `(SELECT collect_list((quantity, price)) FROM with_quotes(TABLE(${TRADES}), TABLE(${QUOTES})))`,
    '[{5, null}, {10, 1.0000}, {25, 2.0000}]',
  ],
  [
    `(SELECT collect_list(smoothed) FROM smooth(TABLE(${SERIES}) PARTITION BY series ORDER BY step))`,
    '[0.0, 2.0, 5.0]',
  ],
])('%s', async ([sql, expected]) => {
  expect(await collectFirstColumn(spark.query(`SELECT string(${sql})`))).toEqual([expected]);
});

test('api_items reads the pages of an API in parallel, each once', async () => {
  await using server = await serveHttp(({ url }) => {
    const page = Number(url.split('=')[1]);
    return page <= 10 ? [{ n: page * 2 }, { n: page * 2 + 1 }] : [];
  });
  const items = spark.sql`SELECT sort_array(collect_list(item:n::INT))
    FROM range(1, 5, 1, 4), LATERAL api_items(${server.url}, id, 4)`;
  expect(await collectFirstColumn(items)).toEqual([Array.from({ length: 20 }, (_, i) => i + 2)]);
  expect(server.requests).toHaveLength(14);
});

test('fetch_json captures a failed request', async () => {
  await using server = await serveHttp(({ url }, response) =>
    url === '/0' ? { ok: true } : void response.writeHead(404).end(),
  );
  const results = await collectFirstColumn(
    spark.sql`SELECT fetch_json(${server.url} || '/' || id) FROM range(2)`,
  );
  expect(results).toMatchObject([{ value: { ok: true } }, { error: { code: '404' } }]);
});

test('post_events sends every row once, with the secret', async () => {
  const received = [];
  await using server = await serveHttp(({ headers, body }) => {
    if (headers.authorization === 'Bearer sesame') received.push(...JSON.parse(body));
    return {};
  });
  const receipts = spark.sql`SELECT events FROM post_events(
    TABLE(SELECT string(id) AS id, 'paid' AS event FROM range(0, 250, 1, 1)), url => ${server.url})`;
  expect(await collectFirstColumn(receipts)).toEqual([100, 100, 50]);
  expect(received).toEqual(Array.from({ length: 250 }, (_, i) => ({ id: `${i}`, event: 'paid' })));
});

test(
  'embeddings find the answer to each question, with a native addon',
  { tags: 'extended' },
  async () => {
    const cwd = join(ROOT, 'udfs', 'embeddings');
    await runOrThrow('npm', ['ci', '--ignore-scripts', '--no-audit', '--prefer-offline'], { cwd });
    const args = ['sql', 'embed.ts', '-f', 'search.sql', '--format', 'csv', '--remote', sparkUrl];
    const { stdout, stderr } = await runTsudf(args, { cwd });
    expect(stdout, stderr).toMatch(
      /money back\?,We refund.*shipping take\?,Parcels.*log in,.*password/s,
    );
  },
);
