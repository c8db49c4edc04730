import { writeFileSync } from 'node:fs';
import { t, task, udf } from 'tsudf';

export const count_to = udf.table({
  args: [t.long.asNumber().named('n')],
  returns: { i: t.int },
  *run(n) {
    for (let i = 0; i < n; i++) yield { i };
  },
});

export const count_forever = udf.table({
  args: [t.string],
  returns: { i: t.long },
  async *run(markerPath) {
    try {
      for (let i = 0n; ; i++) yield { i };
    } finally {
      writeFileSync(markerPath, 'finally');
    }
  },
});

export const entries = udf.table({
  args: [t.map(t.string, t.variant)],
  returns: { key: t.string, value: t.variant },
  constants: { prefix: t.string.default('') },
  setup:
    ({ constants }) =>
    (map) =>
      [...map].map(([key, value]) => ({ key: constants.prefix + key, value })),
});

export const running_total = udf.partition({
  input: { id: t.long, amount: t.long },
  returns: { id: t.long, total: t.long },
  async *run(rows) {
    let total = 0n;
    for await (const { id, amount } of rows) yield { id, total: (total += amount) };
  },
});

export const top = udf.partition({
  input: { id: t.long },
  returns: { id: t.long },
  constants: { n: t.int.default(1) },
  setup: ({ constants }) =>
    async function* (rows) {
      let remainingCount = constants.n;
      for await (const row of rows) {
        yield row;
        if (--remainingCount === 0) return;
      }
    },
});

export const count_group_rows = udf.partition({
  batches: true,
  input: { id: t.long },
  returns: { size: t.int },
  async *run(batches) {
    let size = 0;
    for await (const { id } of batches) size += id.length;
    yield { size: Int32Array.of(size) };
  },
});

/** Like sum(), but returns 0 if there are no rows. */
export const total = udf.aggregate({
  args: [t.long],
  returns: t.long,
  state: t.long,
  constants: { times: t.long.default(1n) },
  setup: ({ constants }) => ({
    init: () => 0n,
    add: (sum, x) => sum + x * constants.times,
    merge: (a, b) => a + b,
    finish: (sum) => sum,
  }),
});

export const join_texts = udf.aggregate({
  args: [t.string.nullable()],
  returns: t.string,
  state: t.array(t.string),
  run: {
    init: () => [],
    add: (texts, text) => (texts.push(`${text}`), texts),
    merge: (a, b) => a.concat(b),
    finish: (texts) => texts.join(),
  },
});

export const download = udf.scalar({
  args: [t.string],
  returns: t.string,
  concurrency: 40,
  retries: 2,
  async run(url) {
    const response = await fetch(url, { signal: task().signal });
    if (!response.ok) throw response;
    return response.json() as Promise<string>;
  },
});

const parse = {
  args: [t.string],
  returns: t.int,
  run: (text: string) => JSON.parse(text),
} as const;
export const parse_or_null = udf.scalar({ ...parse, onError: 'null', maxErrorsPerTask: 50 });
export const parse_or_capture = udf.scalar({ ...parse, onError: 'capture' });
