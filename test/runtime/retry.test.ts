import { expect, test, vi } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { isBadRequest, getRetryAfterMs } from '../../src/sdk/retry/http-failure.ts';
import { harness } from '../../src/testing/index.ts';
import { createRange, fromColumn, runStage, toRows } from './support.ts';

const createError = (fields) => Object.assign(new Error('rejected'), fields);
const createRows = (count) => toRows(createRange(count));

/** The properties of each client's error that contain the status and the headers. */
const errorFactories = {
  fetch: (status, headers) => new Response(null, { status, headers }),
  'the AWS SDK': (statusCode, headers) =>
    Object.defineProperty(createError({ $metadata: { httpStatusCode: statusCode } }), '$response', {
      value: { statusCode, headers },
    }),
  axios: (status, headers) =>
    createError({ status, response: { status, headers: new Map(Object.entries(headers)) } }),
  got: (statusCode, headers) => createError({ response: { statusCode, headers } }),
  undici: (statusCode, headers) => createError({ statusCode, headers }),
  Octokit: (status, headers) => createError({ status, response: { status, headers } }),
};

test.each(Object.entries(errorFactories))('the errors of %s are classified', (_, create) => {
  const wrap = (error) => new Error('outer', { cause: new Error('inner', { cause: error }) });
  for (const transform of [(error) => error, wrap]) {
    const classify = (status, headers = {}) => {
      const error = transform(create(status, headers));
      return [isBadRequest(error), getRetryAfterMs(error)];
    };
    expect(classify(404)).toEqual([true, undefined]);
    expect(classify(400, { 'retry-after': '7' })).toEqual([true, 7000]);
    expect(classify(429, { 'retry-after': '7' })).toEqual([false, 7000]);
    expect(classify(503)).toEqual([false, undefined]);
  }
});

test.each([
  [{ name: 'ThrottlingException' }, false],
  [{ name: 'ProvisionedThroughputExceededException' }, false],
  [{ name: 'RequestTimeout' }, false],
  [{ name: 'AnyException', $retryable: {} }, false],
  [{ name: 'ValidationException' }, true],
])('an AWS 400 with %j is a bad request: %s', (fields, expected) => {
  expect(isBadRequest(createError({ ...fields, $metadata: { httpStatusCode: 400 } }))).toBe(
    expected,
  );
});

test.each([
  { isAsync: true, status: 429, onError: 'null' },
  { isAsync: true, status: 429, onError: 'capture', retries: 0, timeoutMs: 60_000 },
  { isAsync: true, status: 400, onError: 'null', retries: 3 },
  { isAsync: false, status: 429, onError: 'null' },
])('Retry-After on a call that is not retried delays later calls: %j', async (options) => {
  const { isAsync, status, ...policy } = options;
  const startTimes = [];
  const call = (x) => {
    startTimes.push(performance.now());
    if (x < 2) throw createError({ status, headers: { 'Retry-After': '0.1' } });
    return x;
  };
  const body = isAsync ? async (x) => call(x) : call;
  const f = udf.scalar({ args: [t.int], returns: t.int, concurrency: 1, ...policy, run: body });
  const results = await harness(f, { batchRows: 2 }).callMany(createRows(4));
  expect(results.map((result) => (result?.error === undefined ? result : result.value))).toEqual([
    null,
    null,
    2,
    3,
  ]);
  expect(startTimes).toHaveLength(4);
  expect(startTimes[1] - startTimes[0]).toBeGreaterThanOrEqual(100);
  expect(startTimes[2] - startTimes[1]).toBeGreaterThanOrEqual(100);
});

test.each([0, 2])(
  'a Retry-After over the limit fails the task, with %i retries',
  async (retries) => {
    const call = vi.fn().mockRejectedValue(errorFactories.fetch(429, { 'retry-after': '3600' }));
    const f = udf.scalar({ args: [t.int], returns: t.int, onError: 'null', retries, run: call });
    await expect(harness(f).callMany(createRows(200))).rejects.toThrow(
      'Retry-After of 3600 s, over the limit of 900 s',
    );
    expect(call.mock.calls.length).toBeLessThanOrEqual(8);
  },
);

test('two calls of a function share its rate limit', async () => {
  const startTimes = [];
  const fn = udf.scalar({
    args: [t.int],
    returns: t.int,
    maxCallsPerSecondPerTask: 100,
    run: () => startTimes.push(performance.now()),
  });
  const call = { fn, inputs: [fromColumn(0)] };
  const before = performance.now();
  await runStage(
    { calls: [call, call], input: [t.int], output: [t.int, t.int] },
    createRows(10).map((row) => [row]),
  );
  expect(startTimes[19] - before).toBeGreaterThanOrEqual(190);
});

test.each([
  ['small values', 1],
  ['values that fill several responses', 9 * 2 ** 20],
])(
  'a vector result that throws while it is written leaves no rows for the retry: %s',
  async (_, size) => {
    const throwOnce = vi.fn().mockImplementationOnce(() => {
      throw new Error('transient');
    });
    const f = udf.vector({
      args: [t.int],
      returns: t.struct({ text: t.string }),
      retries: 1,
      run: (xs) =>
        Array.from(xs, (x) => ({
          get text() {
            if (x === 3) throwOnce();
            return `${x}`.padEnd(size);
          },
        })),
    });
    const results = await harness(f).callMany([[0], [null], [1], [2], [3], [4]]);
    expect(results.map((result) => result?.text[0])).toEqual(['0', undefined, '1', '2', '3', '4']);
  },
);
