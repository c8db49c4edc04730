import { t, task, udf } from 'tsudf';

export const tenfold = udf.scalar({
  args: [t.int],
  returns: t.int,
  run(x) {
    if (x === 0) throw new RangeError('called on zero');
    return x * 10;
  },
});

const mlVector = t.struct({ values: t.array(t.double) });
export const sum_all = udf.scalar({
  args: [t.array(mlVector)],
  returns: t.double,
  run: (vectors) => vectors.flatMap(({ values }) => values).reduce((a, b) => a + b, 0),
});

export const stored_as = udf.scalar({
  args: [
    t.struct({
      type: t.byte,
      size: t.int.nullable(),
      indices: t.array(t.int).nullable(),
      values: t.array(t.double).nullable(),
    }),
  ],
  returns: t.string,
  run: (vector) => JSON.stringify(vector),
});

export const total = udf.aggregate({
  args: [t.long],
  returns: t.long,
  state: t.long,
  run: { init: () => 0n, add: (a, b) => a + b, merge: (a, b) => a + b, finish: (sum) => sum },
});

export const total_as_text = udf.aggregate({
  args: [t.long],
  returns: t.long,
  state: t.string,
  run: { init: () => '', add: (text) => text, merge: (text) => text, finish: () => 0n },
});

export const group_size = udf.partition({
  input: { id: t.long },
  returns: { size: t.int },
  run: async (rows) => [{ size: (await Array.fromAsync(rows)).length }],
});

export const copy_times = udf.partition({
  input: { ts: t.timestamp },
  returns: { ts: t.timestamp },
  async *run(rows) {
    yield* rows;
  },
});

export const get_secret_length = udf.scalar({
  args: [t.string],
  returns: t.int,
  run(name) {
    console.log(task().secret(name));
    return task().secret(name).length;
  },
});

export const throw_secret = udf.scalar({
  args: [t.string],
  returns: t.int,
  run(name) {
    throw new Error(`The key ${task().secret(name)} is invalid.`);
  },
});
