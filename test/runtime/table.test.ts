import { expect, test } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { createRange, fromColumn, openStage, runStage } from './support.ts';

const defineTable = (body) => udf.table({ args: [t.int], returns: { n: t.int }, run: body });
const createRows = (count) => createRange(count).map((n) => ({ n }));
const createOptions = (fn, type = t.int) => ({
  calls: [{ fn, inputs: [fromColumn(0)] }],
  input: [t.int],
  output: [t.int, type],
});

test.each([
  [
    'a generator',
    function* (count) {
      yield* createRows(count);
    },
  ],
  [
    'an async generator',
    async function* (count) {
      yield* createRows(count);
    },
  ],
  [
    'a generator that returns the last half',
    function* (count) {
      yield* createRows(count >> 1);
      return createRows(count).slice(count >> 1);
    },
  ],
  [
    'an async generator that returns the last half',
    async function* (count) {
      yield* createRows(count >> 1);
      return createRows(count).slice(count >> 1);
    },
  ],
  ['an array', createRows],
  ['a promise of an array', async (count) => createRows(count)],
])('%s produces the rows of each input row', async (_, body) => {
  const results = await harness(defineTable(body), { batchRows: 2 }).callMany([
    [2],
    [null],
    [0],
    [5000],
    [1],
  ]);
  expect(results).toEqual([createRows(2), [], [], createRows(5000), createRows(1)]);
});

test('a row is copied when it is yielded', async () => {
  const fn = udf.table({
    args: [],
    returns: { values: t.array(t.int) },
    *run() {
      const row = { values: [] };
      while (row.values.push(row.values.length) < 3) yield row;
    },
  });
  expect(await harness(fn).call()).toEqual([{ values: [0] }, { values: [0, 1] }]);
});

test.each(['sync', 'async'])('leaving an infinite %s generator runs its finally', async (kind) => {
  let yieldCount = 0;
  let aborted;
  function* generateForever() {
    try {
      for (;;) yield { n: yieldCount++ };
    } finally {
      aborted = task().signal.aborted;
    }
  }
  const body =
    kind === 'sync'
      ? generateForever
      : async function* () {
          yield* generateForever();
        };
  for await (const { n } of harness(defineTable(body)).stream(0)) if (n === 4) break;
  expect(aborted).toBe(true);
  expect(yieldCount).toBeLessThan(100);
});

test('a generator runs no further ahead of its reader than one response of bounded size', async () => {
  let yieldCount = 0;
  const fn = udf.table({
    args: [t.int],
    returns: { text: t.string },
    *run() {
      for (; ; yieldCount++) yield { text: 'x'.repeat(100_000) };
    },
  });
  let receivedCount = 0;
  for await (const { rows, byteCount } of (
    await openStage(createOptions(fn, t.string))
  ).streamResponses([[[0]]])) {
    receivedCount += rows.length;
    expect(byteCount).toBeLessThan(3 * 2 ** 20);
    expect(yieldCount).toBeLessThanOrEqual(receivedCount);
    if (receivedCount > 300) break;
  }
  expect(receivedCount).toBeGreaterThan(300);
});

test('rows are sent while the function awaits a promise', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const fn = defineTable(async function* () {
    yield { n: 1 };
    yield { n: await promise };
  });
  const values = [];
  for await (const { n } of harness(fn).stream(0)) resolve(values.push(n) + 1);
  expect(values).toEqual([1, 2]);
});

test.each([
  ['a throw', () => JSON.parse('{'), 'SyntaxError'],
  ['a rejected value', () => ({ n: 'x' }), "Cannot store 'x' as INT at n"],
  ['a value that is not a row', () => 5, 'expected { n }'],
])(
  '%s fails the task after the rows before it, and runs finally',
  async (_, createBadRow, message) => {
    let isClosed = false;
    const fn = defineTable(function* () {
      try {
        yield* createRows(100);
        yield createBadRow();
      } finally {
        isClosed = true;
      }
    });
    const { rows, error } = await runStage(createOptions(fn), [[[0]]]);
    expect([rows.length, isClosed, error.message]).toEqual([
      100,
      true,
      expect.stringContaining(message),
    ]);
  },
);

test('a result that is not iterable is rejected', async () => {
  await expect(harness(defineTable((n) => ({ n }))).call(1)).rejects.toThrow('must yield its rows');
  const returningOne = defineTable(function* (n) {
    yield { n };
    return { n };
  });
  await expect(harness(returningOne).call(1)).rejects.toThrow('must yield its rows');
});

test('cancellation ends a function that ignores its signal', async () => {
  const cancel = new AbortController();
  const fn = defineTable(() => new Promise(() => cancel.abort(new Error('Stop'))));
  await expect(harness(fn, { signal: cancel.signal }).call(1)).rejects.toThrow('Stop');
});
