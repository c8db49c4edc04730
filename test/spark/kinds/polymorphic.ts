// The functions of polymorphic.test.ts.
import { t, task, udf } from 'tsudf';

const sameType = ({ argTypes }) => argTypes[0];

export const copy_any = udf.scalar({ args: [t.any], returns: sameType, run: (value) => value });

export const reverse_any = udf.vector({
  args: [t.array(t.any.nullable())],
  returns: sameType,
  run: (lists) => lists.map((list) => list.toReversed()),
});

export const name_type = udf.scalar({
  args: [t.any.nullable()],
  returns: t.string,
  run: (value) => (value === null ? 'null' : typeof value),
});

export const with_default = udf.scalar({
  args: [t.any.nullable()],
  constants: { fallback: t.any },
  returns: sameType,
  setup:
    ({ constants }) =>
    (value) =>
      value ?? constants.fallback,
});

export const split_into = udf.table({
  args: [t.string],
  constants: { names: t.array(t.string) },
  async returns({ constants: { names = ['unknown'] } }) {
    console.log(`Computing ${names} with ${task().secret('token').length}`);
    if (names.length === 0) throw new RangeError('names is empty');
    return Object.fromEntries(names.map((name) => [name, t.string.nullable()]));
  },
  setup:
    ({ constants: { names } }) =>
    (text) => [Object.fromEntries(text.split(',').map((part, i) => [names[i], part]))],
});

export const greatest_any = udf.aggregate({
  args: [t.any],
  returns: ({ argTypes }) => argTypes[0].nullable(),
  state: ({ argTypes }) => argTypes[0].nullable(),
  run: {
    init: () => null,
    add: (state, value) => (state === null || value > state ? value : state),
    merge: (a, b) => (a === null || b > a ? b : a),
    finish: (state) => state,
  },
});

export const first_row = udf.partition({
  partitionBy: { k: t.any },
  input: t.any,
  returns: ({ argTypes }) => argTypes,
  async *run(rows) {
    for await (const row of rows) return yield row;
  },
});

export const pair_first_rows = udf.cogroup({
  partitionBy: { k: t.any },
  left: t.any,
  right: { v: t.any },
  returns: ({ argTypes: { left, right } }) => ({ left: t.struct(left), right: right.v }),
  async *run(left, right) {
    yield { left: (await Array.fromAsync(left))[0], right: (await Array.fromAsync(right))[0].v };
  },
});
