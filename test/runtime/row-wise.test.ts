import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { SharedStateIndex } from '../../src/common/index.ts';
import { SEEDED } from '../support/samples.ts';
import {
  createRange,
  fromCall,
  fromColumn,
  fromLiteral,
  openStage,
  runStage,
  toRows,
} from './support.ts';

const double = udf.scalar({ args: [t.int], returns: t.int, run: (x) => 2 * x });
const join = udf.scalar({ args: [t.int, t.string], returns: t.string, run: (x, s) => x + s });

test('calls take columns, literals and earlier results', async () => {
  const calls = [
    { fn: double, inputs: [fromColumn(0)], intermediate: true },
    { fn: join, inputs: [fromCall(0), fromLiteral(0)] },
    { fn: double, inputs: [fromCall(0)] },
  ];
  const { rows, getStatistic } = await runStage(
    { calls, input: [t.int], output: [t.string, t.int], literals: [[t.string, '!']] },
    [toRows([1, null, 3])],
  );
  expect(rows).toEqual([
    ['2!', 4],
    [null, null],
    ['6!', 12],
  ]);
  expect([getStatistic('f1', 'rowsIn'), getStatistic('f1', 'rowsOut')]).toEqual([2, 2]);
});

test('every batch gets a response, including an empty one and one with no columns', async () => {
  const fn = udf.scalar({ args: [], returns: t.int, run: () => 7 });
  const { responses } = await runStage({ calls: [{ fn }], input: [], output: [t.int] }, [
    [[], []],
    [],
  ]);
  expect(responses.map(({ rows, metadata }) => [rows, metadata.lastForInput])).toEqual([
    [[[7], [7]], true],
    [[], true],
  ]);
});

describe('a list of calls matches row-by-row evaluation', () => {
  const FAILING_VALUE = 13;
  const increment = (x) => {
    if (x === FAILING_VALUE) throw new Error('poisoned');
    return x + 1;
  };
  const signature = { args: [t.int], returns: t.int };
  const incrementAsync = async (x) => {
    for (let tick = 0; tick < x % 7; tick++) await Promise.resolve();
    return increment(x);
  };
  const variants = {
    sync: udf.scalar({ ...signature, run: increment }),
    async: udf.scalar({ ...signature, concurrency: 3, run: incrementAsync }),
    sometimesAsync: udf.scalar({
      ...signature,
      run: (x) => (x % 5 ? increment(x) : incrementAsync(x)),
    }),
    withTimeout: udf.scalar({ ...signature, timeoutMs: 60_000, run: increment }),
    rowVector: udf.vector({
      ...signature,
      maxRowsPerCall: 1,
      run: async (xs) => xs.map(increment),
    }),
  };
  const row = fc.tuple(fc.option(fc.nat(60)), fc.option(fc.boolean()));
  const call = fc.record({
    variant: fc.constantFrom(...Object.keys(variants)),
    chained: fc.boolean(),
    guarded: fc.boolean(),
  });

  function evaluateByRow(calls, rows) {
    const results = [];
    try {
      for (const [x, guard] of rows) {
        const rowResults = [];
        for (const { chained, guarded } of calls) {
          const input = chained && rowResults.length > 0 ? rowResults.at(-1) : x;
          rowResults.push(input === null || (guarded && !guard) ? null : increment(input));
        }
        results.push(rowResults);
      }
      return { rows: results };
    } catch {
      return { rows: results, message: expect.stringMatching(/^Function f\d failed.*poisoned/) };
    }
  }

  test('for any batches, guards, NULLs and failing row', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(call, { minLength: 1, maxLength: 3 }),
        fc.array(fc.array(row)),
        async (calls, batches) => {
          const list = calls.map(({ variant, chained, guarded }, i) => ({
            fn: variants[variant],
            inputs: [chained && i > 0 ? fromCall(i - 1) : fromColumn(0)],
            guardColumn: guarded ? 1 : undefined,
          }));
          const options = {
            calls: list,
            input: [t.int, t.boolean],
            output: calls.map(() => t.int),
          };
          const { rows, error, responses } = await runStage(options, batches);
          expect({ rows, message: error?.message }).toEqual(evaluateByRow(calls, batches.flat()));
          const lastResponses = responses.filter(({ metadata }) => metadata?.lastForInput);
          if (!error) expect(lastResponses).toHaveLength(batches.length);
        },
      ),
      { ...SEEDED, numRuns: 300 },
    ));
});

test.each([
  ['a throw', (x) => (x === 2500 ? x.no.such : `${x}`), 'TypeError'],
  ['a rejected result', (x) => (x === 2500 ? x : `${x}`), 'Cannot store 2500 as STRING'],
])('the rows before %s deep in a batch are sent', async (_, body, message) => {
  const fn = udf.scalar({ args: [t.int], returns: t.string, run: body });
  const options = { calls: [{ fn, inputs: [fromColumn(0)] }], input: [t.int], output: [t.string] };
  const { rows, error } = await runStage(options, [toRows(createRange(4000))]);
  expect(rows).toEqual(toRows(createRange(2500).map(String)));
  expect(error).toMatchObject({ kind: 'user', message: expect.stringContaining(message) });
});

test.each([
  ['scalar', udf.scalar({ args: [t.int], returns: t.string, run: (x) => `${x}`.padEnd(2 ** 20) })],
  [
    'async',
    udf.scalar({ args: [t.int], returns: t.string, run: async (x) => `${x}`.padEnd(2 ** 20) }),
  ],
  [
    'vector',
    udf.vector({
      args: [t.int],
      returns: t.string,
      run: (xs) => Array.from(xs, (x) => `${x}`.padEnd(2 ** 20)),
    }),
  ],
])('large results (%s) are split into several responses', async (_, fn) => {
  const options = { calls: [{ fn, inputs: [fromColumn(0)] }], input: [t.int], output: [t.string] };
  const { rows, responses } = await runStage(options, [toRows(createRange(50))]);
  expect(rows.map(([text]) => Number(text))).toEqual(createRange(50));
  expect(Math.max(...responses.map(({ byteCount }) => byteCount))).toBeLessThan(30 * 2 ** 20);
  expect(responses.findIndex(({ metadata }) => metadata?.lastForInput)).toBe(responses.length - 1);
});

test('a function that mutates its argument affects no other row and no other call', async () => {
  const fn = udf.scalar({ args: [t.binary], returns: t.int, run: (bytes) => ++bytes[0] });
  const vector = udf.vector({ args: [t.int], returns: t.int, run: (xs) => xs.fill(xs[0] + 1) });
  const calls = [
    { fn, inputs: [fromColumn(0)] },
    { fn, inputs: [fromColumn(0)] },
    { fn, inputs: [fromLiteral(0)] },
    { fn: vector, inputs: [fromCall(0)] },
  ];
  const bytes = Uint8Array.of(1);
  const options = {
    calls,
    input: [t.binary],
    output: calls.map(() => t.int),
    literals: [[t.binary, bytes]],
  };
  const { rows } = await runStage(options, [toRows([bytes, bytes])]);
  expect(rows).toEqual([
    [2, 2, 2, 3],
    [2, 2, 2, 3],
  ]);
});

test('the shared flag stops a busy function at its next row', async () => {
  let callCount = 0;
  const fn = udf.scalar({
    args: [t.int],
    returns: t.int,
    run: (x) => (++callCount === 10 ? (execution.state[SharedStateIndex.cancelled] = 1) : x),
  });
  const execution = await openStage({
    calls: [{ fn, inputs: [fromColumn(0)] }],
    input: [t.int],
    output: [t.int],
  });
  const { error } = await execution.runToEnd([toRows(createRange(5000))]);
  expect([error.name, callCount]).toEqual(['AbortError', 10]);
});

test('a call is skipped where a null guard is NULL, even if its argument accepts NULL', async () => {
  const fn = udf.scalar({ args: [t.int.nullable()], returns: t.string, run: (x) => `${x}` });
  const guardedBy = (...nullGuards) => ({ fn, inputs: [fromColumn(0)], nullGuards });
  const calls = [
    { fn: double, inputs: [fromColumn(2)], intermediate: true },
    guardedBy(fromColumn(1)),
    guardedBy(fromCall(0), fromLiteral(0)),
    guardedBy(fromLiteral(1)),
  ];
  const { rows, getStatistic } = await runStage(
    {
      calls,
      input: [t.int, t.int, t.int],
      output: [t.string, t.string, t.string],
      literals: [
        [t.int, 0],
        [t.int, null],
      ],
    },
    [
      [
        [null, 0, 0],
        [1, null, 0],
        [2, 0, null],
      ],
    ],
  );
  expect(rows).toEqual([
    ['null', 'null', null],
    [null, '1', null],
    ['2', null, null],
  ]);
  expect(['f1', 'f2', 'f3'].map((name) => getStatistic(name, 'rowsIn'))).toEqual([2, 2, 0]);
});

test.each([
  ['synchronous', t.int, (x) => x],
  ['buffered', t.string, (x) => `${x}`],
  ['asynchronous', t.int, async (x) => x],
])(
  '%s results are sent at the end of each time slice of three ticks',
  async (_, returns, convert) => {
    // Each row takes one tick, which the server process would otherwise count.
    const run = (x) => (stage.state[SharedStateIndex.tick]++, convert(x));
    const fn = udf.scalar({ args: [t.int], returns, run });
    const stage = await openStage({
      calls: [{ fn, inputs: [fromColumn(0)] }],
      input: [t.int],
      output: [returns],
    });
    const { rows, responses } = await stage.runToEnd([toRows(createRange(8))]);
    expect(rows.flat().map(Number)).toEqual(createRange(8));
    // The asynchronous runner takes over after the first row has been called, so its slice has
    // four.
    const expectedSizes = convert(0) instanceof Promise ? [4, 3, 1] : [3, 3, 2];
    expect(responses.map(({ rows }) => rows.length)).toEqual(expectedSizes);
    expect(responses.map(({ metadata }) => metadata?.lastForInput)).toEqual([
      undefined,
      undefined,
      true,
    ]);
  },
);
