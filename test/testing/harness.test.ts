import { t, udf } from 'tsudf';
import { harness } from 'tsudf/testing';
import { expect, test, vi } from 'vitest';
import { ROOT, runOrThrow } from '../support/process.ts';

const repeat = udf.scalar({
  args: [t.string, t.int.default(2)],
  returns: t.string,
  constants: { sep: t.string.default('') },
  setup:
    ({ constants }) =>
    (text, count) =>
      Array(count).fill(text).join(constants.sep),
});

test('defaults apply to arguments and constants that are omitted', async () => {
  expect(await harness(repeat).callMany([['a'], ['b', 3], [null]])).toEqual(['aa', 'bbb', null]);
  expect(await harness(repeat, { constants: { sep: '-' } }).call('a')).toBe('a-a');
});

test('values go through Arrow, in both directions', async () => {
  const toDecimal = udf.scalar({
    args: [t.float],
    returns: t.decimal(20, 12).asString(),
    run: (x) => x,
  });
  expect(await harness(toDecimal).call(0.1)).toBe('0.100000001490');
});

test.each([
  ['too few arguments', () => harness(repeat).call(), "function's 2 arguments"],
  ['a row that is not an array', () => harness(repeat).callMany(['a']), 'must be an array'],
  ['an argument of another type', () => harness(repeat).call(1), 'Cannot store 1 as STRING'],
  [
    'an unknown constant',
    () => harness(repeat, { constants: { seq: '' } }).call('a'),
    'no constant or option seq',
  ],
  ['a plain function', async () => harness(() => 1), 'takes a function made by udf'],
])('%s is rejected', (_, call, message) => expect(call()).rejects.toThrow(message));

test("each harness has its own function's logs, and cleans up its own setup", async () => {
  const cleanUp = vi.fn();
  const logging = udf.scalar({
    args: [t.int],
    returns: t.int,
    setup({ defer }) {
      defer(cleanUp);
      return async (x) => (await Promise.resolve(), console.warn('saw', x), x);
    },
  });
  const other = harness(logging);
  {
    await using f = harness(logging);
    await Promise.all([f.call(1), other.call(2)]);
    expect(f.logs).toEqual([
      { level: 'WARNING', logger: 'console', message: 'saw 1', context: {} },
    ]);
  }
  expect(cleanUp).toHaveBeenCalledOnce();
  expect(other.logs).toMatchObject([{ message: 'saw 2' }]);
});

test('fake timers do not stop a function', async () => {
  vi.useFakeTimers({ now: 5 });
  const now = udf.table({ args: [], returns: { ms: t.double }, run: () => [{ ms: Date.now() }] });
  expect(await harness(now).call().finally(vi.useRealTimers)).toEqual([{ ms: 5 }]);
});

test("functions run in UTC and en-US, regardless of the machine's settings", async () => {
  const script = `
    import { t, udf } from 'tsudf';
    import { harness } from 'tsudf/testing';
    const run = () => [new Date(0).toLocaleString(), new Intl.NumberFormat().format(1234.5),
      (0.5).toLocaleString([]), new Date(0).toLocaleString('default', { month: 'long' })].join(' ');
    console.log(await harness(udf.scalar({ args: [], returns: t.string, run })).call());`;
  const env = { TZ: 'Asia/Tokyo', LC_ALL: 'de_DE.UTF-8' };
  const output = await runOrThrow(process.execPath, ['--input-type=module', '-e', script], {
    cwd: ROOT,
    env,
  });
  expect(output).toMatch(/^1\/1\/1970, 12:00:00\sAM 1,234.5 0.5 January\n$/);
});
