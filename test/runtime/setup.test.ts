import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { disposeAllSetups } from '../../src/modules/index.ts';
import { harness } from '../../src/testing/index.ts';
import { encodeRows, runStage } from './support.ts';

test('setup runs once, again when constants or secrets change, and is cleaned up', async () => {
  const events = [];
  const fn = udf.scalar({
    args: [],
    returns: t.int,
    constants: { n: t.int },
    setup({ constants: { n }, use, defer }) {
      events.push(`open ${n}`);
      use({ [Symbol.asyncDispose]: async () => events.push(`close ${n}`) });
      defer(() => events.push('flush'));
      return () => n;
    },
  });
  const getBlob = vi.fn((hash) => encodeRows([t.int], [[Number(hash)]]));
  const call = async (constants, secrets?) =>
    (
      await runStage(
        { calls: [{ fn, constantsHash: constants }], input: [], output: [t.int], getBlob, secrets },
        [[[]]],
      )
    ).rows[0][0];
  expect([
    await call('1'),
    await call('1'),
    await call('2'),
    await call('2', { key: 'new' }),
  ]).toEqual([1, 1, 2, 2]);
  await disposeAllSetups();
  expect(events.join()).toBe('open 1,flush,close 1,open 2,flush,close 2,open 2,flush,close 2');
  expect(getBlob).toHaveBeenCalledTimes(3);
});

test("setup runs again when the session's time zone changes", async () => {
  const fn = udf.scalar({
    args: [],
    returns: t.string,
    setup() {
      const { timeZone } = task();
      return () => timeZone;
    },
  });
  for (const timeZone of ['UTC', 'Asia/Tokyo']) {
    const { rows } = await runStage({ calls: [{ fn }], input: [], output: [t.string], timeZone }, [
      [[]],
    ]);
    expect(rows).toEqual([[timeZone]]);
  }
});

test('two calls of one function keep their own constants', async () => {
  const fn = udf.scalar({
    args: [],
    returns: t.int,
    constants: { n: t.int },
    setup:
      ({ constants }) =>
      () =>
        constants.n,
  });
  const getBlob = (hash) => encodeRows([t.int], [[Number(hash)]]);
  const calls = [
    { fn, constantsHash: '1' },
    { fn, constantsHash: '2' },
  ];
  expect(
    (await runStage({ calls, input: [], output: [t.int, t.int], getBlob }, [[[]]])).rows,
  ).toEqual([[1, 2]]);
});

test('a setup that fails is cleaned up and retried, regardless of onError', async () => {
  const cleanUp = vi.fn();
  const connect = vi.fn().mockRejectedValueOnce(new Error('down'));
  const f = harness(
    udf.scalar({
      args: [],
      returns: t.int,
      onError: 'null',
      async setup({ defer }) {
        defer(cleanUp);
        await connect();
        return () => 1;
      },
    }),
  );
  await expect(f.call()).rejects.toThrow('The setup of f failed: Error: down');
  expect(cleanUp).toHaveBeenCalledOnce();
  expect(await f.call()).toBe(1);
});

test('a setup must return the function', async () => {
  const fn = udf.scalar({ args: [], returns: t.int, setup() {} });
  await expect(harness(fn).call()).rejects.toThrow('setup must return the function to run');
});

test("an aggregate's setup must return all of its methods", async () => {
  const setup = () => ({ init: () => 0, add: (sum) => sum });
  const fn = udf.aggregate({ args: [], returns: t.int, state: t.int, setup });
  await expect(harness(fn).call([])).rejects.toThrow('must return { init, add, merge, finish }');
});

test('task() describes its task, also after an await and in concurrent tasks', async () => {
  const fn = udf.scalar({
    args: [],
    returns: t.string,
    async run() {
      await setImmediate();
      return `${task().partition} ${task().attempt} ${task().secret('key')}`;
    },
  });
  const call = (partition) => harness(fn, { partition, attempt: 1, secrets: { key: 'k' } }).call();
  expect(await Promise.all([call(3), call(4)])).toEqual(['3 1 k', '4 1 k']);
  await expect(harness(fn).call()).rejects.toThrow('Set spark.tsudf.secret.key');
});

test.each([
  ['Europe/Paris', 'Europe/Paris'],
  ['PST', 'America/Los_Angeles'],
  ['GMT+8', '+08:00'],
  ['UTC-05:30', '-05:30'],
  ['Z', 'UTC'],
])("Java's zone %s is %s", async (timeZone, expected) => {
  const fn = udf.scalar({
    args: [],
    returns: t.string,
    run: () => Temporal.Now.zonedDateTimeISO(task().timeZone).timeZoneId,
  });
  expect(await harness(fn, { timeZone }).call()).toBe(expected);
});
