// Modules are bundled without a type check, so `udf.*` must reject invalid options at run time.
import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';

const run = () => {};
const validOptions = {
  scalar: { args: [], returns: t.int, run },
  vector: { args: [t.int.asArrow()], returns: t.int, run },
  table: { args: [], returns: { n: t.int }, run },
  partition: { input: { n: t.int }, returns: { n: t.int }, run },
  cogroup: { partitionBy: { k: t.int }, left: {}, right: {}, returns: { n: t.int }, run },
  stateful: {
    partitionBy: { k: t.int },
    input: {},
    returns: { n: t.int },
    state: t.int,
    run: { onRows: run },
  },
  aggregate: {
    args: [],
    returns: t.int,
    state: t.int,
    run: { init: run, add: run, merge: run, finish: run },
  },
  source: { returns: { n: t.int }, run: { read: run } },
  sink: { input: { n: t.int }, run: { write: run } },
};

test.each(Object.keys(udf))('udf.%s fills in the common defaults', (kind) => {
  expect(udf[kind](validOptions[kind])).toMatchObject({ kind, deterministic: true, constants: [] });
});

test.each([
  ['scalar', { concurrency: 0 }, 'concurrency must be an integer from 1 to 2147483647.'],
  ['scalar', { maxErrorsPerTask: 1 }, "maxErrorsPerTask needs onError to be 'null' or 'capture'."],
  ['scalar', { args: [t.int.default(1), t.int] }, 'args[1] needs a default'],
  ['scalar', { args: [t.int.asArrow()] }, 'asArrow() is for the columns of a vector function'],
  ['scalar', { setup: run }, 'Set exactly one of run and setup.'],
  ['vector', { onError: 'skip' }, "onError must be 'fail', 'null' or 'capture'."],
  ['vector', { args: [t.int.named('a'), t.int.named('A')] }, 'The name a is used twice.'],
  ['table', { returns: {} }, 'returns needs at least one column.'],
  ['table', { returns: { n: t.int, N: t.int } }, 'The name n is used twice.'],
  ['partition', { input: { n: t.int.asArrow() } }, 'asArrow() is for the columns'],
  ['partition', { constants: { n: t.int } }, 'constants are passed to setup'],
  ['aggregate', { run }, 'run must be an object with the functions init, add, merge and finish.'],
])('udf.%s rejects an invalid option (%#)', (kind, overrides, problem) => {
  expect(() => udf[kind]({ ...validOptions[kind], ...overrides })).toThrow(
    `udf.${kind}: ${problem}`,
  );
});

test('one error lists all problems', () => {
  expect(() => udf.scalar({ args: t.int, returns: t.int, retries: -1, run })).toThrow(
    /^udf.scalar:\n- args must be an array.*\n- retries must be an integer.*$/,
  );
});
