// tsudf's side of the groups suite.
import { t, udf } from 'tsudf';

export const add_total = udf.partition({
  partitionBy: { key: t.long },
  orderBy: ['id'],
  input: { amount: t.long },
  returns: { total: t.long },
  passThrough: true,
  async *run(rows) {
    let total = 0n;
    for await (const { amount } of rows) yield { total: (total += amount) };
  },
});

export const reconcile = udf.cogroup({
  partitionBy: { key: t.long },
  left: { amount: t.long },
  right: { amount: t.long },
  returns: { balance: t.long },
  async *run(left, right) {
    let balance = 0n;
    for await (const { amount } of left) balance += amount;
    for await (const { amount } of right) balance -= amount;
    yield { balance };
  },
});

export const add_total_in_batches = udf.partition({
  partitionBy: { key: t.long },
  orderBy: ['id'],
  input: { amount: t.long },
  returns: { total: t.long },
  passThrough: true,
  batches: true,
  async *run(batches) {
    let total = 0n;
    for await (const { amount } of batches) {
      for (let row = 0; row < amount.length; row++) amount[row] = total += amount[row];
      yield { total: amount };
    }
  },
});

export const reconcile_in_batches = udf.cogroup({
  partitionBy: { key: t.long },
  left: { amount: t.long },
  right: { amount: t.long },
  returns: { balance: t.long },
  batches: true,
  async *run(left, right) {
    let balance = 0n;
    for await (const { amount } of left) for (const value of amount) balance += value;
    for await (const { amount } of right) for (const value of amount) balance -= value;
    yield { balance: [balance] };
  },
});

export const count_rows = udf.stateful({
  partitionBy: { key: t.long },
  input: {},
  returns: { count: t.long },
  state: t.long,
  run: {
    async *onRows(rows, { state }) {
      let count = state.get() ?? 0n;
      for await (const _ of rows) count++;
      state.set(count);
      yield { count };
    },
  },
});
