import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { SEEDED } from '../support/samples.ts';
import { createRange, fromColumn, openStage, runStage } from './support.ts';

const definePartition = (body, batches = false) =>
  udf.partition({ input: { x: t.int }, returns: { y: t.int }, batches, run: body });
const sum = (xs) => xs.reduce((a, b) => a + b, 0);
const runningTotals = (xs) => xs.map((_, i) => sum(xs.slice(0, i + 1)));

const behaviors = {
  'yields for each row': [
    runningTotals,
    definePartition(async function* (rows) {
      let y = 0;
      for await (const { x } of rows) yield { y: (y += x) };
    }),
  ],
  'returns an array at the end': [
    (xs) => [sum(xs)],
    definePartition(async (rows) => [{ y: sum(await Array.fromAsync(rows, ({ x }) => x)) }]),
  ],
  'stops early': [
    (xs) => xs.slice(0, 1),
    definePartition(async function* (rows) {
      for await (const { x } of rows) return yield { y: x };
    }),
  ],
  'reads nothing': [() => [1], definePartition(() => [{ y: 1 }])],
  'requests three rows at once': [
    (xs) => xs.slice(0, 3),
    definePartition(async (rows) => {
      const reader = rows[Symbol.asyncIterator]();
      const results = await Promise.all([reader.next(), reader.next(), reader.next()]);
      return results.filter(({ done }) => !done).map(({ value }) => ({ y: value.x }));
    }),
  ],
  'takes batches': [
    runningTotals,
    definePartition(async function* (batches) {
      let total = 0;
      for await (const { x } of batches) yield { y: x.map((value) => (total += value)) };
    }, true),
  ],
};

test.each(Object.keys(behaviors))(
  'a function that %s is called once per group, wherever batches end',
  (name) => {
    const [expected, fn] = behaviors[name];
    const groups = fc.array(fc.array(fc.nat(99), { minLength: 1 }));
    return fc.assert(
      fc.asyncProperty(groups, fc.integer({ min: 1, max: 12 }), async (values, batchRows) => {
        const rows = await harness(fn, { batchRows }).callMany(
          values.map((xs) => xs.map((x) => ({ x }))),
        );
        expect(rows.map(({ y }) => y)).toEqual(values.flatMap(expected));
      }),
      { ...SEEDED, numRuns: 60 },
    );
  },
);

const createOptions = (fn) => ({
  calls: [{ fn, inputs: [fromColumn(0)] }],
  input: [t.int],
  output: [t.int],
});

test('without a group column all rows are one group, and each batch is acknowledged', async () => {
  const { responses } = await runStage(createOptions(behaviors['returns an array at the end'][1]), [
    [],
    [[1], [2]],
    [],
    [[3]],
  ]);
  expect(responses.map(({ rows, metadata }) => metadata?.lastForInput || rows)).toEqual([
    true,
    true,
    true,
    true,
    [[6]],
  ]);
});

test('an infinite group is processed without reading ahead', async () => {
  let batchCount = 0;
  function* batches() {
    for (; ; batchCount++) yield createRange(100).map(() => [1]);
  }
  const { streamResponses } = await openStage(createOptions(behaviors['yields for each row'][1]));
  let total = 0;
  for await (const { rows } of streamResponses(batches())) {
    total += rows.length;
    if (total >= 5000) break;
  }
  expect(total).toBe(5000);
  expect(batchCount).toBeLessThanOrEqual(50);
});

test('a NULL in a column that is not nullable is an error that names it', async () => {
  for (const name of ['yields for each row', 'takes batches']) {
    await expect(harness(behaviors[name][1]).call([{ x: 1 }, { x: null }])).rejects.toThrow(
      'Cannot read NULL as INT at x',
    );
  }
});

test.each([
  [{ a: [1] }, 'without the column b'],
  [{ a: [1], b: [1, 2] }, 'a has 1, b has 2'],
  [{ a: new Float64Array(1), b: [1] }, 'Int32Array'],
])('the batch %o is rejected', async (batch, message) => {
  const fn = udf.partition({
    input: { x: t.int },
    returns: { a: t.int, b: t.int },
    batches: true,
    run: () => [batch],
  });
  await expect(harness(fn).call([{ x: 1 }])).rejects.toThrow(message);
});

test('the rows of a batch before a rejected value are sent', async () => {
  const { rows, error } = await runStage(
    createOptions(definePartition(() => [{ y: [1, 2, 0.5] }], true)),
    [[[1]]],
  );
  expect([rows, error.message]).toEqual([[[1], [2]], expect.stringContaining('0.5 as INT at y')]);
});

test('a huge batch is split into several responses', async () => {
  const y = Int32Array.from(createRange(200_000));
  const { rows, responses } = await runStage(createOptions(definePartition(() => [{ y }], true)), [
    [[1]],
  ]);
  expect(rows.every(([value], i) => value === i) && rows.length).toBe(y.length);
  expect(responses.length).toBeGreaterThan(2);
});
