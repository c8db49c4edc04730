import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createBarrier, serveHttp } from '../../support/http.ts';
import { collectFirstColumn, captureError, openFileSession } from '../../support/spark.ts';

const spark = await openFileSession();
await spark.register(join(import.meta.dirname, 'functions.ts'));

const downloadAll = (url, rowCount) =>
  spark.query(`SELECT download(? || '/' || id) FROM range(0, ${rowCount}, 1, 1)`, [url]);

test('results keep their order when calls finish in reverse order', async () => {
  // The server responds to request `i` only after its response to `i + 1` has been sent.
  const responsesSent = Array.from({ length: 40 }, () => Promise.withResolvers());
  await using server = await serveHttp(async ({ url }, response) => {
    const index = Number(url.slice(1));
    response.on('finish', responsesSent[index].resolve);
    await responsesSent[index + 1]?.promise;
    return url;
  });
  expect(await collectFirstColumn(downloadAll(server.url, 40))).toEqual(
    responsesSent.map((_, i) => `/${i}`),
  );
});

test('calls overlap up to the concurrency, and no further', async () => {
  const waitForAll = createBarrier(40);
  await using server = await serveHttp(({ url }) => waitForAll().then(() => url));
  expect(await collectFirstColumn(downloadAll(server.url, 200))).toEqual(
    Array.from({ length: 200 }, (_, i) => `/${i}`),
  );
  expect(server.maxOpenCount).toBe(40);
});

test('a 429 is retried after its Retry-After, and so is a dropped connection', async () => {
  const seen = new Set();
  await using server = await serveHttp(({ url, socket }, response) => {
    if (seen.has(url)) return url;
    seen.add(url);
    if (url === '/0') response.writeHead(429, { 'retry-after': '1' }).end();
    else socket.destroy();
  });
  expect(await collectFirstColumn(downloadAll(server.url, 2))).toEqual(['/0', '/1']);
  const [first, second] = server.requests.filter(({ url }) => url === '/0');
  expect(second.timeMs - first.timeMs).toBeGreaterThan(950);
});

test('cancelling the query aborts the calls in flight', async () => {
  await using server = await serveHttp(() => {});
  const controller = new AbortController();
  const outcome = downloadAll(server.url, 10)
    .with({ signal: controller.signal })
    .catch((error) => error);
  await expect.poll(() => server.openCount).toBe(10);
  controller.abort();
  expect((await outcome).name).toBe('AbortError');
  await expect.poll(() => server.openCount, { timeout: 10_000 }).toBe(0);
});

test('onError handles a failed row, until maxErrorsPerTask is exceeded', async () => {
  const rows =
    await spark.sql`SELECT parse_or_null(v) AS n, parse_or_capture(v) AS c FROM VALUES ('1'), ('{'), ('3') AS rows(v)`;
  const error = { name: 'SyntaxError', message: expect.stringContaining('JSON'), code: null };
  expect(rows).toEqual([
    { n: 1, c: { value: 1, error: null } },
    { n: null, c: { value: null, error } },
    { n: 3, c: { value: 3, error: null } },
  ]);
  const tooMany = await captureError(
    spark.sql`SELECT count(parse_or_null('x' || id)) FROM range(0, 1000, 1, 1)`,
  );
  expect(tooMany.message).toMatch(/parse_or_null.*maxErrorsPerTask/s);
});
