// The values that each type accepts and rejects as results, and those that cannot be read.
import Big from 'big.js';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ValueError } from '../../src/converters/index.ts';
import { Decimal, t } from '../../src/sdk/index.ts';
import { SEEDED } from '../support/samples.ts';
import { writeColumn, roundTrip, readValues } from './support.ts';

const parseInstant = (text: string) => Temporal.Instant.from(text);
const parseDuration = (text: string) => Temporal.Duration.from(text);
const price = t.decimal(20, 2).asString();

test.each([
  [t.int, 7n, 7],
  [t.int, -0, 0],
  [t.long, 2 ** 53 - 1, 2n ** 53n - 1n],
  [t.long.asNumber(), -(2 ** 53) + 1, -(2 ** 53) + 1],
  [t.float, 0.1, Math.fround(0.1)],
  [t.int.nullable(), undefined, null],
  [t.void, undefined, null],
  [price, 1.005, '1.01'],
  [price, 1.025, '1.03'],
  [price, -0.125, '-0.13'],
  [price, -0.004, '0.00'],
  [price, '+1e3', '1000.00'],
  [price, 1e-300, '0.00'],
  [price, 10n ** 17n, '100000000000000000.00'],
  [price, new Big('2.345'), '2.35'],
  [t.decimal(9, 6).asNumber(), '-229.196852', -229.196852],
  [t.binary, Buffer.from('ab'), Uint8Array.of(97, 98)],
  [t.timestamp, new Date(-1), parseInstant('1969-12-31T23:59:59.999Z')],
  [t.timestamp.asDate(), parseInstant('+275760-09-13T00:00Z'), new Date(8.64e15)],
  [
    t.timestamp,
    parseInstant('2015-11-01T09:30Z').toZonedDateTimeISO('-08:00'),
    parseInstant('2015-11-01T09:30Z'),
  ],
  [t.timestamp.precision(9), new Temporal.Instant(-1n), new Temporal.Instant(-1n)],
  [t.date, Temporal.PlainDate.from('2024-02-29[u-ca=hebrew]'), new Temporal.PlainDate(2024, 2, 29)],
  [t.dayTimeInterval, parseDuration('P1WT25H'), parseDuration('P8DT1H')],
  [t.yearMonthInterval, parseDuration('-P14M'), parseDuration('-P1Y2M')],
  [t.array(t.float), Float32Array.of(1.5), [1.5]],
  [t.array(t.float).asTypedArray(), [1.5], Float32Array.of(1.5)],
  [t.map(t.string, t.int), { size: 1 }, new Map([['size', 1]])],
  [t.struct({ constructor: t.int.nullable() }), {}, { constructor: null }],
])('stores $1 as $2', (type, value, stored) => {
  expect(roundTrip(type, [value])).toEqual([stored]);
});

test.each([
  [t.int, 7.9, 'Cannot store 7.9 as INT: it is not an integer.'],
  [t.int, 2 ** 31, 'Cannot store 2147483648 as INT: it is out of range.'],
  [t.int, '7', "Cannot store '7' as INT: expected a number, not a string."],
  [t.int, NaN, 'NaN as INT'],
  [t.int, undefined, 'Add .nullable()'],
  [t.int, Promise.resolve(1), 'Await the promise.'],
  [t.byte, 128, 'TINYINT: it is out of range'],
  [t.short, -32_769, 'SMALLINT: it is out of range'],
  [t.long, 2n ** 63n, 'BIGINT: it is out of range'],
  [t.long, 2 ** 53, 'may have lost digits'],
  [t.float, 1e39, 'FLOAT: it is out of range'],
  [t.double, 1n, 'expected a number'],
  [t.boolean, 1, 'expected a boolean'],
  [t.void, 0, 'expected null'],
  [t.string, 'a\ud83d', 'an unpaired surrogate'],
  [t.string, 7, 'expected a string'],
  [t.binary, 'ab', 'expected a Uint8Array'],
  [t.decimal(3, 2), 9.995, '9.995 as DECIMAL(3,2): it is out of range'],
  [t.decimal(3, 2), new Decimal('12.5'), '12.5 as DECIMAL(3,2): it is out of range'],
  [t.decimal(20, 0), '99999999999999999999.5', 'out of range'],
  [t.decimal(20, 0), '1e999999999', 'out of range'],
  [price, Infinity, 'not a decimal number'],
  [price, '1,5', 'not a decimal number'],
  [t.date, new Date(0), 'expected a Temporal.PlainDate'],
  [t.date, '2024-01-01', 'expected a Temporal.PlainDate'],
  [t.timestamp, new Temporal.Instant(1n), '1970-01-01T00:00:00.000000001Z as TIMESTAMP'],
  [t.timestamp, new Date(NaN), 'it is an invalid Date'],
  [t.timestampNtz, new Date(0), 'expected a Temporal.PlainDateTime'],
  [t.time.precision(0), new Temporal.PlainTime(1, 2, 3, 4), 'more than 0 digits'],
  [t.dayTimeInterval, parseDuration('P1M'), 'no fixed length'],
  [t.dayTimeInterval, parseDuration('PT0.000000001S'), 'finer than a microsecond'],
  [t.dayTimeInterval, parseDuration('P106751992D'), 'out of range'],
  [t.yearMonthInterval, parseDuration('P1M1D'), 'days or smaller units'],
  [t.array(t.int), Float64Array.of(1), 'Use Int32Array or a plain array'],
  [t.array(t.int), new Set([1]), 'expected an array'],
  [t.map(t.float, t.int), new Map([[1, 1]]).set(1 + 1e-12, 2), 'two of its keys are the same'],
  [t.map(t.binary, t.int), new Map([0, 1].map((n) => [Uint8Array.of(7), n])), 'two of its keys'],
  [t.map(t.string, t.int), new Map([[null, 1]]), 'null as STRING at key'],
  [t.struct({ a: t.int }), [1], 'expected an object'],
  [t.geometry(4326), { srid: 0, wkb: new Uint8Array(0) }, 'its SRID is 0'],
  [
    t.struct({ 'all items': t.array(t.map(t.string, t.struct({ n: t.int }))) }),
    { 'all items': [{}, { k: { n: 1.5 } }] },
    `Cannot store 1.5 as INT at ["all items"][1]['k'].n: it is not an integer.`,
  ],
  [t.timestamp, new Temporal.PlainDate(2027, 1, 8), 'not an instance of Temporal.PlainDate.'],
  [t.double, new Decimal(1), 'expected a number, not an instance of Decimal.'],
  [t.string, new (class Money {})(), 'expected a string, not an instance of Money.'],
  [t.string, { a: 1 }, 'expected a string, not a plain object.'],
  [
    t.struct({ a: t.int.nullable(), b: t.int, c: t.int }),
    { b: 1, c: [] },
    'at c: expected a number, not an array.',
  ],
  [
    t.struct({ a: t.array(t.int), b: t.struct({ c: t.int, d: t.int }) }),
    { a: [1], b: { c: 1 } },
    'at b.d:',
  ],
])('rejects $1: $2', (type, value, message) => {
  expect(() => writeColumn(type, [value])).toThrow(ValueError);
  expect(() => writeColumn(type, [value])).toThrow(message);
});

describe('a value that JavaScript cannot represent is an error', () => {
  test.each([
    [t.long, 2n ** 53n, t.long.asNumber(), 'the BIGINT 9007199254740992 at c'],
    [t.decimal(20, 2), '90071992547409.93', t.decimal(20, 2).asNumber(), 'Remove .asNumber()'],
    [t.timestamp, new Temporal.Instant(1000n), t.timestamp.asDate(), 'only millisecond precision'],
    [t.array(t.int.nullable()), [1, null], t.array(t.int), 'NULL as INT at c[]'],
    [t.array(t.int.nullable()), [null], t.array(t.int).asTypedArray(), 'NULL as INT at c[]'],
    [t.struct({ a: t.int.nullable() }), {}, t.struct({ a: t.int }), 'NULL as INT at c.a'],
  ])('$3', (written, value, read, message) => {
    expect(() => roundTrip(written, [value], read)).toThrow(message);
  });

  test.each([
    [t.long, 2n ** 63n - 1n, t.timestamp, 'supports only'],
    [t.long, -(2n ** 63n), t.timestampNtz, 'supports only'],
    [t.long, 9_000_000_000_000_000_000n, t.timestamp.asDate(), 'supports only'],
    [t.int, 2 ** 31 - 1, t.date, 'supports only'],
    [t.long, -1n, t.time, 'not within a day'],
    [t.binary, Uint8Array.of(0x61, 0xff), t.string, "X'61FF' at c: it is not valid UTF-8"],
  ])('$1: $3', (written, value, read, message) => {
    const column = { ...writeColumn(written, [value]), type: read.spec };
    expect(() => readValues(read, column)).toThrow(message);
  });

  test('two rows that split a character', () => {
    const halves = writeColumn(t.binary, [Uint8Array.of(0xc3), Uint8Array.of(0xa9)]);
    expect(() => readValues(t.string, { ...halves, type: t.string.spec })).toThrow("X'C3'");
  });
});

test('a number rounds half-up from its decimal text', () => {
  const numbers = fc.oneof(
    fc.double({ min: -1e20, max: 1e20, noNaN: true }),
    fc.tuple(fc.maxSafeInteger(), fc.nat(20)).map(([n, e]) => Number(`${n}e-${e}`)),
    fc.tuple(fc.integer(), fc.nat(9)).map(([n, e]) => Number(`${n}5e-${e}`)),
  );
  const property = fc.property(numbers, fc.nat(17), (number, scale) => {
    const [stored] = roundTrip(t.decimal(38, scale), [number]);
    expect(stored.eq(new Big(String(number)).round(scale, Big.roundHalfUp))).toBe(true);
  });
  return fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test('a Decimal rejects operators, which would lose digits or concatenate strings', () => {
  const [value] = roundTrip(t.decimal(5, 2), ['1.10']);
  expect(() => value + 1).toThrow('lt(), plus()');
  expect(() => value.times(2) < 3).toThrow(TypeError);
  expect(`${value.times(3)}`).toBe('3.3');
  expect(JSON.stringify(value)).toBe('"1.1"');
});

describe('VARIANT', () => {
  test('keeps the values that JSON cannot represent', () => {
    const values = [
      [2n ** 63n - 1n, 10n ** 37n, new Decimal('0.1234567890123456789012345'), 1e300, -0, NaN],
      [0.1 + 0.2, 2 ** 53, 5e-324, Uint8Array.of(1, 2), null, 'x'.repeat(70_000)],
      [new Temporal.PlainDate(1, 1, 1), new Temporal.Instant(-1000n)],
      new Temporal.PlainDateTime(2024, 2, 29, 1, 2, 3, 4, 5),
      Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`key ${i}`, i])),
    ];
    expect(roundTrip(t.variant, values)).toEqual(values);
  });

  test('converts other objects as JSON.stringify does', () => {
    const value = { url: new URL('https://a.example/'), gone: undefined, list: [undefined] };
    expect(roundTrip(t.variant, [value])).toEqual([JSON.parse(JSON.stringify(value))]);
    const raw = ['12345678901234567890', '0.5', '"a"'].map((json) => JSON.rawJSON(json));
    expect(roundTrip(t.variant, [{ toJSON: () => raw }])).toEqual([
      [12345678901234567890n, 0.5, 'a'],
    ]);
  });

  test('rejects what it cannot represent', () => {
    const cycle = [];
    cycle.push(cycle);
    expect(() => writeColumn(t.variant, [cycle])).toThrow('it contains itself');
    expect(() => writeColumn(t.variant, [{ a: [new Set()] }])).toThrow(
      'at a[0]: an instance of Set has no JSON form',
    );
    expect(() => writeColumn(t.variant, [10n ** 38n])).toThrow('more than 38 digits');
  });
});
