// The input that an error, a log record and a stall report show, for each kind of function.
import { format } from 'node:util';
import { describe, expect, test } from 'vitest';
import { CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { describeRunningInput } from '../../src/runtime/index.ts';
import { Decimal, t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';
import {
  createRange,
  fromCall,
  fromColumn,
  fromLiteral,
  openStage,
  runStage,
  toRows,
} from './support.ts';

const intToInt = { args: [t.int], returns: t.int };
const failAt = (expected) => (x) => {
  if (x === expected) throw new Error('bad');
  return x;
};
const getInputLines = ({ message }) => message.split('\n').slice(1);
const captureInputLines = (promise) => promise.then(() => 'no error', getInputLines);

describe.each([
  ['a fused loop', t.int, (x) => x],
  ['buffered results', t.string, String],
  ['mutable results', t.array(t.int), (x) => [x]],
  ['promises', t.int, async (x) => x],
])('a scalar function with %s', (_, returns, convert) => {
  const rows = toRows(createRange(3000).map((x) => (x % 3 ? x : null)));
  const define = (run, options?) => udf.scalar({ args: [t.int], returns, run, ...options });

  test.each([
    ['throws', (x) => convert(failAt(2500)(x))],
    ['returns a refused value', (x) => (x === 2500 ? Symbol.iterator : convert(x))],
  ])('shows the row on which it %s', async (_, run) => {
    const f = harness(define(run), { batchRows: 1400 });
    expect(await captureInputLines(f.callMany(rows))).toEqual(['Arguments: 2500']);
    expect(f.logs).toMatchObject([{ level: 'ERROR', context: { arguments: '2500' } }]);
  });

  test('logs each row that onError handled', async () => {
    const run = (x) => (x === 1100 ? Symbol.iterator : convert(failAt(1)(failAt(2999)(x))));
    const f = harness(define(run, { onError: 'null' }), { batchRows: 1400 });
    await f.callMany(rows);
    expect(f.logs.map(({ context }) => context.arguments)).toEqual(['1', '1100', '2999']);
  });

  test('can describe its running row', async () => {
    let input;
    const fn = define((x) => {
      if (x === 2500) input = describeRunningInput(stage.state);
      return convert(x);
    });
    const calls = [{ fn, inputs: [fromColumn(0)] }];
    const stage = await openStage({ calls, input: [t.int], output: [returns] });
    await stage.runToEnd([rows.slice(0, 10), rows.slice(10)]);
    expect(input).toEqual({ lines: '\nArguments: 2500', context: { arguments: '2500' } });
  });
});

test('a stall after an await lists the pending calls', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const run = async (x) => {
    if (x === 4) setImmediate(() => resolve(describeRunningInput(stage.state).lines));
    if (x % 2) await promise;
    return x;
  };
  const calls = [{ fn: udf.scalar({ ...intToInt, run }), inputs: [fromColumn(0)] }];
  const stage = await openStage({ calls, input: [t.int], output: [t.int] });
  await stage.runToEnd([toRows([0, 1, 2]), toRows([3, 4])]);
  expect(await promise).toBe(
    '\nPending call 1 of 2. Arguments: 1\nPending call 2 of 2. Arguments: 3',
  );
});

test('a chained call shows the result that it received, a literal and a name', async () => {
  const double = udf.scalar({ ...intToInt, run: (x) => 2 * x });
  const fn = udf.scalar({ args: [t.int, t.string.named('unit')], returns: t.int, run: failAt(6) });
  const calls = [
    { fn: double, inputs: [fromColumn(0)], intermediate: true },
    { fn, inputs: [fromCall(0), fromLiteral(0)] },
  ];
  const stage = { calls, input: [t.int], output: [t.int], literals: [[t.string, 'kg']] };
  const { error } = await runStage(stage, [toRows([1, 2, 3, 4])]);
  expect(error.message).toBe("Function f1 failed: Error: bad\nArguments: 6, unit = 'kg'");
});

const embedding = t.array(t.double).asTypedArray();
const zeroAndFail = (values) => {
  values.fill(0);
  throw new Error('bad');
};

test.each([
  ['an array', udf.scalar, t.array(t.double), zeroAndFail],
  ['a typed array', udf.scalar, embedding, zeroAndFail],
  ['a typed array before the first promise', udf.scalar, embedding, async (x) => zeroAndFail(x)],
  ['a typed array in a vector', udf.vector, embedding, ([values]) => zeroAndFail(values)],
])('the input is shown although the function has mutated %s', async (_, define, type, run) => {
  const f = harness(define({ args: [type], returns: t.int, run }));
  expect(await captureInputLines(f.call([1, 2]))).toEqual(['Arguments: [ 1, 2 ]']);
});

test('a vector function that throws shows the first rows of its call', async () => {
  const f = harness(udf.vector({ args: [t.int, t.string], returns: t.int, run: zeroAndFail }));
  const rows = createRange(7).map((x) => [x, `${x}`]);
  expect(await captureInputLines(f.callMany(rows))).toEqual([
    "Arguments (first 5 of 7 rows): [ 0, 1, 2, 3, 4 ], [ '0', '1', '2', '3', '4' ]",
  ]);
  expect(await captureInputLines(f.callMany([[1, null], ...rows.slice(5)]))).toEqual([
    "Arguments (2 rows): [ 5, 6 ], [ '5', '6' ]",
  ]);
});

test('a table function shows its input row', async () => {
  const fn = udf.table({
    args: [embedding],
    returns: { x: t.double },
    *run(values) {
      yield { x: values[0] };
      if (values[0] === 3) zeroAndFail(values);
    },
  });
  const f = harness(fn);
  const lines = await captureInputLines(f.callMany([[[1]], [null], [[3]], [[4]]]));
  expect([lines, f.logs.length]).toEqual([['Arguments: [ 3 ]'], 1]);
});

describe.each([1, 3, 5000])('a function of groups, in batches of %i rows,', (batchRows) => {
  const partitionBy = { user: t.string };
  const returns = { x: t.int };
  const keys = ['ann', 'bo', 'cy'];
  const groupSize = batchRows === 5000 ? 4000 : 4;
  const rows = keys.flatMap((user) => createRange(groupSize).map((x) => ({ user, x })));
  const lastInput = `Last input: x = ${groupSize - 1}`;
  async function* failAfterRows(input, { key }) {
    for await (const row of input) row.x = -1;
    if (key.user === 'bo') yield { x: (key.user = 'refused') };
  }

  test('shows the key and the last row of a partition function', async () => {
    const fn = udf.partition({ partitionBy, input: { x: t.int }, returns, run: failAfterRows });
    const f = harness(fn, { batchRows });
    expect(await captureInputLines(f.call(rows))).toEqual(["Key: user = 'bo'", lastInput]);
    expect(f.logs[0].context).toMatchObject({ group_key: "user = 'bo'" });
  });

  test('shows those of a stateful function', async () => {
    const run = { onRows: failAfterRows };
    const fn = udf.stateful({ partitionBy, input: { x: t.int }, returns, state: t.int, run });
    const lines = await captureInputLines(harness(fn, { batchRows }).call(rows));
    expect(lines).toEqual(["Key: user = 'bo'", lastInput]);
  });

  test('shows the key of a cogroup function', async () => {
    const run = (_, right, context) => failAfterRows(right, context);
    const fn = udf.cogroup({ partitionBy, left: { x: t.int }, right: { x: t.int }, returns, run });
    const lines = await captureInputLines(harness(fn, { batchRows }).call(rows, rows));
    expect(lines).toEqual(["Key: user = 'bo'"]);
  });
});

test('a partition function with batches shows its last batch as it was', async () => {
  const run = async (batches) => zeroAndFail((await batches.next()).value.x);
  const fn = udf.partition({ input: { x: t.int }, returns: { x: t.int }, batches: true, run });
  const lines = await captureInputLines(harness(fn).call([{ x: 1 }, { x: 2 }]));
  expect(lines).toEqual(['Last input (2 rows): x = [ 1, 2 ]']);
});

describe('an aggregate', () => {
  const defineSum = (methods) =>
    udf.aggregate({
      ...intToInt,
      state: t.int,
      run: {
        init: () => 0,
        add: (a, b) => a + b,
        merge: (a, b) => a + b,
        finish: (a) => a,
        ...methods,
      },
    });
  const add = (sum, x) => sum + failAt(3)(x);
  const stateType = t.struct({ state: t.int });
  const stages = {
    PARTIAL: [{ input: [t.int], output: [stateType] }, toRows([1, null, 2, null, 3, 4])],
    WINDOW: [
      { input: [t.int, t.long, t.boolean], output: [t.int], frameEndColumn: 1, groupColumn: 2 },
      [1, null, 2, 3, 4].map((x, row) => [x, BigInt(Math.max(row + 1, 2)), row === 0]),
    ],
    FINAL: [
      { input: [t.array(stateType), t.array(t.struct({ _0: t.int.nullable() }))], output: [t.int] },
      [
        [[{ state: 9 }], [{ _0: 7 }]],
        [[{ state: 1 }, { state: 2 }], []],
        [[], [{ _0: 1 }, { _0: null }, { _0: 3 }]],
      ],
    ],
  };

  test.each([
    ['PARTIAL', { add }, 'Arguments: 3'],
    ['WINDOW', { add }, 'Arguments: 3'],
    ['WINDOW', { finish: failAt(6) }, 'State: 6'],
    ['FINAL', { add }, 'Arguments: 3'],
    ['FINAL', { merge: failAt(1) }, 'State (2 rows): [ 1, 2 ]'],
    ['FINAL', { add, finish: (sum) => sum / 2 }, 'State (2 rows): [ 1, 2 ]'],
  ])('in the mode %s shows the input of %o', async (mode, methods, expected) => {
    const [stage, rows] = stages[mode];
    const inputs = mode === 'FINAL' ? [fromColumn(0), fromColumn(1)] : [fromColumn(0)];
    const calls = [{ fn: defineSum(methods), mode: CallMode[mode], inputs }];
    const { error } = await runStage({ calls, ...stage }, [rows]);
    expect(getInputLines(error)).toEqual([expected]);
  });
});

test('values are truncated after their secrets have been masked', async () => {
  const secret = 'k9Xq27LmPz4TvB81nWcE';
  const fn = udf.scalar({ args: [t.string, t.binary], returns: t.int, run: () => 'refused' });
  const f = harness(fn, { secrets: { secret } });
  // The limit of 200 characters falls after the secret's third character.
  const text = `${'-'.repeat(196)}${secret}${'-'.repeat(1e6)}`;
  expect(await captureInputLines(f.call(text, Buffer.from(secret)))).toEqual([
    `Arguments: '${'-'.repeat(196)}[se…, Uint8Array(20) [ [secret] ]`,
  ]);
});

test("a URL's credentials are masked, and its other parameters remain", async () => {
  const f = harness(udf.scalar({ args: [t.string], returns: t.int, run: () => 'refused' }));
  const url = 'https://ann:pw@example.com:8443/a?id=7&api_key=k1&keyword=b&X-Amz-Signature=s1';
  expect(await captureInputLines(f.call(url))).toEqual([
    "Arguments: 'https://ann:[secret]@example.com:8443/a?id=7&api_key=[secret]&keyword=b&X-Amz-Signature=[secret]'",
  ]);
});

test.each([
  [
    'a field',
    t.struct({ password: t.string, user: t.string }),
    { password: `hun'te"r2`, user: 'ann' },
  ],
  ['a field with a rarer name', t.map(t.string, t.string), { passphrase: 'hunter2', user: 'ann' }],
  ['a map entry', t.map(t.string, t.string), { 'x-api-key': 'hunter2', user: 'ann' }],
  ['JSON text', t.string, '{"accessToken": "hunter2", "user": "ann"}'],
  ['a connection string', t.string, 'Server=db;Password=hunter2;User=ann'],
  ['a URL', t.string, 'postgres://ann:hunter2@db/shop'],
  ['a URL that a ValueError truncates', t.string, `${'-'.repeat(61)}postgres://ann:hunter2@db`],
])('a credential in %s is masked in the input and in a refused result', async (_, type, value) => {
  const f = harness(udf.scalar({ args: [type], returns: t.int, run: (argument) => argument }));
  const { message } = await f.call(value).catch((error) => error);
  for (const line of message.split('\n')) expect(line).toMatch(/ann.*\[secret]|\[secret].*ann/);
  expect(format('%s %o', message, f.logs)).not.toMatch(/hun|r2/);
  expect(Object.keys(f.logs[0].context)).toEqual(['arguments']);
});

test("a logged error omits a Response's headers and query, and credentials in its properties", async () => {
  const response = new Response('', { status: 503, headers: { 'x-session': 'hunter2' } });
  Object.defineProperty(response, 'url', { value: 'https://example.com/a?k=hunter2' });
  const config = { headers: { Authorization: 'Bearer hunter2' } };
  const thrown = [response, Object.assign(new Error('bad', { cause: response }), { config })];
  const run = (index) => {
    throw thrown[index];
  };
  const f = harness(udf.scalar({ ...intToInt, onError: 'null', run }));
  await f.callMany([[0], [1]]);
  const summary = 'HttpError: 503 from https://example.com/a';
  expect(f.logs).toMatchObject([{ message: summary }, { context: { cause: summary } }]);
  expect(JSON.stringify(f.logs)).not.toContain('hunter2');
});

test('masking a credential leaves no part of a secret', async () => {
  const fn = udf.scalar({ args: [t.string], returns: t.int, run: (url) => url });
  const f = harness(fn, { secrets: { key: 'k9Xq27Lm&Pz4T' } });
  const { message } = await f.call('/a?key=k9Xq27Lm&Pz4T').catch((error) => error);
  expect(format('%s %o', message, f.logs)).not.toContain('Pz4T');
});

test('truncation does not split a surrogate pair', async () => {
  const f = harness(udf.scalar({ args: [t.string], returns: t.int, run: () => 'refused' }));
  expect(await captureInputLines(f.call('😀'.repeat(300)))).toEqual([
    `Arguments: '${'😀'.repeat(99)}…`,
  ]);
});

test('an argument that the declared type refuses is still shown', async () => {
  const f = harness(udf.scalar({ args: [t.long.asNumber()], returns: t.int, run: () => 1 }));
  expect(await captureInputLines(f.call(2n ** 60n))).toEqual(['Arguments: 1152921504606846976n']);
});

test('hidesValues omits the arguments and a refused value', async () => {
  const fn = udf.scalar({ args: [t.string], returns: t.int, run: (name) => name });
  const calls = [{ fn, inputs: [fromColumn(0)] }];
  const stage = { calls, input: [t.string], output: [t.int], hidesValues: true };
  const { error, logs } = await runStage(stage, [[['Ann Smith']]]);
  expect(error.message).toMatch(
    /^Function f0 failed: ValueError: Cannot convert a value of type INT: .*$/,
  );
  expect(logs).toHaveLength(1);
  expect(format('%o', [error.toData(), logs])).not.toContain('Smith');
});

test.each([
  [t.map(t.string, t.array(t.int)), { Smith: [1, 0.5] }, 'by[…][1]'],
  [t.variant, { Smith: Symbol.iterator }, 'by[…]'],
  [t.fromSchema({ properties: { id: { type: 'integer' } } }), { Smith: 1 }, 'by[…]'],
])('hidesValues keeps the declared names in a path, and omits keys: %#', async (type, by, path) => {
  const returns = t.struct({ by: type });
  const calls = [
    { fn: udf.scalar({ args: [t.int], returns, run: () => ({ by }) }), inputs: [fromColumn(0)] },
  ];
  const stage = { calls, input: [t.int], output: [returns], hidesValues: true };
  const { error } = await runStage(stage, [[[1]]]);
  expect(error.message).toContain(` at ${path}: `);
  expect(error.message).not.toContain('Smith');
});

test('the specifier %d prints a decimal and a Temporal value', async () => {
  const run = (price, day) => {
    console.log('100%% %s %d %d %d', 'of', price, day, '7');
    return 1;
  };
  const f = harness(udf.scalar({ args: [t.decimal(5, 2), t.date], returns: t.int, run }));
  await f.call('1.25', Temporal.PlainDate.from('2027-01-08'));
  expect(f.logs[0].message).toBe('100% of 1.25 2027-01-08 7');
});

test('Temporal values and decimals are printed as values at any depth', async () => {
  const order = t.struct({ days: t.array(t.date), at: t.timestamp, price: t.decimal(5, 2) });
  const value = {
    days: [Temporal.PlainDate.from('2027-01-08')],
    at: Temporal.Instant.from('2027-01-08T12:00:00Z'),
    price: new Decimal('1.25'),
  };
  const text = '{ days: [ 2027-01-08 ], at: 2027-01-08T12:00:00Z, price: 1.25 }';
  const run = (argument) => {
    console.log(argument);
    throw argument;
  };
  const f = harness(udf.scalar({ args: [order], returns: t.int, run }));
  await expect(f.call(value)).rejects.toThrow(`it threw ${text}\nArguments: ${text}`);
  expect(f.logs.map(({ message }) => message)).toEqual([text, text]);
});
