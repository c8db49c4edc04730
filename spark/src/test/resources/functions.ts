// JvmFunctions.scala defines most of these again as Scala UDFs, which give the expected results.
import { randomUUID } from 'node:crypto';
import { globSync, readlinkSync } from 'node:fs';
import { threadId } from 'node:worker_threads';
import { t, task, udf } from 'tsudf';

const unary = { args: [t.long], returns: t.long } as const;

export const f = udf.scalar({ ...unary, run: (x) => (x * 3n + 1n) % 11n });
export const f_async = udf.scalar({ ...unary, run: async (x) => (x + 2n) % 13n });
export const f_vector = udf.vector({ ...unary, run: (xs) => xs.map((x) => (x * x) % 7n) });
export const f_memoized = udf.scalar({ ...unary, memoize: true, run: (x) => (x + 5n) % 9n });
export const identity = udf.scalar({ ...unary, run: (x) => x });
export const add = udf.scalar({ args: [t.long, t.long], returns: t.long, run: (a, b) => a + b });
export const is_nonzero = udf.scalar({ ...unary, returns: t.boolean, run: (x) => x !== 0n });

export const first_odd = udf.scalar({
  args: [t.long.nullable(), t.long.nullable()],
  returns: t.long.nullable(),
  run: (a, b) => (a !== null && a % 2n !== 0n ? a : b),
});

/** Throws on 0. */
export const invert = udf.scalar({ ...unary, run: (x) => 100n / x });

export const is_numeric = udf.scalar({
  args: [t.string],
  returns: t.boolean,
  run: (text) => /^\d+$/.test(text),
});

export const total = udf.aggregate({
  ...unary,
  state: t.long,
  run: { init: () => 0n, add: (sum, x) => sum + x, merge: (a, b) => a + b, finish: (sum) => sum },
});

/** `finish` empties the state that it gets. */
export const join_values = udf.aggregate({
  args: [t.long],
  state: t.array(t.long),
  returns: t.string,
  run: {
    init: () => [],
    add: (values, x) => (values.push(x), values),
    merge: (a, b) => [...a, ...b],
    finish: (values) => values.splice(0).join(),
  },
});

export const count_above = udf.aggregate({
  ...unary,
  constants: { threshold: t.long },
  state: t.long,
  setup: ({ constants: { threshold } }) => ({
    init: () => 0n,
    add: (count, x) => (x > threshold ? count + 1n : count),
    merge: (a, b) => a + b,
    finish: (count) => count,
  }),
});

/** Takes 5 ms for an argument of at least 1,000,000. */
export const slow_when_large = udf.scalar({
  ...unary,
  run(x) {
    if (x >= 1_000_000n) for (const end = performance.now() + 5; performance.now() < end;);
    return x;
  },
});

let activeCallCount = 0;

/** Returns the number of its calls that were in flight when this one started. */
export const count_in_flight = udf.scalar({
  ...unary,
  concurrency: 50,
  async run() {
    const count = ++activeCallCount;
    await new Promise((resolve) => setTimeout(resolve, 5));
    activeCallCount--;
    return BigInt(count);
  },
});

export const get_thread = udf.scalar({
  args: [t.long],
  returns: t.string,
  run: () => `${process.pid}/${threadId}`,
});

export const get_partition = udf.scalar({ ...unary, run: () => task().partition });

/** Each stream has its own shared-memory files. */
export const list_stream_files = udf.scalar({
  args: [t.long],
  returns: t.string,
  async run() {
    const links = globSync('/proc/self/fd/*').map((path) => Promise.try(readlinkSync, path));
    const targets = await Promise.all(links.map((link) => link.catch(() => '')));
    return targets.filter((target) => target.includes('/dev/shm/')).join();
  },
});

export const new_uuid = udf.scalar({
  args: [t.long],
  returns: t.string,
  deterministic: false,
  run: () => randomUUID(),
});

export const get_time_zone = udf.scalar({
  args: [t.long],
  returns: t.string,
  run: () => task().timeZone,
});

export const get_secret_length = udf.scalar({
  ...unary,
  run: () => BigInt(task().secret('key').length),
});
