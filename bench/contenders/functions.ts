// The TypeScript implementation of each workload. functions.py and ScalaContenders.scala match it.
import { Decimal, t, udf } from 'tsudf';

const TAX = new Decimal('1.19');
const DELAY = Temporal.Duration.from({ minutes: 90 });
const textToText = { args: [t.string], returns: t.string } as const;

export const plus_one = udf.scalar({ args: [t.long], returns: t.long, run: (n) => n + 1n });

export const upper = udf.scalar({ ...textToText, run: (text) => text.toUpperCase() });

export const mailbox = udf.scalar({ ...textToText, run: (text) => /(\w+)@/.exec(text)![1] });

export const country = udf.scalar({ ...textToText, run: (json) => JSON.parse(json).user.country });

export const with_tax = udf.scalar({
  args: [t.decimal(18, 2)],
  returns: t.decimal(18, 2),
  run: (price) => price.times(TAX),
});

export const later = udf.scalar({
  args: [t.timestamp],
  returns: t.timestamp,
  run: (at) => at.add(DELAY),
});

export const later_micros = udf.vector({
  args: [t.timestamp.asEpochMicros()],
  returns: t.timestamp.asEpochMicros(),
  run: (instants) => instants.map((micros) => micros + 5_400_000_000n),
});

export const area = udf.scalar({
  args: [t.struct({ label: t.string, width: t.double, height: t.double })],
  returns: t.struct({ label: t.string, area: t.double }),
  run: ({ label, width, height }) => ({ label, area: width * height }),
});

export const norm = udf.scalar({
  args: [t.array(t.float).asTypedArray()],
  returns: t.double,
  run(embedding) {
    let sum = 0;
    for (let i = 0; i < embedding.length; i++) sum += embedding[i] * embedding[i];
    return Math.sqrt(sum);
  },
});

export const positive = udf.scalar({
  args: [t.map(t.string, t.int)],
  returns: t.map(t.string, t.int),
  run: (counts) => new Map([...counts].filter(([, count]) => count > 0)),
});

export const variant_country = udf.scalar({
  args: [t.variant],
  returns: t.string,
  run: (event) => (event as { user: { country: string } }).user.country,
});

export const tidy = udf.scalar({ ...textToText, run: (text) => text.trim().toLowerCase() });

export const cached_tidy = udf.scalar({
  ...textToText,
  memoize: true,
  run: (text) => text.trim().toLowerCase(),
});

export const word_count = udf.scalar({
  args: [t.string],
  returns: t.int,
  run: (text) => text.split(' ').length,
});

export const distance = udf.vector({
  args: [t.double, t.double],
  returns: t.double,
  run: (xs, ys) => xs.map((x, i) => Math.sqrt(x * x + ys[i] * ys[i])),
});

export const distance_in_loop = udf.vector({
  args: [t.double, t.double],
  returns: t.double,
  run(xs, ys) {
    const distances = new Float64Array(xs.length);
    for (let i = 0; i < xs.length; i++) distances[i] = Math.sqrt(xs[i] * xs[i] + ys[i] * ys[i]);
    return distances;
  },
});

export const words = udf.table({
  args: [t.string],
  returns: { word: t.string },
  *run(text) {
    for (const word of text.split(' ')) yield { word };
  },
});

export const running_total = udf.partition({
  input: { amount: t.long },
  returns: { total: t.long },
  async *run(rows) {
    let total = 0n;
    for await (const { amount } of rows) yield { total: (total += amount) };
  },
});

export const running_total_in_batches = udf.partition({
  input: { amount: t.long },
  returns: { total: t.long },
  batches: true,
  async *run(batches) {
    let total = 0n;
    for await (const { amount } of batches) {
      for (let row = 0; row < amount.length; row++) amount[row] = total += amount[row];
      yield { total: amount };
    }
  },
});

export const mean = udf.aggregate({
  args: [t.double],
  returns: t.double,
  state: t.struct({ sum: t.double, n: t.int }),
  run: {
    init: () => ({ sum: 0, n: 0 }),
    add: ({ sum, n }, x) => ({ sum: sum + x, n: n + 1 }),
    merge: (a, b) => ({ sum: a.sum + b.sum, n: a.n + b.n }),
    finish: ({ sum, n }) => sum / n,
  },
});

export const fetch_text = udf.scalar({
  args: [t.string, t.long],
  returns: t.string,
  concurrency: 100,
  run: async (url, id) => (await fetch(`${url}/${id}`)).text(),
});
