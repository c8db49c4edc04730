import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { createBarrier, serveHttp } from '../support/http.ts';
import { createRange } from './support.ts';

const defineFetch = (options = {}) =>
  udf.scalar({
    args: [t.string],
    returns: t.string,
    ...options,
    async run(url) {
      const response = await fetch(url, { signal: task().signal });
      if (!response.ok) throw response;
      return response.json();
    },
  });
const createUrlRows = ({ url }, count) => createRange(count).map((i) => [`${url}/${i}`]);
const createPaths = (count) => createRange(count).map((i) => `/${i}`);

test.each([
  [undefined, 8],
  [20, 20],
])(
  'with concurrency %s, %i calls overlap across batches and keep their order',
  async (concurrency, expectedOverlap) => {
    const waitForAll = createBarrier(expectedOverlap);
    await using server = await serveHttp(async ({ url }) => {
      await waitForAll();
      return sleep((Number(url.slice(1)) * 7) % 10, url);
    });
    const f = harness(defineFetch({ concurrency }), { batchRows: 3 });
    expect(await f.callMany(createUrlRows(server, 60))).toEqual(createPaths(60));
    expect(server.maxOpenCount).toBe(expectedOverlap);
  },
);

test('a slow call does not block later calls', async () => {
  const others = createBarrier(40);
  const f = udf.scalar({
    args: [t.int],
    returns: t.int,
    concurrency: 4,
    async run(x) {
      const all = others();
      if (x === 0) await all;
      return x;
    },
  });
  expect(await harness(f, { batchRows: 5 }).callMany(createRange(40).map((x) => [x]))).toEqual(
    createRange(40),
  );
});

test('calls of a vector function overlap, with at most maxRowsPerCall rows each', async () => {
  const waitForAll = createBarrier(3);
  const f = udf.vector({
    args: [t.int],
    returns: t.int,
    maxRowsPerCall: 4,
    concurrency: 3,
    run: async (xs) => (await waitForAll(), xs.map((x) => 100 * xs.length + x)),
  });
  const results = await harness(f).callMany([...createRange(9), null].map((x) => [x]));
  expect(results).toEqual([400, 401, 402, 403, 404, 405, 406, 407, 108, null]);
});

test('dropped connections and 503s are retried', async () => {
  const attemptCounts = new Map();
  await using server = await serveHttp(({ url, socket }, response) => {
    const count = attemptCounts.set(url, (attemptCounts.get(url) ?? 0) + 1).get(url);
    if (count === 1) socket.destroy();
    else if (count === 2) response.writeHead(503).end();
    else return url;
  });
  expect(await harness(defineFetch({ retries: 2 })).callMany(createUrlRows(server, 5))).toEqual(
    createPaths(5),
  );
  expect([...attemptCounts.values()]).toEqual([3, 3, 3, 3, 3]);
  const [first, second, third] = server.requests.filter(({ url }) => url === '/0');
  expect(second.timeMs - first.timeMs).toBeGreaterThanOrEqual(100);
  expect(third.timeMs - second.timeMs).toBeGreaterThanOrEqual(200);
});

test.each([
  { status: 500, retries: undefined, requests: 1 },
  { status: 500, retries: 1, requests: 2 },
  { status: 404, retries: 3, requests: 1 },
  { status: 429, retries: 3, requests: 1, headers: { 'retry-after': '86400' } },
])(
  '$status with $retries retries fails after $requests requests',
  async ({ status, retries, requests, headers }) => {
    await using server = await serveHttp(
      (_, response) => void response.writeHead(status, headers).end(),
    );
    await expect(harness(defineFetch({ retries })).call(`${server.url}/a?key=1`)).rejects.toThrow(
      new RegExp(
        `HttpError: ${status} [\\w ]+ from ${server.url}/a\nArguments: '.*/a\\?key=\\[secret]'$`,
      ),
    );
    expect(server.requests).toHaveLength(requests);
  },
);

test.each([
  ['seconds', () => '1'],
  ['a date', () => new Date(Date.now() + 2500).toUTCString()],
])("Retry-After in %s delays all of a task's calls", async (_, header) => {
  await using server = await serveHttp(({ url }, response) => {
    if (server.requests.length > 1) return url;
    response.writeHead(429, { 'retry-after': header() }).end();
  });
  const f = harness(defineFetch({ retries: 1, concurrency: 1 }));
  expect(await f.callMany(createUrlRows(server, 2))).toEqual(createPaths(2));
  expect(server.requests[1].timeMs - server.requests[0].timeMs).toBeGreaterThanOrEqual(1000);
});

test('a call that starts during a Retry-After waits too', async () => {
  const startTimes = [];
  const f = udf.scalar({
    args: [t.int],
    returns: t.int,
    concurrency: 2,
    retries: 1,
    async run(x) {
      if (startTimes.push(performance.now()) === 1)
        throw Object.assign(new Error(), { retryAfterMs: 300 });
      return setImmediate(x);
    },
  });
  await harness(f).callMany([[0], [1], [2]]);
  expect(startTimes[2] - startTimes[0]).toBeGreaterThanOrEqual(300);
});

test.each([
  [
    'an error that is not retryable',
    () => Promise.reject(Object.assign(new Error(), { retryable: false })),
  ],
  ['a rejected result', async () => 'seven'],
])('%s is not retried', async (_, body) => {
  const run = vi.fn(body);
  await expect(
    harness(udf.scalar({ args: [], returns: t.int, retries: 3, run })).call(),
  ).rejects.toThrow('Function f failed');
  expect(run).toHaveBeenCalledOnce();
});

test('a retry sees the arguments unmodified', async () => {
  const failOnce = vi.fn().mockRejectedValueOnce(new Error());
  const f = udf.vector({
    args: [t.int],
    returns: t.int,
    retries: 1,
    run: async (xs) => (xs[0]++, await failOnce(), xs),
  });
  expect(await harness(f).call(1)).toBe(2);
});

test('a call that takes too long is aborted and retried', async () => {
  await using server = await serveHttp(({ url }) => (server.requests.length > 1 ? url : undefined));
  expect(await harness(defineFetch({ timeoutMs: 1000, retries: 5 })).call(`${server.url}/0`)).toBe(
    '/0',
  );
  await expect.poll(() => server.openCount).toBe(0);
});

test('a timeout ends a call that ignores its signal, and its late result is dropped', async () => {
  const f = udf.scalar({
    args: [t.string],
    returns: t.int,
    timeoutMs: 400,
    concurrency: 1,
    onError: 'capture',
    run(behavior) {
      if (behavior === 'immediate') return 0;
      const { promise, resolve } = Promise.withResolvers();
      if (behavior === 'late') task().signal.addEventListener('abort', () => resolve(1));
      return promise;
    },
  });
  const error = {
    name: 'TimeoutError',
    code: 'ETIMEDOUT',
    message: expect.stringContaining('400'),
  };
  expect(await harness(f).callMany([['late'], ['immediate'], ['never']])).toEqual([
    { value: null, error },
    { value: 0, error: null },
    { value: null, error },
  ]);
});

test('maxCallsPerSecondPerTask spaces the calls', async () => {
  const run = () => performance.now();
  const f = udf.scalar({ args: [], returns: t.double, maxCallsPerSecondPerTask: 50, run });
  const before = performance.now();
  const times = await harness(f).callMany(createRange(10).map(() => []));
  expect(times).toHaveLength(10);
  times.forEach((time, i) => expect(time - before).toBeGreaterThanOrEqual(20 * i));
});

test('cancellation aborts the requests in flight, and starts no more', async () => {
  const cancel = new AbortController();
  await using server = await serveHttp(
    () => void (server.openCount === 8 && cancel.abort(new Error('Stop'))),
  );
  const f = harness(defineFetch({ retries: 3, onError: 'null' }), { signal: cancel.signal });
  await expect(f.callMany(createUrlRows(server, 100))).rejects.toThrow('Stop');
  await expect.poll(() => server.openCount).toBe(0);
  expect([server.requests.length, f.logs]).toEqual([8, []]);
});

test('a failure aborts the calls after it, and names the first row that failed', async () => {
  let abortCount = 0;
  const f = udf.scalar({
    args: [t.int],
    returns: t.int,
    async run(x) {
      if (x < 2) {
        // Row 1 fails first.
        await setImmediate();
        if (x === 0) await setImmediate();
        throw new Error(`row ${x}`);
      }
      task().signal.addEventListener('abort', () => abortCount++);
      return new Promise(() => {});
    },
  });
  await expect(harness(f).callMany(createRange(100).map((x) => [x]))).rejects.toThrow('row 0');
  expect(abortCount).toBe(6);
});
