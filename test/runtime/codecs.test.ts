import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { toType } from '../../src/sdk/types/index.ts';
import { harness } from '../../src/testing/index.ts';
import { arbitraryColumns, roundTrip } from '../converters/support.ts';
import { SEEDED } from '../support/samples.ts';

class Box {
  constructor(value) {
    this.value = value;
  }
}

const box = (value) => new Box(value);
const createCodec = () => ({ decode: vi.fn(box), encode: vi.fn(({ value }) => value) });
const countCalls = ({ decode, encode }) => [decode.mock.calls.length, encode.mock.calls.length];
const BoxedInt = t.int.withCodec(createCodec());
const boxedRows = { input: { x: BoxedInt }, returns: { y: BoxedInt } };

test('a codec on any type, at any depth, leaves the stored value unchanged', () => {
  const codec = { decode: box, encode: ({ value }) => value };
  const addCodecs = (spec) => ({
    ...spec,
    codec,
    ...(spec.kind === 'array' && !spec.as && { element: addCodecs(spec.element) }),
    ...(spec.kind === 'map' && { key: addCodecs(spec.key), value: addCodecs(spec.value) }),
    ...(spec.kind === 'struct' &&
      !spec.as && {
        fields: spec.fields.map(({ name, type }) => ({ name, type: addCodecs(type) })),
      }),
  });
  const property = fc.property(arbitraryColumns, ({ type, values }) => {
    const boxedType = toType(addCodecs(type.spec));
    const decoded = roundTrip(type, values, boxedType);
    expect(decoded.every((value) => value === null || value instanceof Box)).toBe(true);
    expect(roundTrip(boxedType, decoded, type)).toEqual(values);
  });
  return fc.assert(property, { ...SEEDED, numRuns: 100 });
});

describe('a codec applies to', () => {
  const double = ({ value }) => box(2 * value);

  test.for([
    udf.scalar({ args: [BoxedInt], returns: BoxedInt, run: double }),
    udf.scalar({ args: [BoxedInt], returns: BoxedInt, run: async (x) => double(x) }),
    udf.vector({ args: [BoxedInt], returns: BoxedInt, run: (xs) => xs.map(double) }),
  ])('a $kind function', async (fn) => {
    expect(await harness(fn).callMany([[box(1)], [null], [box(3)]])).toStrictEqual([
      box(2),
      null,
      box(6),
    ]);
  });

  test('defaults, constants and a table function', async () => {
    const fn = udf.table({
      args: [BoxedInt.default(box(1))],
      constants: { a: BoxedInt.default(box(10)), b: t.array(BoxedInt) },
      returns: { y: BoxedInt },
      setup:
        ({ constants }) =>
        (x) =>
          [x, constants.a, ...constants.b].map((y) => ({ y: double(y) })),
    });
    const rows = await harness(fn, { constants: { b: [box(100)] } }).call();
    expect(rows).toStrictEqual([{ y: box(2) }, { y: box(20) }, { y: box(200) }]);
  });

  test.for([false, true])('keys, sort columns and rows (batches: %s)', async (batches) => {
    const Negated = t.int.withCodec({ decode: (n) => box(-n), encode: ({ value }) => -value });
    const fn = udf.partition({
      ...boxedRows,
      partitionBy: { k: BoxedInt },
      input: { x: Negated },
      orderBy: ['x'],
      batches,
      async *run(rows, { key }) {
        const addKey = ({ value }) => box(value + key.k.value);
        for await (const { x } of rows) yield { y: batches ? x.map(addKey) : addKey(x) };
      },
    });
    expect(await harness(fn).call([1, 2].map((x) => ({ k: box(10), x: box(x) })))).toStrictEqual([
      { k: box(10), y: box(12) },
      { k: box(10), y: box(11) },
    ]);
  });

  test('both tables of a cogroup', async () => {
    const fn = udf.cogroup({
      partitionBy: { k: t.int },
      left: { x: BoxedInt },
      right: { x: BoxedInt },
      returns: { y: BoxedInt },
      async *run(left, right) {
        for (const rows of [right, left]) for await (const { x } of rows) yield { y: double(x) };
      },
    });
    const rows = await harness(fn, { batchRows: 1 }).call(
      [{ k: 0, x: box(1) }],
      [{ k: 0, x: box(2) }],
    );
    expect(rows.map(({ y }) => y)).toStrictEqual([box(4), box(2)]);
  });

  test('the declared and the computed types of a polymorphic function', async () => {
    const fn = udf.scalar({
      args: [t.any.withCodec(createCodec()), BoxedInt],
      constants: { prefix: t.string },
      returns: ({ constants }) =>
        t.string.withCodec({
          decode: (text) => text,
          encode: (list) => constants.prefix + list.join(),
        }),
      setup: () => (a, b) => [a.value, b.value],
    });
    const options = { argTypes: [t.string, t.int], constants: { prefix: '>' } };
    expect(await harness(fn, options).call(box('a'), box(1))).toBe('>a,1');
  });
});

test("an aggregate's state stays decoded between rows", async () => {
  const countCodecCalls = async (rowCount) => {
    const codec = createCodec();
    const sum = udf.aggregate({
      args: [t.int],
      returns: t.int,
      state: t.int.withCodec(codec),
      run: {
        init: () => box(0),
        add: (state, x) => ((state.value += x), state),
        merge: (left, right) => box(left.value + right.value),
        finish: ({ value }) => value,
      },
    });
    const rows = Array.from({ length: rowCount }, () => [2]);
    expect(await harness(sum, { batchRows: 10_000 }).call(rows)).toBe(2 * rowCount);
    return countCalls(codec);
  };
  // The harness aggregates two halves. Each has one state, which it encodes and the merge decodes.
  expect(await countCodecCalls(5000)).toEqual([2, 2]);
  const [decodeCount, encodeCount] = await countCodecCalls(50_000);
  expect(decodeCount).toBe(2);
  // With several batches, the states are also sampled when the number of groups has grown.
  expect(encodeCount).toBeLessThan(10);
});

test("a stateful function's state is converted once for each key and micro-batch", async () => {
  const codec = createCodec();
  const count = udf.stateful({
    ...boxedRows,
    partitionBy: { k: t.int },
    state: t.int.withCodec(codec),
    run: {
      async onRows(rows, { state }) {
        for await (const { x } of rows) state.set(box((state.get()?.value ?? 0) + x.value));
      },
    },
  });
  const fn = harness(count, { batchRows: 7 });
  const rows = Array.from({ length: 100 }, (_, i) => ({ k: i % 2, x: box(1) }));
  await fn.processRows(rows);
  expect(countCalls(codec)).toEqual([0, 2]);
  await fn.processRows(rows);
  expect(countCalls(codec)).toEqual([2, 4]);
  expect(await fn.getState({ k: 0 })).toStrictEqual(box(100));
});

test('a function may return one object for every row', async () => {
  const result = box(0);
  const fn = udf.scalar({
    args: [t.int],
    returns: BoxedInt,
    run: (x) => ((result.value = x), result),
  });
  expect(await harness(fn).callMany([[1], [2]])).toEqual([box(1), box(2)]);
});

test('codecs compose, and skip NULL', () => {
  const Twice = t.int.nullable().withCodec(createCodec()).withCodec(createCodec());
  expect(roundTrip(t.int.nullable(), [1, null], Twice)).toStrictEqual([box(box(1)), null]);
  expect(roundTrip(Twice, [box(box(1)), undefined], t.int.nullable())).toEqual([1, null]);
});

test('keys that a codec makes equal are rejected', () => {
  const Lower = t.string.withCodec({ decode: String, encode: (key) => key.toLowerCase() });
  expect(() => roundTrip(t.map(Lower, t.int), [{ a: 1, A: 2 }])).toThrow(
    'two of its keys are the same',
  );
});

test("a codec's error names the path, and fails only its row", async () => {
  const Json = t.string.withCodec({ decode: JSON.parse, encode: String });
  const Count = t.int.withCodec({ decode: Number, encode: (list) => list.at(0) });
  const fn = udf.scalar({
    args: [t.struct({ json: Json })],
    returns: t.struct({ first: Count }),
    onError: 'capture',
    run: ({ json }) => ({ first: json }),
  });
  const results = await harness(fn).callMany(['{', '1', '[5]'].map((json) => [{ json }]));
  expect(results.map(({ value, error }) => value ?? error.message)).toEqual([
    expect.stringContaining("Cannot decode '{' at args[0].json: the codec threw SyntaxError"),
    expect.stringContaining('Cannot encode 1 at value.first: the codec threw TypeError'),
    { first: 5 },
  ]);
});

test.for([
  [() => t.int.withCodec({ decode: box }), 'the functions decode and encode'],
  [() => t.long.withCodec(createCodec()).asNumber(), 'Call asNumber() before withCodec()'],
  [() => t.int.default(1).withCodec(createCodec()), 'Call default() after withCodec()'],
  [() => t.array(BoxedInt).asTypedArray(), 'asTypedArray() needs an array of'],
  [() => t.array(BoxedInt).asArrow(), 'cannot have a codec'],
])('a misuse is rejected: $1', ([define, message]) => expect(define).toThrow(message));
