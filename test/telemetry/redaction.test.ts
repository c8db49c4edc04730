import { inspect } from 'node:util';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { createRedact } from '../../src/telemetry/index.ts';
import { harness } from '../../src/testing/index.ts';
import { SEEDED } from '../support/samples.ts';

const encode = (text, encoding) => Buffer.from(text).toString(encoding);
const toUrl = (parts) => Object.assign(new URL('https://user@host.test/'), parts);

const encoders = {
  plain: (secret) => secret,
  'url.password': (secret) => toUrl({ password: secret }).password,
  'a query': (secret) => new URLSearchParams({ '': secret }).toString().slice(1),
  'lower-case percent escapes': (secret) =>
    encodeURIComponent(secret).replace(/%../g, (escape) => escape.toLowerCase()),
  JSON: (secret) => JSON.stringify(secret).slice(1, -1),
  'ASCII JSON': (secret) =>
    secret.replace(/\W/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  XML: (secret) =>
    secret.replace(/[&<>"']/g, (unit) => (unit === '&' ? '&amp;' : `&#${unit.charCodeAt(0)};`)),
  'a URL in JSON in JSON': (secret) =>
    JSON.stringify(JSON.stringify(encodeURI(secret))).slice(3, -3),
  base64: (secret) => encode(secret, 'base64').replace(/=+$/, ''),
  base64url: (secret) => encode(secret, 'base64url'),
  'base64 in a URL': (secret) => encodeURIComponent(encode(secret, 'base64').replace(/=+$/, '')),
  hex: (secret) => encode(secret, 'hex').toUpperCase(),
  'a list of bytes': (secret) => Buffer.from(secret).join(', '),
};
const secrets = fc.string({
  unit: fc.constantFrom(...'abcXYZ019 +/=%&@:"\'\\<é東🎉'),
  minLength: 6,
  maxLength: 60,
  size: 'max',
});

test.each(Object.entries(encoders))('a secret is masked as %s', async (_, encoder) => {
  await fc.assert(
    fc.property(secrets, (secret) => {
      expect(createRedact([secret])(`left(${encoder(secret)})right`)).toBe('left([secret])right');
    }),
    SEEDED,
  );
});

test.each(['base64', 'base64url'])('a secret is masked in %s at each alignment', (encoding) => {
  const secret = 'pa55?~>';
  for (const user of ['u', 'us', 'use']) {
    const masked = createRedact([secret])(`Basic ${encode(`${user}:${secret}`, encoding)}`);
    expect(masked).toMatch(/^Basic \w{2,5}\[secret\]=*$/);
  }
});

const KEY = 'Zq7Vw2Kx9Jm4Tb8Rn3Hy6Lp1Gd5Fs0';
const getParseError = (text) => {
  try {
    return JSON.parse(text);
  } catch (error) {
    return error.message;
  }
};

test('no part of a secret appears in a JSON.parse error, wherever the error is', () => {
  const redact = createRedact([KEY]);
  expect(redact(getParseError(KEY))).toBe('Unexpected token in "[secret]"... is not valid JSON');
  const messages = Array.from({ length: 12 }, (_, length) => ' '.repeat(length)).flatMap(
    (padding) => [
      getParseError(`[${' '.repeat(30)}?${padding}"${KEY}"]`),
      getParseError(`["${KEY}",${padding}?${' '.repeat(30)}]`),
    ],
  );
  const keyParts = Array.from({ length: KEY.length - 3 }, (_, index) =>
    KEY.slice(index, index + 4),
  );
  const containsKeyPart = (text) => keyParts.some((part) => text.includes(part));
  expect(messages.filter(containsKeyPart).length).toBeGreaterThan(5);
  expect(messages.map(redact).filter(containsKeyPart)).toEqual([]);
});

test.each([
  [KEY, KEY.slice(7, 19), '[secret]'],
  [KEY, `key ${KEY.slice(0, 5)}...`, 'key [secret]...'],
  [KEY, KEY.toLowerCase(), '[secret]'],
  [KEY, inspect(Buffer.from(KEY)), '<Buffer [secret]>'],
  [KEY, JSON.stringify(new TextEncoder().encode(KEY)), '{"0":[secret]}'],
  [KEY, encode(KEY, 'base64').replace(/.{12}/g, '$&\n'), '[secret]'],
  [`${KEY}\n`, KEY, '[secret]'],
  [encode(`user:${KEY}`, 'base64'), KEY, '[secret]'],
  [
    'postgres://app:s3%40t@db.test/main',
    'password s3@t or s3%40t',
    'password [secret] or [secret]',
  ],
  ['Server=db;Password=hunter2;', 'hunter2', '[secret]'],
  [`{"user":"app","password":"${KEY}"}`, KEY, '[secret]'],
])('the secret %j is masked in %j', (secret, text, expected) => {
  expect(createRedact([secret])(text)).toBe(expected);
});

test('other text is unchanged', () => {
  const text =
    'GET https://api.example.com/items?password=1 failed... at 2027-01-08 12:00:00 東京 \\d+ 100%';
  expect(createRedact([KEY, '', 'my-password-1', `https://api.example.com/${KEY}`])(text)).toBe(
    text,
  );
});

test('a long, repetitive secret is masked in a long text', () => {
  const secret = 'ab\\%41'.repeat(100_000);
  expect(createRedact([secret])(`(${secret})`)).toBe('([secret]…');
  expect(createRedact(['aaaa'])('aaaa '.repeat(20_000))).toBe('[secret] '.repeat(20_000));
});

test("a captured error's name, message and code are masked", async () => {
  const run = () => Promise.reject(Object.assign(new Error(btoa(KEY)), { name: KEY, code: KEY }));
  const f = harness(udf.scalar({ args: [], returns: t.int, onError: 'capture', run }), {
    secrets: { key: KEY },
  });
  expect((await f.call()).error).toEqual({
    name: '[secret]',
    message: '[secret]',
    code: '[secret]',
  });
});

test('every way of writing to stdout is captured and masked', async () => {
  const fs = process.getBuiltinModule('node:fs');
  const run = () => {
    fs.writeFileSync(1, KEY);
    fs.appendFileSync('/dev/stdout', KEY);
    return fs.writevSync(1, [Buffer.from(KEY)]);
  };
  const f = harness(udf.scalar({ args: [], returns: t.int, run }), { secrets: { key: KEY } });
  await f.call();
  expect(f.logs.map(({ message }) => message)).toEqual(Array(3).fill('[secret]'));
});
