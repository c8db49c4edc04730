import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createReader, createWriter } from '../../src/converters/index.ts';
import { decodeStream, takeRows } from '../../src/arrow/index.ts';
import { t } from '../../src/sdk/index.ts';
import {
  generateSamples,
  leafTypes,
  toNullable,
  SEEDED,
  arbitraryTexts,
  evaluateType,
} from '../support/samples.ts';
import {
  writeColumn,
  arbitraryColumns,
  roundTrip,
  encodeColumnStream,
  readValues,
} from './support.ts';

test.each(leafTypes)('$sql is unchanged, including its extreme values', async (sampled) => {
  const values = (await generateSamples(toNullable(sampled).values, 1000)).map(({ js }) => js);
  const actual = roundTrip(evaluateType(toNullable(sampled)), values);
  expect(actual).toEqual(values);
  expect(actual).not.toEqual(values.toReversed());
});

test('nested values are unchanged', () => {
  const property = fc.property(arbitraryColumns, ({ type, values }) => {
    expect(roundTrip(type, values)).toEqual(values);
  });
  return fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('any rows can be taken from a column', () => {
  const property = fc.property(arbitraryColumns, fc.array(fc.nat()), ({ type, values }, picks) => {
    const rows = values.length ? picks.map((pick) => pick % values.length) : [];
    const taken = decodeStream(encodeColumnStream(takeRows(writeColumn(type, values), rows)))
      .batches[0];
    expect(readValues(type, taken.columns[0])).toEqual(rows.map((row) => values[row]));
  });
  return fc.assert(property, SEEDED);
});

test('a writer retains nothing of rejected values, truncated rows or earlier batches', () => {
  const property = fc.property(arbitraryColumns, fc.nat(), ({ type, values }, seed) => {
    // The first field is stored before the second is rejected.
    const pair = t.struct({ value: type, count: t.int });
    const rows = values.map((value, count) => ({ value, count }));
    const writer = createWriter(pair.spec);
    writer.writeAll(rows);
    const first = writer.finish();
    for (const row of rows.toReversed()) {
      expect(() => writer.write({ ...row, count: 0.5 })).toThrow('at count');
      writer.write(row);
    }
    const keptCount = seed % (rows.length + 1);
    writer.truncate(keptCount);
    writer.writeAll(rows);
    expect(readValues(pair, writer.finish())).toEqual([
      ...rows.toReversed().slice(0, keptCount),
      ...rows,
    ]);
    expect(readValues(pair, first)).toEqual(rows);
  });
  return fc.assert(property, SEEDED);
});

test('text has the same bytes as if each row were encoded alone, read in any order', () => {
  const repeated = fc.tuple(arbitraryTexts, fc.constantFrom(1, 1, 1, 40, 3000));
  const rows = fc.array(fc.option(repeated.map(([text, times]) => text.repeat(times))), {
    maxLength: 60,
    size: 'max',
  });
  const property = fc.property(rows, fc.array(fc.nat()), (values, picks) => {
    const column = writeColumn(t.string.nullable(), values);
    const read = createReader(t.string.nullable().spec, column);
    for (const row of [...values.keys(), ...picks.map((pick) => pick % values.length)]) {
      if (Number.isNaN(row)) continue;
      const bytes = column.data.subarray(column.offsets[row], column.offsets[row + 1]);
      expect(Buffer.from(values[row] ?? '').equals(bytes)).toBe(true);
      expect(read(row)).toBe(values[row]);
    }
  });
  return fc.assert(property, SEEDED);
});

test('a type may nest 64 levels deep, and no deeper', () => {
  let [type, value] = [t.int, 7];
  for (let depth = 0; depth < 64; depth++)
    [type, value] = [t.map(t.int, type), new Map([[1, value]])];
  expect(roundTrip(type, [value])).toEqual([value]);
  expect(() => t.array(type)).toThrow('at most 64 levels');
});

test('strings of mixed lengths and scripts are read in any order', () => {
  const mixedTexts = fc
    .tuple(fc.constantFrom('a', 'é', '\uFEFF東', '🎉'), fc.constantFrom(0, 1, 20, 300, 12_000))
    .map(([unit, count]) => unit.repeat(count));
  const rowIndexes = fc.array(fc.nat(), { maxLength: 30 });
  return fc.assert(
    fc.property(
      fc.array(mixedTexts, { minLength: 1, maxLength: 30, size: 'max' }),
      rowIndexes,
      (values, indexes) => {
        const read = createReader(t.string.spec, writeColumn(t.string, values));
        const rows = [...values.keys(), ...indexes.map((index) => index % values.length)];
        expect(rows.filter((row) => read(row) !== values[row])).toEqual([]);
      },
    ),
    SEEDED,
  );
});
