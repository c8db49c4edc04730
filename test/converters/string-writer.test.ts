import { expect, test } from 'vitest';
import { createReader, createWriter } from '../../src/converters/index.ts';
import { t } from '../../src/sdk/index.ts';

const { spec } = t.string.nullable();
const validValues = Array.from({ length: 100 }, (_, i) => (i % 7 ? `é🎉${i}` : null));

function readValues(column) {
  const read = createReader(spec, column);
  return Array.from({ length: column.length }, (_, row) => read(row));
}

test('writeAll writes many strings after a single one', () => {
  const writer = createWriter(spec);
  writer.write('first');
  writer.writeAll(validValues);
  expect(readValues(writer.finish())).toEqual(['first', ...validValues]);
});

test.each([
  ['a pair that is split between rows', ['a\ud83c', '\udf89b'], 'unpaired surrogate'],
  ['a long malformed string', [`${'x'.repeat(300)}\ud83c`], 'unpaired surrogate'],
  ['a malformed string before a long one', ['\ud83c', 'x'.repeat(300)], 'unpaired surrogate'],
  ['a pair that is split around a NULL', ['a\ud83c', null, '\udf89b'], 'unpaired surrogate'],
  ['a symbol', [Symbol('a')], 'expected a string'],
  ['a number', [1], 'expected a string'],
])('writeAll keeps exactly the rows before %s', (_, invalidValues, message) => {
  const writer = createWriter(spec);
  expect(() => writer.writeAll([...validValues, ...invalidValues, 'last'])).toThrow(message);
  expect(readValues(writer.finish())).toEqual(validValues);
});

test('writeAll keeps the order of short, long and NULL values across windows', () => {
  const values = Array.from({ length: 3000 }, (_, i) =>
    i % 13 ? `${i}é🎉`.repeat(i % 101 ? i % 9 : 80) : null,
  );
  const writer = createWriter(spec);
  writer.writeAll(values);
  expect(readValues(writer.finish())).toEqual(values);
});
