import { t, udf } from 'tsudf';

export const plus_one = udf.scalar({ args: [t.long], returns: t.long, run: (n) => n + 1n });

export const to_upper = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: (text) => text.toUpperCase(),
});

export const json_name = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: (text) => JSON.parse(text).name,
});

export const to_upper_async = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: async (text) => text.toUpperCase(),
});

export const split_fields = udf.table({
  args: [t.string],
  returns: { field: t.string },
  *run(text) {
    for (const field of text.split(',')) yield { field };
  },
});

export const running_total = udf.partition({
  input: { id: t.long },
  returns: { total: t.long },
  async *run(rows) {
    let total = 0n;
    for await (const { id } of rows) yield { total: (total += id) };
  },
});

export const total = udf.aggregate({
  args: [t.long],
  returns: t.long,
  state: t.long,
  run: { init: () => 0n, add: (a, b) => a + b, merge: (a, b) => a + b, finish: (sum) => sum },
});
