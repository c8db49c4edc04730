import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import { SEEDED } from '../support/samples.ts';

const atSecond = (seconds) => Temporal.Instant.fromEpochMilliseconds(seconds * 1000);
const toSeconds = (instant) => instant.epochMilliseconds / 1000;
const signature = {
  partitionBy: { k: t.int },
  input: { ts: t.timestamp },
  returns: { y: t.int },
  state: t.int,
};
const defineStateful = (run, options = {}) => udf.stateful({ ...signature, ...options, run });
const ROW = { k: 0, ts: atSecond(1) };

/** Returns the number of a key's rows in each window of 10 seconds, when the window ends. */
const countByWindow = udf.stateful({
  ...signature,
  returns: { end: t.timestamp, count: t.int },
  state: t.map(t.int, t.int),
  timeMode: 'event',
  eventTimeColumn: 'end',
  run: {
    async onRows(rows, { state, timers }) {
      const counts = state.get() ?? new Map();
      for await (const { ts } of rows) {
        const end = 10 * Math.ceil(toSeconds(ts) / 10);
        counts.set(end, (counts.get(end) ?? 0) + 1);
        timers.add(atSecond(end));
      }
      state.set(counts);
    },
    *onTimer(end, { state }) {
      yield { end, count: state.get().get(toSeconds(end)) };
      state.get().delete(toSeconds(end));
      if (state.get().size === 0) state.clear();
    },
  },
});

test('a stream returns the rows of a batch query, however its rows are split', async () => {
  const rows = fc.array(fc.record({ k: fc.nat(3), delay: fc.integer({ min: 1, max: 40 }) }));
  const formatRows = (results) =>
    results.map(({ k, end, count }) => `${k} ${toSeconds(end)} ${count}`).sort();
  const property = fc.asyncProperty(
    fc.array(rows, { maxLength: 4 }),
    fc.integer({ min: 1, max: 6 }),
    async (microBatches, batchRows) => {
      const fn = harness(countByWindow, { batchRows });
      const tables = microBatches.map((batch, i) =>
        batch.map(({ k, delay }) => ({ k, ts: atSecond(15 * i + delay) })),
      );
      const results = [];
      for (const [i, table] of tables.entries()) {
        results.push(...(await fn.processRows(table)));
        results.push(...(await fn.advanceWatermark(atSecond(15 * (i + 1)))));
      }
      results.push(...(await fn.advanceWatermark(atSecond(1000))));
      const windows = Map.groupBy(
        tables.flat(),
        ({ k, ts }) => `${k} ${10 * Math.ceil(toSeconds(ts) / 10)}`,
      );
      const expected = [...windows].map(([window, { length }]) => `${window} ${length}`).sort();
      expect(formatRows(results)).toEqual(expected);
      expect(formatRows(await fn.call(tables.flat()))).toEqual(expected);
      expect(await fn.getState({ k: 0 })).toBeUndefined();
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 40 });
});

test('a late row is dropped, and a timer fires when the watermark reaches it', async () => {
  const fn = harness(countByWindow);
  await fn.advanceWatermark(atSecond(5));
  await fn.processRows([5, 6, 11].map((seconds) => ({ k: 0, ts: atSecond(seconds) })));
  expect((await fn.getTimers({ k: 0 })).map(toSeconds)).toEqual([10, 20]);
  expect(await fn.advanceWatermark(new Date(9999))).toEqual([]);
  expect(await fn.advanceWatermark(atSecond(10))).toMatchObject([{ k: 0, count: 1 }]);
  expect(await fn.getState({ k: 0 })).toEqual(new Map([[20, 1]]));
  await expect(fn.advanceWatermark(atSecond(9))).rejects.toThrow('cannot move back');
});

test('timers are distinct and sorted, follow the clock, and may add further timers', async () => {
  const fn = harness(
    defineStateful(
      {
        onRows(_, { timers, processingTime }) {
          for (const seconds of [3, 1, 2, 1]) timers.add(processingTime.add({ seconds }));
          timers.delete(new Date(102_000));
          return timers.list().map((time) => ({ y: toSeconds(time) }));
        },
        *onTimer(time, { timers }) {
          yield { y: -toSeconds(time) };
          if (toSeconds(time) === 101) timers.add(time.add({ seconds: 1 }));
        },
      },
      { timeMode: 'processing' },
    ),
    { processingTime: atSecond(100) },
  );
  const readResults = async (results) => (await results).map(({ y }) => y);
  expect(await readResults(fn.processRows([ROW]))).toEqual([101, 103]);
  expect(await readResults(fn.advanceClock({ seconds: 2 }))).toEqual([-101, -102]);
  expect(await readResults(fn.advanceClock({ hours: 1 }))).toEqual([-103]);
});

test('a state expires stateTtlMs after its last set, and a read does not extend that', async () => {
  const onRows = (_, { state }) => {
    if (state.get() === undefined) state.set(7);
  };
  const fn = harness(defineStateful({ onRows }, { stateTtlMs: 1000 }));
  await fn.processRows([ROW]);
  await fn.advanceClock({ milliseconds: 999 });
  await fn.processRows([ROW]);
  expect(await fn.getState({ k: 0 })).toBe(7);
  await fn.advanceClock({ milliseconds: 1 });
  expect(await fn.getState({ k: 0 })).toBeUndefined();
});

test.for([
  [t.struct({ n: t.int, s: t.string.nullable() }), { n: 0, s: null }, (state) => state.n++],
  [t.struct({ s: t.string.nullable() }), { s: null }, (state) => (state.s = `${state.s}!`)],
  [t.array(t.boolean), [true, false], (state) => state.reverse()],
  [t.map(t.int, t.variant), new Map([[0, { a: 1 }]]), (state) => state.get(0).a++],
  [t.array(t.double).asTypedArray(), [1, 2], (state) => state[1]++],
])('a change in place restarts stateTtlMs: %#', async ([type, initialState, changeState]) => {
  const onRows = async (rows, { key, state }) => {
    // With `batchRows: 3`, the rows of every other key span two batches.
    await Array.fromAsync(rows);
    if (state.get() === undefined) state.set(initialState);
    else if (key.k < 2) changeState(state.get());
  };
  const definition = defineStateful({ onRows }, { state: type, stateTtlMs: 1000 });
  const fn = harness(definition, { batchRows: 3 });
  const keys = [0, 1, 2, 3, 4];
  const listLiveKeys = async () => {
    const states = await Promise.all(keys.map((k) => fn.getState({ k })));
    return keys.filter((k) => states[k] !== undefined);
  };
  for (let i = 0; i < 2; i++) {
    await fn.processRows([...keys, ...keys].map((k) => ({ ...ROW, k })));
    await fn.advanceClock({ milliseconds: 600 });
  }
  expect(await listLiveKeys()).toEqual([0, 1]);
  await fn.advanceClock({ milliseconds: 400 });
  expect(await listLiveKeys()).toEqual([]);
});

test('a state that is null differs from no state', async () => {
  const onRows = (_, { state }) => {
    const y = state.get() === undefined ? 0 : 1;
    state.set(null);
    return [{ y }];
  };
  const fn = harness(defineStateful({ onRows }, { state: t.int.nullable() }));
  expect([await fn.processRows([ROW]), await fn.processRows([ROW])]).toEqual([
    [{ k: 0, y: 0 }],
    [{ k: 0, y: 1 }],
  ]);
});

test('states that together exceed a response all return', async () => {
  const onRows = (_, { key, state }) => state.set(new Uint8Array(2 ** 20).fill(key.k));
  const fn = harness(defineStateful({ onRows }, { state: t.binary }));
  const keys = [0, 1, 2, 3, 4, 5, 6];
  await fn.processRows(keys.map((k) => ({ ...ROW, k })));
  for (const k of keys) expect((await fn.getState({ k })).at(-1)).toBe(k);
});

test('a timer that repeats without end fails a batch query', async () => {
  const run = {
    onRows: (_, { timers }) => timers.add(atSecond(1)),
    onTimer: (time, { timers }) => timers.add(time),
  };
  const fn = harness(defineStateful(run, { timeMode: 'event' }));
  await expect(fn.call([ROW])).rejects.toThrow('a repeating timer needs a condition');
}, 60_000);

test.for([
  [({ state }) => state.set('a'), {}, "Cannot store 'a' as INT at state"],
  [({ state }) => state.set(undefined), {}, 'call state.clear()'],
  [({ timers }) => timers.add(atSecond(1)), {}, 'timers.add needs timeMode'],
  [({ timers }) => timers.add(atSecond(1)), { timeMode: 'event' }, 'needs run to have onTimer'],
  [({ timers }) => timers.delete(5), {}, 'takes a Temporal.Instant or a Date, not 5'],
])('a misuse fails a micro-batch and a batch query: %s', async ([useContext, options, message]) => {
  const fn = harness(defineStateful({ onRows: (_, context) => useContext(context) }, options));
  await expect(fn.processRows([ROW])).rejects.toThrow(message);
  await expect(fn.call([ROW])).rejects.toThrow(message);
});

test("a state cannot change after its key's call has ended", async () => {
  let retained;
  const onRows = (_, { state }) => void (retained = state);
  await harness(defineStateful({ onRows })).processRows([ROW]);
  expect(() => retained.set(1)).toThrow("after the key's call had ended");
});

test.for([
  [{ onRows() {}, onTimer() {} }, {}, 'onTimer needs timeMode'],
  [{ onRows() {} }, { eventTimeColumn: 'y' }, "eventTimeColumn needs timeMode to be 'event'"],
  [{ onRows() {} }, { eventTimeColumn: 'y', timeMode: 'event' }, 'must name a t.timestamp column'],
  [() => [], {}, 'run must be an object with the function onRows'],
])('an invalid definition is rejected: %#', ([run, options, message]) => {
  expect(() => defineStateful(run, options)).toThrow(message);
});
