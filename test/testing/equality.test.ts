import { expect, test } from 'vitest';
import { Decimal } from '../../src/sdk/index.ts';
import '../../src/testing/index.ts';

const { Duration, Instant, PlainDate, PlainDateTime, PlainTime } = Temporal;
const MATCHERS = ['toEqual', 'toStrictEqual', 'toMatchObject'];
const WRAPPERS = [
  (a) => a,
  (a) => [{ a }],
  (a) => ({ map: new Map([[1, { a }]]) }),
  (a) => new Map([[a, 1]]),
];

test.for([
  (n) => new Instant(BigInt(n)),
  (n) => new PlainDate(2027, 1, n),
  (n) => new PlainTime(0, 0, 0, 0, 0, n),
  (n) => new PlainDateTime(2027, 1, 1, n),
  (n) => Duration.from({ months: n }),
  (n) => new Decimal(`1.${'1'.repeat(n)}`),
  (n) => new Date(n),
  (n) => new Uint8Array(n),
  (n) => new Float32Array([n]),
  (n) => new URL(`https://example.com/${n}`),
])('every matcher tells two values apart: %s', (create) => {
  for (const matcher of MATCHERS) {
    for (const wrap of WRAPPERS) {
      expect(wrap(create(1)))[matcher](wrap(create(1)));
      for (const actual of [create(2), {}, String(create(1))])
        expect(() => expect(wrap(actual))[matcher](wrap(create(1)))).toThrow('expected');
    }
  }
});

test("a Temporal value still matches an object of its fields, and a matcher's class", () => {
  const date = new PlainDate(2027, 1, 8);
  expect({ date }).toMatchObject({ date: { year: 2027 } });
  expect({ date }).toMatchObject({ date: expect.any(PlainDate) });
});
