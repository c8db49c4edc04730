import type { Vector } from 'apache-arrow';
import { expectTypeOf, test } from 'vitest';
import { type Decimal, type Input, t, udf } from '../../src/sdk/index.ts';

test('arguments take their types from the signature', () => {
  udf.scalar({
    args: [t.string, t.long.nullable(), t.long.asNumber().named('n').default(1)],
    returns: t.string,
    run(...args) {
      expectTypeOf(args).toEqualTypeOf<[string, bigint | null, number]>();
      return args[0];
    },
  });
});

test('nested types and options', () => {
  const order = t.struct({
    at: t.timestamp.asDate(),
    prices: t.map(t.string, t.decimal(9, 2).nullable()),
    embedding: t.array(t.float).asTypedArray(),
    exact: t.timestampNtz.precision(9),
  });
  expectTypeOf<Input<typeof order>>().toEqualTypeOf<{
    at: Date;
    prices: Map<string, Decimal | null>;
    embedding: Float32Array;
    exact: Temporal.PlainDateTime;
  }>();
  // @ts-expect-error strings have no typed array
  t.array(t.string).asTypedArray();
  // @ts-expect-error a default has the argument's type
  t.int.default('1');
});

test('a wrong result does not compile', () => {
  // @ts-expect-error a string is not an INT
  udf.scalar({ args: [], returns: t.int, run: () => '7' });
  // @ts-expect-error the result is not nullable
  udf.scalar({ args: [], returns: t.int, run: () => null });
  // @ts-expect-error a field is missing
  udf.scalar({ args: [], returns: t.struct({ a: t.int }), run: () => ({}) });
  // @ts-expect-error the typed array is of another type
  udf.vector({ args: [t.int], returns: t.double, run: (xs) => xs });
  udf.vector({ args: [], returns: t.int, onError: 'null', run: () => [1, new Error('bad')] });
  // @ts-expect-error a table function has no column for an error
  udf.table({ args: [], returns: { n: t.int }, onError: 'capture', run: () => [] });
  // @ts-expect-error the column has another name
  udf.table({ args: [], returns: { word: t.string }, run: () => [{ text: 'a' }] });
  // @ts-expect-error there is no body
  udf.scalar({ args: [], returns: t.int });
  udf.scalar({ args: [], returns: t.struct({ a: t.int.nullable() }), run: async () => ({}) });
});

test('setup receives constants and returns the body', () => {
  udf.scalar({
    args: [t.decimal(18, 2), t.string],
    returns: t.decimal(18, 2),
    constants: { rates: t.map(t.string, t.decimal(12, 6)) },
    async setup({ constants }) {
      expectTypeOf(constants).toEqualTypeOf<{ rates: Map<string, Decimal> }>();
      return (price, currency) => price.times(constants.rates.get(currency)!);
    },
  });
});

test('vector functions receive columns', () => {
  udf.vector({
    args: [t.double, t.double.nullable(), t.string, t.int.asArrow().nullable()],
    returns: t.double.nullable(),
    run(...columns) {
      expectTypeOf(columns).toEqualTypeOf<
        [Float64Array, readonly (number | null)[], readonly string[], Vector]
      >();
      return columns[0].map((x) => x + 1);
    },
  });
});

test('partition functions receive rows, or batches', () => {
  udf.partition({
    input: { amount: t.long },
    returns: { total: t.long },
    async *run(rows) {
      expectTypeOf(rows).toEqualTypeOf<AsyncIterable<{ amount: bigint }>>();
      yield { total: 0n };
    },
  });
  udf.partition({
    input: { amount: t.long },
    returns: { total: t.long },
    batches: true,
    async *run(batches) {
      expectTypeOf(batches).toEqualTypeOf<AsyncIterable<{ amount: BigInt64Array }>>();
      for await (const { amount } of batches) yield { total: amount };
    },
  });
});

test('aggregates receive their state', () => {
  udf.aggregate({
    args: [t.double],
    returns: t.double.nullable(),
    state: t.struct({ sum: t.double, n: t.int }),
    run: {
      init: () => ({ sum: 0, n: 0 }),
      add: ({ sum, n }, x) => ({ sum: sum + x, n: n + 1 }),
      merge: (a, b) => ({ sum: a.sum + b.sum, n: a.n + b.n }),
      finish: ({ sum, n }) => (n ? sum / n : null),
    },
  });
});

test('ordered fields have the types of an object of fields', () => {
  const years = t.ordered([
    ['total', t.long],
    ['2024', t.int.nullable()],
  ]);
  expectTypeOf<Input<ReturnType<typeof t.struct<typeof years>>>>().toEqualTypeOf<{
    total: bigint;
    '2024': number | null;
  }>();
  udf.table({
    args: [],
    returns: years,
    constants: t.ordered([['2023', t.string]]),
    setup({ constants }) {
      expectTypeOf(constants['2023']).toEqualTypeOf<string>();
      return () => [{ total: 1n }];
    },
  });
  // @ts-expect-error the field 2024 is an INT
  udf.table({ args: [], returns: years, run: () => [{ total: 1n, '2024': 'one' }] });
});
