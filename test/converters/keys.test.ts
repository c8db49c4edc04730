// A key that is meant for a field causes an error, never NULL.
import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { roundTrip } from './support.ts';

const optional = t.int.nullable();
const createStruct = (name) => t.struct({ id: optional, [name]: optional });

test.each([
  ['N', 'n'],
  ['first_name', 'firstName'],
  ['name', 'nmae'],
  ['total', 'totl'],
  ['count', 'counts'],
  ['customer', 'costumer'],
  ['valueOf', 'valueof'],
])('the field %s is not NULL for the key %s', (name, key) => {
  expect(() => roundTrip(t.array(createStruct(name)), [[{ id: 1, [key]: 2 }]])).toThrow(
    `at [0]: it has the key ${key}, but the field is ${name}.`,
  );
});

test.each([
  ['name', { id: 1 }],
  ['name', { id: 1, unrelated: 2 }],
  ['x', { id: 1, y: 2 }],
  ['line1', { id: 1, line2: 2 }],
  ['date', { id: 1, date: undefined, data: 2 }],
  ['date', { id: 1, date: null, Date: 2 }],
])('the field %s is NULL in %j', (name, value) => {
  expect(roundTrip(createStruct(name), [value])).toEqual([{ id: 1, [name]: null }]);
});

test('an object with only surplus keys is an error, and an empty object is not', () => {
  expect(() => roundTrip(createStruct('n'), [{ value: 1 }])).toThrow('none of the fields (id, n)');
  expect(roundTrip(createStruct('n'), [{}])).toEqual([{ id: null, n: null }]);
});

test("a class's getters count as keys", () => {
  class Base {
    get n() {
      return 2;
    }
  }
  const value = new (class extends Base {})();
  expect(roundTrip(createStruct('n'), [value])).toEqual([{ id: null, n: 2 }]);
  expect(() => roundTrip(createStruct('N'), [value])).toThrow('the key n, but the field is N');
});

const fields = { N: optional };
const struct = t.struct(fields);
const methods = {
  init: () => ({ N: 0 }),
  add: (state) => state,
  merge: (state) => state,
  finish: (state) => state,
};
const aggregate = { args: [], state: struct, returns: struct };

test.each([
  ['scalar', { args: [], returns: struct, run: () => ({ n: 1 }) }],
  ['scalar', { args: [], returns: t.map(t.string, struct), run: async () => ({ a: { n: 1 } }) }],
  ['vector', { args: [], returns: struct, run: () => [{ n: 1 }] }],
  ['table', { args: [], returns: fields, run: () => [{ n: 1 }] }],
  ['partition', { input: {}, returns: fields, run: () => [{ n: 1 }] }, [{}]],
  ['partition', { input: {}, returns: fields, batches: true, run: () => [{ n: [1] }] }, [{}]],
  ['aggregate', { ...aggregate, run: { ...methods, add: () => ({ n: 1 }) } }, [[]]],
  ['aggregate', { ...aggregate, run: { ...methods, finish: () => ({ n: 1 }) } }, [[]]],
])('a key in the wrong letter case fails a %s function (%#)', async (kind, options, rows) => {
  await expect(harness(udf[kind](options)).call(...(rows ? [rows] : []))).rejects.toThrow(
    /the key n, but the field is N|without the column N/,
  );
});
