// f, g and h equal the built-ins negative, abs and greatest, so Spark computes the expected rows.
import { t, udf } from 'tsudf';

const unary = { args: [t.int], returns: t.int } as const;

export const f = udf.scalar({ ...unary, run: (x) => 0 - x });
export const g = udf.vector({ ...unary, run: (xs) => xs.map(Math.abs) });
export const h = udf.scalar({
  args: [t.int.nullable(), t.int.nullable()],
  returns: t.int.nullable(),
  run: (a, b) => (a === null || b === null ? (a ?? b) : Math.max(a, b)),
});

export const not_zero = udf.scalar({
  ...unary,
  run(x) {
    if (x === 0) throw new RangeError('called on zero');
    return x;
  },
});

export const get_random = udf.scalar({
  args: [t.int],
  returns: t.double,
  deterministic: false,
  run: () => Math.random(),
});

export const busy_wait = udf.scalar({
  ...unary,
  run(x) {
    for (const end = performance.now() + 2; performance.now() < end;);
    return x;
  },
});

export const get_batch_size = udf.vector({
  args: [t.string],
  returns: t.int,
  run: (texts) => texts.map(() => texts.length),
});

export const repeat_text = udf.scalar({
  args: [t.string, t.int],
  returns: t.string,
  run: (text, times) => text.repeat(times),
});

export const duplicate_row = udf.table({
  args: [t.int],
  returns: { copy: t.int },
  run: (x) => [{ copy: x }, { copy: x }],
});
