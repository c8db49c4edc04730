// t.any, computed types, ML vectors and task(), through the harnesses.
import { basename, dirname } from 'node:path';
import { expect, test } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';

test('a result type is computed once, from the argument types and the constants', async () => {
  const contexts = [];
  const repeat = udf.scalar({
    args: [t.any, t.int.default(2)],
    constants: { asStruct: t.boolean.default(false) },
    async returns({ argTypes, constants }) {
      contexts.push(constants);
      return constants.asStruct ? t.struct({ value: argTypes[0] }) : t.array(argTypes[0]);
    },
    setup:
      ({ constants }) =>
      (value, count) =>
        constants.asStruct ? { value } : Array.from({ length: count }, () => value),
  });
  const fn = harness(repeat, { argTypes: [t.long] });
  expect([await fn.call(7n), await fn.call(null), await fn.call(1n, 1)]).toEqual([
    [7n, 7n],
    null,
    [1n],
  ]);
  const options = { argTypes: [t.string], constants: { asStruct: true } };
  expect(await harness(repeat, options).call('a')).toEqual({ value: 'a' });
  expect(contexts).toEqual([{ asStruct: false }, { asStruct: true }]);
  await expect(harness(repeat).call(1)).rejects.toThrow('the option argTypes[0] must be a type');
});

test('a table function streams the fields of a computed struct', async () => {
  const explode = udf.table({
    args: [t.array(t.any)],
    returns: ({ argTypes }) => t.struct({ items: argTypes[0] }),
    run: (items) => items.map((item) => ({ items: [item] })),
  });
  const rows = harness(explode, { argTypes: [t.array(t.string)] }).stream(['a', 'b']);
  expect(await Array.fromAsync(rows)).toEqual([{ items: ['a'] }, { items: ['b'] }]);
});

test('a stateful function may take all columns, and compute its state', async () => {
  const previousRow = udf.stateful({
    partitionBy: { k: t.any },
    input: t.any,
    returns: ({ argTypes }) => argTypes,
    state: ({ argTypes }) => t.struct(argTypes),
    run: {
      async *onRows(rows, { state }) {
        for await (const row of rows) {
          if (state.get()) yield state.get();
          state.set(row);
        }
      },
    },
  });
  const fn = harness(previousRow, { argTypes: { k: t.string, a: t.int, b: t.string } });
  await fn.processRows([{ k: 'x', a: 1, b: null }]);
  expect(await fn.processRows([{ k: 'x', a: 2, b: 'y' }])).toEqual([{ k: 'x', a: 1, b: null }]);
});

test.for([
  [
    () => udf.scalar({ args: [t.any], returns: t.array(t.any), run() {} }),
    'returns cannot have t.any',
  ],
  [() => udf.table({ args: [], returns: { a: t.any }, run() {} }), 'returns cannot have t.any'],
  [() => udf.scalar({ args: [], returns: t.decimal, run() {} }), 'Call it'],
  [() => udf.scalar({ args: [], returns: t.int.nullable, run() {} }), 'Call it'],
  [() => t.any.default(1), 'cannot have a default'],
])('an invalid definition is rejected: %#', ([define, message]) => {
  expect(define).toThrow(message);
});

test.for([
  [() => 'INT', 'returns must be an object of types'],
  [() => ({ a: t.any }), 'returns returned t.any'],
  [() => ({ a: t.int, A: t.int }), 'used twice'],
])('an invalid computed type is rejected: %#', async ([returns, message]) => {
  const fn = harness(udf.table({ args: [], returns, run: () => [] }));
  await expect(fn.call()).rejects.toThrow(message);
});

const returnVector = (value) =>
  harness(udf.scalar({ args: [], returns: t.mlVector, run: () => value })).call();

test('an ML vector may be dense or sparse, and can be passed back', async () => {
  const dense = { size: 2, indices: null, values: [1, 0.5] };
  const sparse = { size: 4, indices: [0, 3], values: [1, 0.5] };
  for (const value of [[1, 0.5], Float32Array.of(1, 0.5), { values: [1, 0.5] }, dense])
    expect(await returnVector(value)).toEqual(dense);
  expect(await returnVector({ ...sparse, indices: Int32Array.of(0, 3) })).toEqual(sparse);
  const copy = harness(udf.scalar({ args: [t.mlVector], returns: t.mlVector, run: (v) => v }));
  expect(await copy.callMany([[sparse], [[1, 0.5]], [null]])).toEqual([sparse, dense, null]);
});

test.for([
  [{ size: 3, values: [1] }, 'size is 3, but there are 1 values'],
  [{ indices: [0], values: [1] }, 'needs a size'],
  [{ size: 3, indices: [0, 1], values: [1] }, 'an array of 1 integers'],
  [{ size: 3, indices: [1, 1], values: [1, 2] }, 'increasing, from 0 to 2'],
  [{ size: 3, indices: [3], values: [1] }, 'increasing, from 0 to 2'],
  ['1,2', 'expected an array of numbers'],
  [[1, null], 'not nullable'],
])('%o is not an ML vector', async ([value, message]) => {
  await expect(returnVector(value)).rejects.toThrow(message);
});

test("task() has the task's CPUs, resources and files", async () => {
  const describeTask = udf.scalar({
    args: [t.string],
    returns: t.string,
    run: (name) => `${task().cpus} ${task().resources.gpu} ${task().getFilePath(name)}`,
  });
  const path = import.meta.filename;
  const options = { cpus: 2, resources: { gpu: ['0', '3'] }, filesDirectory: dirname(path) };
  const fn = harness(describeTask, options);
  expect(await fn.call(basename(path))).toBe(`2 0,3 ${path}`);
  await expect(fn.call('absent.bin')).rejects.toThrow('There is no file "absent.bin"');
});

test("t.any keeps a variant's JSON null apart from SQL's NULL", async () => {
  const describeItems = udf.scalar({
    args: [t.any],
    returns: t.string,
    run: (items) => items.map(JSON.isRawJSON).join(),
  });
  const fn = harness(describeItems, { argTypes: [t.array(t.variant.nullable())] });
  expect(await fn.call([JSON.rawJSON('null'), null])).toBe('true,false');
});
