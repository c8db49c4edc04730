// Functions for MemoizeSuite and ColumnarInputSuite.
import { t, udf } from 'tsudf';

const textToText = { args: [t.string], returns: t.string } as const;
const memoized = { args: [t.long], returns: t.long, memoize: true } as const;

export const upper_text = udf.scalar({ ...textToText, run: (text) => text.toUpperCase() });
export const upper_cached = udf.scalar({
  ...textToText,
  memoize: true,
  run: (text) => text.toUpperCase(),
});

export const upper_arrow = udf.vector({
  args: [t.string.nullable().asArrow()],
  returns: t.string.nullable(),
  run: (texts) => Array.from(texts, (text) => text?.toUpperCase()),
});

export const count_bytes = udf.aggregate({
  args: [t.string],
  state: t.long,
  returns: t.long,
  run: {
    init: () => 0n,
    add: (sum, text) => sum + BigInt(Buffer.byteLength(text)),
    merge: (a, b) => a + b,
    finish: (sum) => sum,
  },
});

export const twice_slow = udf.scalar({
  ...memoized,
  concurrency: 16,
  run: (x) => new Promise((resolve) => setTimeout(resolve, 2, 2n * x)),
});

export const twice_cached = udf.scalar({ ...memoized, run: (x) => 2n * x });
export const twice_vector = udf.vector({ ...memoized, run: (xs) => xs.map((x) => 2n * x) });
export const twice_async = udf.scalar({ ...memoized, run: async (x) => 2n * x });
export const twice_vector_async = udf.vector({
  ...memoized,
  run: async (xs) => xs.map((x) => 2n * x),
});
export const invert_cached = udf.scalar({ ...memoized, run: (x) => 100n / x });
export const invert_or_null = udf.scalar({ ...memoized, onError: 'null', run: (x) => 100n / x });
export const invert_async = udf.scalar({
  ...memoized,
  onError: 'null',
  run: async (x) => 100n / x,
});

export const describe_pair = udf.scalar({
  args: [t.double.nullable(), t.array(t.struct({ name: t.string })).nullable()],
  returns: t.struct({ sign: t.string, names: t.array(t.string) }),
  memoize: true,
  run: (x, items) => ({
    sign: `${x === null ? x : 1 / x}`,
    names: items?.map(({ name }) => name) ?? [],
  }),
});

let callCount = 0;

export const fail_once = udf.scalar({
  ...memoized,
  onError: 'null',
  run: async (x) => x / BigInt(callCount++),
});
