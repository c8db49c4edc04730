import { t, udf } from 'tsudf';

const text = { args: [t.string], returns: t.string } as const;

export const to_upper = udf.scalar({ ...text, run: (value) => value.toUpperCase() });
export const plus_one = udf.scalar({ args: [t.long], returns: t.long, run: (id) => id + 1n });

/**
 * Sleeps in proportion to the batch size, so that tasks are still running when a process is killed.
 */
export const to_upper_slowly = udf.vector({
  ...text,
  async run(values) {
    await new Promise((resolve) => setTimeout(resolve, values.length / 20));
    return values.map((value) => value.toUpperCase());
  },
});
