import { expect, test } from 'vitest';
import { createColumn, encodeBatch } from '../../src/arrow/index.ts';
import { createWriter } from '../../src/converters/index.ts';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { createRange, fromCall, fromColumn, runStage, toRows } from './support.ts';

const defineText = (run, options = {}) =>
  udf.scalar({ args: [t.string], returns: t.string, run, ...options });

function encodeDictionary(indexes, entries) {
  const writer = createWriter(t.string.spec);
  writer.writeAll(entries);
  const column = {
    ...createColumn(t.int.spec, indexes.length),
    data: new Uint8Array(Int32Array.from(indexes).buffer),
    children: [writer.finish()],
  };
  return encodeBatch({
    length: indexes.length,
    columns: [column],
    metadata: { dictionaryColumns: [0] },
  });
}

test('a function is called for each row of a dictionary, whose indexes are checked', async () => {
  const calls = [{ fn: defineText((text) => `${text}!`), inputs: [fromColumn(0)] }];
  const stage = { calls, input: [t.string], output: [t.string] };
  const { rows, getStatistic } = await runStage(stage, [encodeDictionary([1, 0, 1], ['a', 'é'])]);
  expect(rows).toEqual([['é!'], ['a!'], ['é!']]);
  expect(getStatistic('f0', 'rowsIn')).toBe(3);
  for (const index of [2, -1]) {
    const { error } = await runStage(stage, [encodeDictionary([index], ['a', 'b'])]);
    expect(error.message).toContain('A dictionary index is out of range.');
  }
});

test('calls on one column share its immutable values, and no mutable ones', async () => {
  async function countObjects(type, value) {
    const seen = new Set();
    const fn = udf.scalar({ args: [type], returns: t.int, run: (item) => seen.add(item).size });
    const calls = createRange(3).map(() => ({ fn, inputs: [fromColumn(0)] }));
    await runStage({ calls, input: [type], output: [t.int, t.int, t.int] }, [[[value], [value]]]);
    return seen.size;
  }
  expect(await countObjects(t.timestamp, new Date(0))).toBe(2);
  expect(await countObjects(t.timestamp.asDate(), new Date(0))).toBe(6);
  expect(await countObjects(t.array(t.int), [1])).toBe(6);
});

test.each([
  ['synchronous', (run) => run],
  ['asynchronous', (run) => async (text) => run(text)],
])('a string passed between %s calls is checked like any result', async (_, wrap) => {
  const results = {
    long: 'a text of over 13 characters 🎉',
    number: 1,
    surrogate: '\ud800',
    null: null,
  };
  const first = defineText(
    wrap((key) => results[key]),
    { onError: 'null' },
  );
  const second = defineText(wrap((text) => text.toUpperCase()));
  const { rows, getStatistic } = await runStage(
    {
      calls: [
        { fn: first, inputs: [fromColumn(0)], intermediate: true },
        { fn: second, inputs: [fromCall(0)] },
      ],
      input: [t.string],
      output: [t.string],
    },
    [toRows(Object.keys(results))],
  );
  expect(rows).toEqual(toRows(['A TEXT OF OVER 13 CHARACTERS 🎉', null, null, null]));
  expect(getStatistic('f0', 'errors')).toBe(3);
});

test('epoch numbers are the stored values, and typed arrays in a vector function', async () => {
  const [micros, days] = [t.timestamp.asEpochMicros(), t.date.asEpochDays()];
  const received = [];
  const vector = udf.vector({
    args: [micros, days],
    returns: micros,
    run: (instants, dates) => (
      received.push(instants.slice(), dates.slice()),
      instants.map((x) => x + 1n)
    ),
  });
  const scalar = udf.scalar({ args: [days], returns: days, run: (date) => date + 1 });
  const { rows } = await runStage(
    {
      calls: [
        { fn: vector, inputs: [fromColumn(0), fromColumn(1)] },
        { fn: scalar, inputs: [fromColumn(1)] },
      ],
      input: [t.timestamp, t.date],
      output: [t.timestamp, t.date],
    },
    [
      [
        [
          Temporal.Instant.from('1969-12-31T23:59:59.999998Z'),
          Temporal.PlainDate.from('1970-02-01'),
        ],
      ],
    ],
  );
  expect(received).toEqual([BigInt64Array.of(-2n), Int32Array.of(31)]);
  expect(rows[0].map(String)).toEqual(['1969-12-31T23:59:59.999999Z', '1970-02-02']);
  await expect(harness(scalar).call(2 ** 31 - 1)).rejects.toThrow('out of range');
  expect(() => t.timestamp.precision(9).asEpochMicros()).toThrow('needs a precision of 6, not 9');
});

test('memoize is an error beside deterministic: false', () => {
  expect(() => defineText(String, { memoize: true, deterministic: false })).toThrow(
    'memoize reuses results, so it cannot be set with deterministic: false.',
  );
});
