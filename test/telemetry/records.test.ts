import { inspect } from 'node:util';
import { t, task, udf } from 'tsudf';
import { harness } from 'tsudf/testing';
import { expect, test } from 'vitest';

const SECRET = `hunter2 !"\\&${'x'.repeat(200)}`;

async function captureLogs(run, key = SECRET) {
  const fn = udf.scalar({ args: [], returns: t.int.nullable(), onError: 'null', run });
  const f = harness(fn, { secrets: { key } });
  await f.call();
  return f.logs;
}

test.for([
  ['in a query string', (key) => console.log(`?${new URLSearchParams({ key })}`)],
  ['in a body inside an object', (key) => console.log({ body: JSON.stringify({ key }) })],
  ['truncated in a rejected result', (key) => key],
  ['truncated by inspect', (key) => console.log(inspect(key, { maxStringLength: 10 }))],
])('a secret is redacted %s', async ([, logSecret]) => {
  const logs = await captureLogs(() => logSecret(task().secret('key')));
  expect(logs).toHaveLength(1);
  expect(JSON.stringify(logs)).toContain('[secret]');
  expect(JSON.stringify(logs)).not.toContain('hunter');
});

test('a secret of any length is redacted', async () => {
  const key = 'hunter/+'.repeat(10_000);
  expect(await captureLogs(() => console.log(`a ${key}`), key)).toMatchObject([
    { message: 'a [secret]' },
  ]);
});

test.for([
  ['{"level":"error","message":"boom"}', 'ERROR'],
  ['{"level":3,"time":12,"pid":7}', 'INFO'],
])('%s is not a pino record, and is logged unchanged', async ([line, level]) => {
  const logs = await captureLogs(() => void process.stdout.write(`${line}\n`));
  expect(logs).toMatchObject([{ level, logger: 'stdout', message: line }]);
});

test('logging a value that cannot be formatted does not fail the function', async () => {
  const get = () => {
    throw new Error('no access');
  };
  const error = Object.defineProperty(new Error('odd'), 'field', { get, enumerable: true });
  expect(await captureLogs(() => console.log(error))).toMatchObject([
    { level: 'INFO', message: expect.stringContaining('no access') },
  ]);
});

test('an AggregateError is logged with its inner errors', async () => {
  const run = () =>
    Promise.any(['first', 'second'].map((text) => Promise.reject(new RangeError(text))));
  expect(await captureLogs(run)).toMatchObject([
    { context: { errors: 'RangeError: first\nRangeError: second' } },
  ]);
  const failing = harness(udf.scalar({ args: [], returns: t.int, run }));
  await expect(failing.call()).rejects.toThrow('caused by RangeError: first');
});
