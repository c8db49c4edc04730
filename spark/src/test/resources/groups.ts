// The functions of GroupsSuite and StatefulSuite.
import { existsSync, writeFileSync } from 'node:fs';
import { t, udf } from 'tsudf';

const running = { input: { x: t.long }, returns: { total: t.long } };

async function* addRunningTotal(rows) {
  let total = 0n;
  for await (const { x } of rows) yield { total: (total += x) };
}

async function sumValues(rows) {
  let total = 0n;
  for await (const { x } of rows) total += x;
  return total;
}

const byKey = { partitionBy: { k: t.long.nullable() }, orderBy: ['id DESC'] };

export const keyed_total = udf.partition({ ...byKey, ...running, run: addRunningTotal });

export const add_total = udf.partition({
  ...byKey,
  ...running,
  passThrough: true,
  run: addRunningTotal,
});

export const invert_rows = udf.partition({
  ...running,
  async *run(rows) {
    for await (const { x } of rows) yield { total: 100n / x };
  },
});

export const add_scaled = udf.partition({
  ...running,
  passThrough: true,
  constants: { factor: t.long, offset: t.long.default(0n) },
  setup: ({ constants: { factor, offset } }) =>
    async function* (rows) {
      for await (const { x } of rows) yield { total: x * factor + offset };
    },
});

/** It reads a whole group before it returns a row. */
export const add_size = udf.partition({
  partitionBy: { k: t.long },
  input: {},
  returns: { size: t.int },
  passThrough: true,
  async *run(rows) {
    let size = 0;
    for await (const _ of rows) size++;
    for (let row = 0; row < size; row++) yield { size };
  },
});

export const describe_name = udf.partition({
  partitionBy: { name: t.string.nullable() },
  ...running,
  returns: { seen: t.string.nullable(), total: t.long },
  run: async (rows, { key }) => [{ seen: key.name?.toLowerCase(), total: await sumValues(rows) }],
});

const totals = {
  left: { x: t.long },
  right: { x: t.long },
  returns: { left_total: t.long, right_total: t.long },
  async run(left, right) {
    const right_total = await sumValues(right);
    return [{ left_total: await sumValues(left), right_total }];
  },
};

export const totals_by_key = udf.cogroup({ partitionBy: { k: t.long.nullable() }, ...totals });
export const totals_by_name = udf.cogroup({
  partitionBy: { name: t.string.nullable() },
  ...totals,
});
export const totals_by_double = udf.cogroup({ partitionBy: { d: t.double }, ...totals });

export const list_sides = udf.cogroup({
  partitionBy: { k: t.long },
  orderBy: { left: ['id DESC'] },
  left: { id: t.long },
  right: { id: t.long },
  returns: { ids: t.array(t.long) },
  async *run(left, right) {
    const rows = [...(await Array.fromAsync(left)), ...(await Array.fromAsync(right))];
    yield { ids: rows.map(({ id }) => id) };
  },
});

/** The first row whose `x` is negative kills the worker's process, unless the file `marker` exists. */
export const count_rows = udf.stateful({
  partitionBy: { k: t.long.nullable() },
  input: { x: t.long },
  returns: { count: t.int },
  state: t.int,
  constants: { marker: t.string.default('') },
  setup: ({ constants: { marker } }) => ({
    async *onRows(rows, { state }) {
      let count = state.get() ?? 0;
      for await (const { x } of rows) {
        count++;
        if (x >= 0n || existsSync(marker)) continue;
        writeFileSync(marker, '');
        process.kill(process.pid, 'SIGKILL');
      }
      state.set(count);
      yield { count };
    },
  }),
});

export const count_by_odd_names = udf.stateful({
  partitionBy: { 'the key': t.int, '2nd': t.struct({ 'a-b': t.array(t.struct({ é: t.string })) }) },
  input: {},
  returns: { seen: t.string },
  state: t.int,
  run: {
    onRows(_, { key, state }) {
      state.set((state.get() ?? 0) + 1);
      return [{ seen: `${key['2nd']['a-b'][0].é}:${state.get()}` }];
    },
  },
});

/** Returns the key's number of rows `x` milliseconds after each row. */
export const remind = udf.stateful({
  partitionBy: { k: t.long },
  input: { x: t.long.asNumber() },
  returns: { count: t.int.nullable() },
  state: t.int,
  timeMode: 'processing',
  run: {
    async onRows(rows, { state, timers, processingTime }) {
      for await (const { x } of rows) {
        state.set((state.get() ?? 0) + 1);
        timers.add(processingTime.add({ milliseconds: x }));
      }
    },
    onTimer: (_, { state }) => [{ count: state.get() }],
  },
});

export const count_briefly = udf.stateful({
  partitionBy: { k: t.long },
  input: {},
  returns: { count: t.int },
  state: t.int,
  stateTtlMs: 1,
  run: {
    onRows(_, { state }) {
      state.set((state.get() ?? 0) + 1);
      return [{ count: state.get() }];
    },
  },
});

export const return_past = udf.stateful({
  partitionBy: { k: t.long },
  input: {},
  returns: { at: t.timestamp },
  state: t.int,
  timeMode: 'event',
  eventTimeColumn: 'at',
  run: { onRows: () => [{ at: new Date(-1000) }] },
});
