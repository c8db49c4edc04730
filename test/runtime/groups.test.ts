// partitionBy, passThrough and cogroup functions, through their harnesses.
import { readdirSync, readlinkSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { SEEDED } from '../support/samples.ts';

const tables = fc.array(fc.record({ k: fc.integer({ min: 0, max: 4 }), x: fc.nat(99) }), {
  maxLength: 30,
});
const batchSizes = fc.integer({ min: 1, max: 8 });
const readValues = (rows) => Array.fromAsync(rows, ({ x }) => x);
const selectSorted = (table, k) =>
  table
    .filter((row) => row.k === k)
    .map(({ x }) => x)
    .sort((a, b) => b - a);
const byKey = { partitionBy: { k: t.int }, orderBy: ['x desc'] };

describe('a partition function', () => {
  const signature = { ...byKey, input: { x: t.int }, returns: { y: t.int } };

  test.for([false, true])('gets its key, which starts each result (batches: %s)', (batches) => {
    const fn = udf.partition({
      ...signature,
      batches,
      async *run(rows, { key }) {
        if (key.k === 2) return;
        for await (const { x } of rows) yield { y: x };
        yield { y: batches ? [-1 - key.k] : -1 - key.k };
      },
    });
    const property = fc.asyncProperty(tables, batchSizes, async (table, batchRows) => {
      const expected = [0, 1, 3, 4]
        .filter((k) => table.some((row) => row.k === k))
        .flatMap((k) => [...selectSorted(table, k), -1 - k].map((y) => ({ k, y })));
      expect(await harness(fn, { batchRows }).call(table)).toEqual(expected);
    });
    return fc.assert(property, { ...SEEDED, numRuns: 40 });
  });

  test('fails on a NULL key of a non-nullable type only if it reads the key', async () => {
    const table = [{ k: null, x: 1 }];
    const ignoresKey = udf.partition({ ...signature, run: () => [{ y: 0 }] });
    expect(await harness(ignoresKey).call(table)).toEqual([{ k: null, y: 0 }]);
    const readsKey = udf.partition({ ...signature, run: (_, { key }) => [{ y: key.k }] });
    await expect(harness(readsKey).call(table)).rejects.toThrow('Cannot read NULL as INT at k');
  });

  test('sorts NULLs, decimals and strings as Spark does', async () => {
    const listNames = async (orderBy, input, table) => {
      const run = async (rows) => Array.fromAsync(rows, () => ({ y: 0 }));
      const fn = udf.partition({ orderBy, input, returns: { y: t.int }, passThrough: true, run });
      return (await harness(fn).call(table.map((v) => ({ v })))).map(({ v }) => v);
    };
    expect(await listNames(['v'], {}, [2, null, NaN, 1])).toEqual([null, 1, 2, NaN]);
    expect(await listNames(['v DESC'], {}, [2, null, 3])).toEqual([3, 2, null]);
    expect(await listNames(['`v` DESC NULLS FIRST'], {}, [2, null, 3])).toEqual([null, 3, 2]);
    expect(await listNames(['v'], {}, ['😀', '\uffff'])).toEqual(['\uffff', '😀']);
    const decimal = { v: t.decimal(4, 1).asString() };
    expect(await listNames(['v'], decimal, ['10.0', '9.5'])).toEqual(['9.5', '10.0']);
  });

  test.for([1, 2, 3, 100])(
    'with passThrough checks each group (%i rows a batch)',
    async (batchRows) => {
      const table = [1, 2, 3].flatMap((x) => [0, 1].map((k) => ({ k, x, note: `${k}/${x}` })));
      const call = (run) =>
        harness(udf.partition({ ...signature, passThrough: true, run }), { batchRows }).call(table);
      const copyRows = async (rows) => (await readValues(rows)).map((y) => ({ y }));
      expect(await call(copyRows)).toEqual(
        [0, 1].flatMap((k) => [3, 2, 1].map((x) => ({ k, x, note: `${k}/${x}`, y: x }))),
      );
      await expect(call(async (rows) => (await copyRows(rows)).slice(1))).rejects.toThrow(
        'it returned 2 for a group of 3',
      );
      await expect(call(async (rows) => [...(await copyRows(rows)), { y: 0 }])).rejects.toThrow(
        'more rows than it has read',
      );
      await expect(
        call(async function* (rows) {
          for await (const { x } of rows) return yield { y: x };
        }),
      ).rejects.toThrow('it returned 1 for a group of 3');
    },
  );
});

describe('a cogroup function', () => {
  const returns = { left: t.array(t.int), right: t.array(t.int) };
  const signature = { ...byKey, left: { x: t.int }, right: { x: t.int }, returns };
  const readBatches = async (batches) => (await Array.fromAsync(batches, ({ x }) => [...x])).flat();
  const behaviors = {
    'left first': async (a, b) => [{ left: await readValues(a), right: await readValues(b) }],
    'right first': async (a, b) => [{ right: await readValues(b), left: await readValues(a) }],
    concurrently: async (a, b) => {
      const [left, right] = await Promise.all([readValues(a), readValues(b)]);
      return [{ left, right }];
    },
    alternately: async (a, b) => {
      const row = { left: [], right: [] };
      const reader = a[Symbol.asyncIterator]();
      for await (const { x } of b) {
        row.right.push(x);
        const { done, value } = await reader.next();
        if (!done) row.left.push(value.x);
      }
      row.left.push(...(await readValues(a)));
      return [row];
    },
    'in batches': async (a, b) => [{ right: [await readBatches(b)], left: [await readBatches(a)] }],
    'only on the right': async (_, b) => [{ left: [], right: await readValues(b) }],
  };

  test.for(Object.entries(behaviors))('reads its tables %s', ([name, run]) => {
    const fn = udf.cogroup({ ...signature, batches: name === 'in batches', run });
    const property = fc.asyncProperty(tables, tables, batchSizes, async (a, b, batchRows) => {
      const expected = [0, 1, 2, 3, 4]
        .map((k) => ({ k, left: selectSorted(a, k), right: selectSorted(b, k) }))
        .filter(({ left, right }) => left.length + right.length > 0)
        .map((row) => (name === 'only on the right' ? { ...row, left: [] } : row));
      expect(await harness(fn, { batchRows }).call(a, b)).toEqual(expected);
    });
    return fc.assert(property, { ...SEEDED, numRuns: 40 });
  });

  test.runIf(process.platform === 'linux')(
    'spills left rows to a file, and closes it',
    async () => {
      const countSpillFiles = () =>
        readdirSync('/proc/self/fd', { withFileTypes: true })
          .map(({ name }) =>
            Promise.try(() => readlinkSync(`/proc/self/fd/${name}`)).catch(() => ''),
          )
          .reduce(async (sum, path) => (await sum) + /tsudf-spill.*deleted/.test(await path), 0);
      const fn = udf.cogroup({
        partitionBy: { k: t.int },
        left: { bytes: t.binary },
        right: {},
        returns: { fileCount: t.int, markers: t.array(t.int) },
        async *run(left, right) {
          await Array.fromAsync(right);
          const fileCount = await countSpillFiles();
          yield { fileCount, markers: await Array.fromAsync(left, ({ bytes }) => bytes.at(-1)) };
        },
      });
      const markers = Array.from({ length: 24 }, (_, i) => i);
      const left = markers.map((i) => ({ k: 0, bytes: new Uint8Array(2 ** 20).fill(i) }));
      expect(await harness(fn, { batchRows: 2 }).call(left, [{ k: 0 }])).toEqual([
        { k: 0, fileCount: 1, markers },
      ]);
      expect(await countSpillFiles()).toBe(0);
    },
  );
});

test.for([
  [{ partitionBy: {} }, 'partitionBy needs at least one column'],
  [{ partitionBy: ['k'] }, 'partitionBy must be an object of types'],
  [{ orderBy: 'ts' }, 'orderBy must be an array of column names'],
  [{ partitionBy: { Y: t.int } }, 'The result already has the partitionBy column y'],
])('the options %o are rejected', ([options, message]) => {
  const define = () =>
    udf.partition({ input: {}, returns: { y: t.int }, run: () => [], ...options });
  expect(define).toThrow(message);
});
