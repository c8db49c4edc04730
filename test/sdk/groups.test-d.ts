// The compiler checks this file. It never runs.
import { expectTypeOf } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';

const addRank = udf.partition({
  partitionBy: { user_id: t.long },
  input: { ts: t.timestamp },
  returns: { rank: t.int },
  passThrough: true,
  async *run(rows, { key }) {
    expectTypeOf(key).toEqualTypeOf<{ user_id: bigint }>();
    for await (const _ of rows) yield { rank: 1 };
  },
});
const [ranked] = await harness(addRank).call([{ user_id: 1n, ts: new Date(), note: 'a' }]);
expectTypeOf(ranked!.note).toEqualTypeOf<string>();
expectTypeOf(ranked!.rank).toEqualTypeOf<number>();

const reconcile = udf.cogroup({
  partitionBy: { id: t.int },
  left: { amount: t.long },
  right: { note: t.string },
  returns: { balance: t.long },
  async *run(left, right) {
    for await (const { note } of right) expectTypeOf(note).toEqualTypeOf<string>();
    for await (const { amount } of left) yield { balance: amount };
  },
});
expectTypeOf(await harness(reconcile).call([{ id: 1, amount: 1n }], [])).toEqualTypeOf<
  { id: number; balance: bigint }[]
>();

const counter = udf.stateful({
  partitionBy: { id: t.int },
  input: {},
  returns: { count: t.long },
  state: t.struct({ count: t.long }),
  timeMode: 'event',
  run: {
    onRows(_, { state }) {
      expectTypeOf(state.get()).toEqualTypeOf<{ count: bigint } | undefined>();
      // @ts-expect-error: the count must be a bigint.
      state.set({ count: 1 });
    },
    // @ts-expect-error: the count must be a bigint.
    *onTimer() {
      yield { count: 1 };
    },
  },
});
expectTypeOf(await harness(counter).getState({ id: 1 })).toEqualTypeOf<
  { count: bigint } | undefined
>();

udf.scalar({
  args: [t.any, t.int],
  constants: { label: t.string },
  returns: async ({ argTypes, constants }) => {
    expectTypeOf(constants.label).toEqualTypeOf<string | undefined>();
    return t.struct({ items: t.array(argTypes[0]), count: t.int });
  },
  // @ts-expect-error: the count must be a number.
  setup: () => (value) => ({ items: [value], count: 'a' }),
});

udf.vector({
  args: [t.any],
  returns: ({ argTypes }) => t.array(argTypes[0]),
  run: (values) => Array.from(values, (value) => [value]),
});

udf.table({
  args: [t.any],
  returns: ({ argTypes }) => argTypes[0],
  run: (value) => [value as Record<string, unknown>],
});

udf.aggregate({
  args: [t.any],
  returns: ({ argTypes }) => argTypes[0].nullable(),
  state: ({ argTypes }) => argTypes[0].nullable(),
  run: {
    init: () => null,
    add: (state, value) => state ?? value,
    merge: (a, b) => a ?? b,
    finish: (state) => state,
  },
});

udf.partition({
  input: t.any,
  returns: ({ argTypes }) => ({ ...argTypes, rank: t.int }),
  async *run(rows) {
    for await (const row of rows) {
      expectTypeOf(row.anything).toEqualTypeOf<unknown>();
      yield { ...row, rank: 1 };
    }
  },
});
