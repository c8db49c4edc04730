import { describe, expect, test } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { fromColumn, runStage } from './support.ts';

class PriceError extends Error {
  code = 'E_PRICE';
}

function parse(text) {
  if (text === 'throw') throw new PriceError('no price');
  return JSON.parse(text);
}

const ROWS = [['1'], ['throw'], [null], ['1.5'], ['null'], ['2']];

describe.each([
  ['synchronous', parse],
  ['asynchronous', async (text) => parse(text)],
])('a function that is %s', (_, run) => {
  const defineParser = (options) =>
    udf.scalar({ args: [t.string], returns: t.int, run, ...options });

  test('fails by default', async () => {
    await expect(harness(defineParser()).callMany(ROWS)).rejects.toMatchObject({
      message: "Function f failed: PriceError: no price\nArguments: 'throw'",
      cause: expect.any(PriceError),
    });
  });

  test.each([1, 2, 100])(
    "with 'null' returns NULL for only the failing rows in batches of %i",
    async (batchRows) => {
      const f = harness(defineParser({ onError: 'null' }), { batchRows });
      expect(await f.callMany(ROWS)).toEqual([1, null, null, null, null, 2]);
      expect(
        f.logs.map(({ level, exception }) => `${level} ${exception.className}`).sort(),
      ).toEqual(['WARNING PriceError', 'WARNING ValueError', 'WARNING ValueError']);
    },
  );

  test("with 'capture' returns the value or the error", async () => {
    const createValueError = (text) => ({
      value: null,
      error: { name: 'ValueError', message: expect.stringContaining(text), code: null },
    });
    expect(await harness(defineParser({ onError: 'capture' })).callMany(ROWS)).toEqual([
      { value: 1, error: null },
      { value: null, error: { name: 'PriceError', message: 'no price', code: 'E_PRICE' } },
      null,
      createValueError('1.5'),
      createValueError('not nullable'),
      { value: 2, error: null },
    ]);
  });

  test('with null_on_error returns NULL for a failing row, in that call only', async () => {
    const call = { fn: defineParser(), inputs: [fromColumn(0)] };
    const runCalls = (calls) =>
      runStage({ calls, input: [t.string], output: calls.map(() => t.int) }, [ROWS]);
    const { rows, getStatistic } = await runCalls([{ ...call, nullOnError: true }]);
    expect(rows.flat()).toEqual([1, null, null, null, null, 2]);
    expect(getStatistic('f0', 'errors')).toBe(3);
    const mixed = await runCalls([{ ...call, nullOnError: true }, call]);
    expect(mixed.rows).toEqual([[1, 1]]);
    expect(mixed.error.message).toBe(
      "Function f1 failed: PriceError: no price\nArguments: 'throw'",
    );
  });

  test('stops once it has more errors than maxErrorsPerTask', async () => {
    const callWithLimit = (maxErrorsPerTask) =>
      harness(defineParser({ onError: 'null', maxErrorsPerTask }), { batchRows: 2 }).callMany(ROWS);
    expect(await callWithLimit(3)).toHaveLength(6);
    await expect(callWithLimit(2)).rejects.toThrow('more errors than maxErrorsPerTask (2)');
  });
});

test.each([t.long, t.string])(
  'an argument that cannot be read fails only its row',
  async (returns) => {
    const run = (x) => (returns === t.long ? x : `${x}`);
    const fn = udf.scalar({ args: [t.long.asNumber()], returns, onError: 'null', run });
    const results = await harness(fn).callMany([[1n], [2n ** 60n], [3n]]);
    expect(results.map((value) => value && Number(value))).toEqual([1, null, 3]);
  },
);

test('a partly written struct is discarded', async () => {
  const fn = udf.scalar({
    args: [t.double],
    returns: t.struct({ text: t.array(t.string), count: t.int }),
    onError: 'null',
    run: (x) => ({ text: [`${x}`], count: x }),
  });
  expect(await harness(fn).callMany([[0.5], [2]])).toEqual([null, { text: ['2'], count: 2 }]);
});

test.each([
  [null, 'it threw null'],
  ['text', "it threw 'text'"],
  [{ status: 1 }, 'it threw { status: 1 }'],
  [
    new Error('outer', { cause: new RangeError('inner') }),
    'Error: outer, caused by RangeError: inner',
  ],
  [new Error('\ud800'), 'Error: \ufffd'],
])('anything can be thrown: %s', async (thrown, message) => {
  const fn = udf.scalar({ args: [], returns: t.int, run: () => Promise.reject(thrown) });
  await expect(harness(fn).call()).rejects.toThrow(`Function f failed: ${message}`);
});

test('secrets are redacted in errors, whether they fail the task or are captured', async () => {
  const run = () => Promise.reject(new Error(`Bad key ${task().secret('key')}`));
  const call = (onError) =>
    harness(udf.scalar({ args: [], returns: t.int, onError, run }), {
      secrets: { key: 'hunter2' },
    }).call();
  expect((await call('capture')).error.message).toBe('Bad key [secret]');
  await expect(call('fail')).rejects.toMatchObject({
    message: 'Function f failed: Error: Bad key [secret]',
    traceback: 'Error: Bad key [secret]',
  });
});

test('only the rows with an unpaired surrogate fail, even if two adjacent rows form a pair', async () => {
  const texts = [
    'a',
    'é🎉',
    '',
    '\ud83c',
    '\udf89',
    'x\ud83c',
    null,
    'é'.repeat(255),
    '東'.repeat(300),
  ];
  const run = (index) => texts[index];
  const f = harness(
    udf.scalar({ args: [t.int], returns: t.string.nullable(), onError: 'null', run }),
    { batchRows: 2048 },
  );
  for (const indexes of [
    [1, 3, 4, 0],
    [5, 2, 6, 4, 1],
    [3, 8, 4],
    [3, ...Array(1100).fill(1), 3],
    [...Array(40).fill(7), 3, ...Array(40).fill(7)],
  ]) {
    const expected = indexes.map((index) => ([3, 4, 5].includes(index) ? null : texts[index]));
    expect(await f.callMany(indexes.map((index) => [index]))).toEqual(expected);
  }
});
