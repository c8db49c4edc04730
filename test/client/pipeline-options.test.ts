import { readFileSync } from 'node:fs';
import Big from 'big.js';
import { expect, test } from 'vitest';
import { toSqlList } from '../../src/client/index.ts';
import { SparkError } from '../../src/client/errors.ts';
import { Credentials, findCredentials } from '../../src/client/pipeline/credentials.ts';
import { formatOptions } from '../../src/client/pipeline/options.ts';
import { createReadRelation } from '../../src/client/pipeline/read.ts';
import { createWritePlan, createWriteStreamPlan } from '../../src/client/pipeline/write.ts';
import { createSqlPlan } from '../../src/client/sql/plans.ts';
import { DESCRIPTIVE_SUFFIX, KEYWORDS } from '../../src/common/credentials.ts';

test.for([
  ['"a"', '"a"'],
  [false, 'false'],
  [Number.NaN, 'NaN'],
  [2n ** 63n - 1n, '9223372036854775807'],
  [new Big('1e-30'), `0.${'0'.repeat(29)}1`],
  [new URL('https://example.com/a b'), 'https://example.com/a%20b'],
  [new Date(0), '1970-01-01T00:00:00.000Z'],
  [Temporal.PlainDate.from('2027-01-08'), '2027-01-08'],
  [Temporal.Duration.from('-PT25H0.5S'), '-1 01:00:00.5'],
  [Temporal.Duration.from('P14M'), '1-2'],
  [Buffer.from([0, 255]), 'AP8='],
  [
    { ids: [2n ** 60n, null], rates: new Map([['USD', new Big('0.92')]]) },
    '{"ids":[1152921504606846976,null],"rates":{"USD":0.92}}',
  ],
  [undefined, undefined],
  [null, undefined],
])('the option value %o is sent as %s', ([value, expected]) => {
  expect(formatOptions({ value }).value).toBe(expected);
});

test.for([
  [{ password: 'a1', authToken: 'b2', 'fs.azure.account.key.x': 'c3' }, ['a1', 'b2', 'c3']],
  [{ headers: { Authorization: 'Bearer a1', accept: 'text/csv' } }, ['Bearer a1']],
  [{ url: new URL('postgres://ann:a%40b@db/x?ssl=on&api_key=c3') }, ['c3', 'a%40b', 'a@b']],
  [{ url: 'jdbc:sqlserver://db;user=ann;password={a;b};x=1' }, ['a;b']],
  [{ 'kafka.sasl.jaas.config': 'Login required username="ann" password="a b";' }, ['a b']],
  [{ headers: ['Accept: text/csv', 'X-Api-Key: a1'] }, ['a1']],
  [{ author: 'Ann', tokenizer: 'bpe', maxTokens: 100, tokenFile: '/t', authType: 'basic' }, []],
])('the credentials in %o are %o', ([options, expected]) => {
  expect(findCredentials(options, false)).toEqual(expected);
});

test('the plugin recognizes the same credential names', () => {
  const path = '../../spark/src/main/scala/tsudf/spark/datasource/Credentials.scala';
  const source = readFileSync(new URL(path, import.meta.url), 'utf8').replace(/" \+\s+"/g, '');
  expect(/val Keywords =\s+"(.*)"/.exec(source)[1]).toBe(KEYWORDS);
  expect(/val DescriptiveSuffix =\s+"(.*)"/.exec(source)[1]).toBe(DESCRIPTIVE_SUFFIX);
});

test('an error that quotes only the token of a header or the value of a cookie is masked', async () => {
  const credentials = new Credentials();
  const headers = { authorization: 'Bearer t0k3n-t0k3n', cookie: 'lang=en; id=c00k13-c00k13' };
  credentials.add({ options: { headers } });
  const error = new SparkError('t0k3n-t0k3n and c00k13-c00k13 expired, lang en', {});
  expect((await credentials.redactError(error)).message).toBe(
    '[secret] and [secret] expired, lang en',
  );
});

test.for([
  [() => formatOptions({ pageSize: 1, pagesize: 2 }), 'both pageSize and pagesize'],
  [() => createReadRelation({ format: 'tsudf', schema: 'n INT' }, false), 'Remove schema'],
  [() => createWritePlan({}, { format: 'tsudf', partitionBy: ['n'] }), 'has no partitionBy'],
  [() => createWriteStreamPlan({}, { format: 'tsudf', partitionBy: ['n'] }), 'has no partitionBy'],
  [() => createReadRelation('a.json', false), 'read takes an object'],
  [() => createReadRelation({ header: true }, false), 'read has no option header'],
  [() => createReadRelation({ watermark: {} }, false), 'read has no option watermark'],
  [() => createReadRelation({ watermark: 'ts' }, true), 'watermark must be like'],
  [
    () => createReadRelation({ watermark: { column: 'ts', delay: 5 } }, true),
    'watermark.delay must be',
  ],
  [() => createReadRelation({ table: 't', schema: 'n INT' }, false), 'its own format and schema'],
  [() => createReadRelation({ options: { ids: new Set() } }, false), 'The option ids has a value'],
  [() => createWritePlan({}, { path: 'a', table: 'b' }), 'path or table, not both'],
  [() => createWritePlan({}, { path: '' }), 'a string that is not empty'],
  [() => createWritePlan({}, { mode: 'replace' }), "not 'replace'"],
  [() => createWritePlan({}, { partitionBy: 'day' }), 'partitionBy must be an array'],
  [() => createWriteStreamPlan({}, { trigger: '5 seconds' }), 'trigger must be'],
  [() => toSqlList('abc'), 'toSqlList takes an array'],
  [
    () => createSqlPlan('? IN ?', [1, toSqlList([1, 'a'])]),
    'value 2: it mixes numbers with Strings',
  ],
])('invalid input %# is refused', ([create, message]) => {
  expect(create).toThrow(message);
});
