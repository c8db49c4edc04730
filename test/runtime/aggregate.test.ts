import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { harness } from '../../src/testing/index.ts';
import { createRange, encodeRows, fromColumn, runStage } from './support.ts';

const methods = {
  init: () => '',
  add: (s, x) => s + x,
  merge: (a, b) => `${a}|${b}`,
  finish: (s) => `<${s}>`,
};
const defineConcat = (overrides = {}) =>
  udf.aggregate({
    args: [t.string],
    returns: t.string,
    state: t.string,
    run: { ...methods, ...overrides },
  });
const concat = defineConcat();
const state = t.struct({ state: t.string });
const input = [t.string, t.int, t.boolean];
const partialCall = { fn: concat, mode: CallMode.PARTIAL, inputs: [fromColumn(0)] };
const encodeFlushBatch = (rows) => encodeRows(input, rows, { flush: true });

test('halves are aggregated separately and merged, NULLs are ignored, and no rows finish init()', async () => {
  const groups = [[['a'], [null], ['b'], ['c']], [], [[null]]];
  expect(await harness(concat).callMany(groups)).toEqual(['<a|bc>', '<>', '<>']);
});

test('a flush returns a state for each group and call, and clears the states', async () => {
  const calls = [partialCall, { ...partialCall, guardColumn: 2 }];
  const { responses } = await runStage({ calls, input, output: [state, state], groupColumn: 1 }, [
    [
      ['a', 0, true],
      ['b', 1, false],
    ],
    encodeFlushBatch([
      ['c', 0, null],
      [null, 2, true],
    ]),
    encodeFlushBatch([['d', 0, true]]),
    encodeFlushBatch([]),
  ]);
  expect(responses.map(({ rows }) => rows.map((row) => row.map((cell) => cell?.state)))).toEqual([
    [],
    [
      ['ac', 'a'],
      ['b', undefined],
      [undefined, undefined],
    ],
    [['d', 'd']],
    [],
  ]);
});

test.each([
  ['one state grows', () => 0],
  ['the number of groups grows', (i) => i],
])('a flush is requested when %s', async (_, getGroupIndex) => {
  const megabyte = 'x'.repeat(2 ** 20);
  const batches = createRange(60).map((i) => [[megabyte, getGroupIndex(i), true]]);
  const { responses } = await runStage(
    { calls: [partialCall], input, output: [state], groupColumn: 1 },
    batches,
  );
  expect(responses.findIndex(({ metadata }) => metadata.flushRequested)).toBeGreaterThan(20);
});

test('groups that are out of order are a protocol error', async () => {
  const { error } = await runStage(
    { calls: [partialCall], input, output: [state], groupColumn: 1 },
    [[['a', 1, true]]],
  );
  expect(error).toMatchObject({ kind: 'protocol', message: 'Group 1 comes before group 0.' });
});

const mergeInputs = [fromColumn(0), fromColumn(1)];
const mergeOptions = {
  calls: [CallMode.MERGE, CallMode.FINAL].map((mode) => ({
    fn: concat,
    mode,
    inputs: mergeInputs,
  })),
  input: [t.array(state.nullable()), t.array(t.struct({ _0: t.string.nullable() }))],
  output: [state, t.string],
};

test('MERGE and FINAL merge states in order, then add rows', async () => {
  const states = [{ state: 'a' }, null, { state: 'b' }];
  const { rows } = await runStage(mergeOptions, [
    [
      [states, [{ _0: 'c' }, { _0: null }]],
      [null, []],
    ],
  ]);
  expect(rows).toEqual([
    [{ state: 'a|bc' }, '<a|bc>'],
    [{ state: '' }, '<>'],
  ]);
});

test('a row with a NULL second input carries its state to the next row, even across batches', async () => {
  const createRow = (text, rows) => [[{ state: text }], rows];
  const { rows, getStatistic } = await runStage(mergeOptions, [
    [createRow('a', null), createRow('b', null)],
    [createRow('c', [{ _0: 'd' }]), createRow('e', [])],
  ]);
  expect(rows).toEqual([
    [null, null],
    [null, null],
    [{ state: 'a|b|cd' }, '<a|b|cd>'],
    [{ state: 'e' }, '<e>'],
  ]);
  expect([getStatistic('f1', 'rowsIn'), getStatistic('f1', 'rowsOut')]).toEqual([1, 2]);
});

test('a state of null differs from no state', async () => {
  const last = udf.aggregate({
    args: [t.int.nullable()],
    returns: t.int.nullable(),
    state: t.int.nullable(),
    run: { init: () => -1, add: (_, x) => x, merge: (_, b) => b, finish: (s) => s },
  });
  expect(await harness(last).callMany([[[1], [null]], []])).toEqual([null, -1]);
});

test.each([
  [{ init: () => {} }, 'init must return the state'],
  [{ add: () => {} }, 'add must return the state'],
  [{ merge: () => {} }, 'merge must return the state'],
  [{ add: () => 1 }, 'Cannot store 1 as STRING at state'],
  [{ add: async (s) => s }, 'add cannot be async'],
  [{ finish: () => 1 }, 'Cannot store 1 as STRING'],
])('an error names the method that returned an invalid value (%#)', async (overrides, message) => {
  await expect(harness(defineConcat(overrides)).call([['a'], ['b'], ['c']])).rejects.toThrow(
    message,
  );
});
