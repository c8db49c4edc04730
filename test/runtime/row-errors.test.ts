// `onError` in vector and table functions, and `timeoutMs` in synchronous ones.
import { describe, expect, test, vi } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { createRange, fromColumn, runStage, toRows } from './support.ts';

const listLoggedArguments = ({ logs }) => logs.map(({ context }) => context.arguments);

describe.each([
  ['numbers', t.int, (x) => x],
  ['strings', t.string, String],
  ['variants', t.variant, (x) => ({ x })],
])('a vector function that returns %s', (_, returns, convert) => {
  const getValue = (x) =>
    x === 2 ? new RangeError('two') : x === 4 ? Symbol.iterator : convert(x);
  const define = (options) =>
    udf.vector({ args: [t.int], returns, run: (xs) => Array.from(xs, getValue), ...options });

  test.each([[[1, 2, 3, 4, 5]], [[null, 1, 2, null, 3, 4, 5, null]]])(
    'fails only the rows of %j with an Error or a refused value',
    async (values) => {
      const f = harness(define({ onError: 'null', maxRowsPerCall: 4 }));
      const expected = values.map((x) => (x % 2 ? convert(x) : null));
      expect(await f.callMany(toRows(values))).toEqual(expected);
      expect(listLoggedArguments(f)).toEqual(['2', '4']);
    },
  );

  test('captures an Error', async () => {
    expect(await harness(define({ onError: 'capture' })).callMany([[1], [2], [null]])).toEqual([
      { value: convert(1), error: null },
      { value: null, error: { name: 'RangeError', message: 'two', code: null } },
      null,
    ]);
  });

  test('by default fails the task at that row, without a retry', async () => {
    const calls = [{ fn: define({ retries: 3 }), inputs: [fromColumn(0)] }];
    const stage = { calls, input: [t.int], output: [returns] };
    const { rows, error, getStatistic } = await runStage(stage, [toRows([1, 2, 3])]);
    expect([rows, getStatistic('f0', 'retries')]).toEqual([[[convert(1)]], 0]);
    expect(error.message).toBe('Function f0 failed: RangeError: two\nArguments: 2');
  });
});

test("a throw fails all rows of its call, and a memoized function's are marked", async () => {
  const run = async (xs) => (xs.includes(4) ? Promise.reject(new Error('bad')) : xs);
  const options = { onError: 'null', maxRowsPerCall: 3, memoize: true };
  const fn = udf.vector({ args: [t.int], returns: t.int, ...options, run });
  const stage = { calls: [{ fn, inputs: [fromColumn(0)] }], input: [t.int], output: [t.int] };
  const { rows, responses, getStatistic } = await runStage(stage, [
    toRows([0, 1, 2, 3, null, 4, 5]),
  ]);
  expect(rows.flat()).toEqual([0, 1, 2, null, null, null, 5]);
  expect(responses.map(({ metadata }) => metadata?.failedRows ?? [])).toEqual([[], [0, 2], []]);
  expect(getStatistic('f0', 'errors')).toBe(2);
});

test('a vector function does not receive a row whose argument cannot be read', async () => {
  const run = vi.fn((xs) => Array.from(xs));
  const args = [t.long.asNumber()];
  const f = harness(udf.vector({ args, returns: t.int, onError: 'null', run }), { batchRows: 4 });
  const rows = toRows([1n, 2n ** 60n, null, 3n, 2n ** 61n]);
  expect(await f.callMany(rows)).toEqual([1, null, null, 3, null]);
  expect(run.mock.results.map(({ value }) => value)).toEqual([[1, 3]]);
  expect(listLoggedArguments(f)).toEqual([`${2n ** 60n}n`, `${2n ** 61n}n`]);
});

test("a Retry-After in a row's Error delays the next call", async () => {
  const startTimes = [];
  const error = Object.assign(new Error('throttled'), { retryAfterMs: 100 });
  const run = () => (startTimes.push(performance.now()), [error]);
  const fn = udf.vector({ args: [t.int], returns: t.int, onError: 'null', maxRowsPerCall: 1, run });
  await harness(fn).callMany([[1], [2]]);
  expect(startTimes[1] - startTimes[0]).toBeGreaterThanOrEqual(100);
});

function* countThenFail(count) {
  for (let x = 0; x < count; x++) yield { x };
  if (count === 2) yield { x: 'refused' };
  if (count % 100 === 0) throw new Error('bad');
  yield { x: -1 };
}

describe.each([
  ['synchronous', countThenFail],
  [
    'asynchronous',
    async function* (count) {
      yield* countThenFail(count);
    },
  ],
])('a table function that is %s', (_, run) => {
  const define = (options) => udf.table({ args: [t.int], returns: { x: t.int }, run, ...options });
  const rows = toRows([0, 1, 2, 200, 3]);

  test("with 'null' ends only the output of a failing row", async () => {
    const f = harness(define({ onError: 'null' }));
    const outputs = (await f.callMany(rows)).map((output) => output.map(({ x }) => x));
    expect(outputs).toEqual([[], [0, -1], [0, 1], createRange(200), [0, 1, 2, -1]]);
    expect(listLoggedArguments(f)).toEqual(['0', '2', '200']);
  });

  test('stops once it has more errors than maxErrorsPerTask', async () => {
    const f = harness(define({ onError: 'null', maxErrorsPerTask: 2 }));
    await expect(f.callMany(rows)).rejects.toThrow(/maxErrorsPerTask \(2\).*\nArguments: 200$/);
    expect(f.logs.map(({ level }) => level)).toEqual(['WARNING', 'WARNING', 'ERROR']);
  });

  test('logs no error when the query needs no more rows', async () => {
    const f = harness(define({ onError: 'null' }));
    for await (const _ of f.stream(1_000_001)) break;
    expect(f.logs).toEqual([]);
  });
});

test("a table function refuses 'capture'", () => {
  const options = { args: [], returns: { x: t.int }, run: () => [] };
  expect(() => udf.table({ ...options, onError: 'capture' })).toThrow("must be 'fail' or 'null'.");
  expect(() => udf.table({ ...options, maxErrorsPerTask: 1 })).toThrow("onError to be 'null'.");
});

const matchSlowly = (text) => /^(a+)+$/.test(text);

test.each([
  ['scalar', matchSlowly, {}],
  ['vector', (texts) => texts.map(matchSlowly), { maxRowsPerCall: 1 }],
])('timeoutMs interrupts a synchronous %s function', async (kind, run, options) => {
  const policy = { timeoutMs: 500, onError: 'capture', ...options };
  const f = harness(udf[kind]({ args: [t.string], returns: t.boolean, ...policy, run }));
  const results = await f.callMany(toRows(['aa', `${'a'.repeat(64)}!`, 'b']));
  expect(results.map(({ value, error }) => value ?? error.code)).toEqual([
    true,
    'ETIMEDOUT',
    false,
  ]);
});

test('a slow first call runs to its end, and then fails', async () => {
  let hasFinished = false;
  const run = () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    return (hasFinished = true);
  };
  const f = harness(udf.scalar({ args: [], returns: t.boolean, timeoutMs: 5, run }));
  await expect(f.call()).rejects.toThrow(
    'TimeoutError: The call took more than its timeoutMs of 5',
  );
  expect(hasFinished).toBe(true);
});
