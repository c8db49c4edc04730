import { t, udf } from 'tsudf';
import { z } from 'zod';

export const shout = udf.scalar({
  args: [t.string, t.string.named('mark').default('!')],
  returns: t.string,
  run(text, mark) {
    if (text === '') throw new RangeError('nothing to shout');
    return text.toUpperCase() + mark;
  },
});

export const is_email = udf.scalar({
  args: [t.string],
  returns: t.boolean,
  run: (text) => z.email().safeParse(text).success,
});

export const doubled = udf.vector({
  args: [t.long],
  returns: t.long,
  run: (values) => values.map((value) => 2n * value),
});

export const letters = udf.table({
  args: [t.string],
  returns: { letter: t.string },
  *run(text) {
    for (const letter of text) yield { letter };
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

/** The delay makes Spark schedule tasks on every executor. */
export const supervisor_pid = udf.scalar({
  args: [t.long],
  returns: t.int,
  async run(id) {
    console.log(`row ${id}`);
    await new Promise((resolve) => setTimeout(resolve, 100));
    return process.ppid;
  },
});
