import * as fc from 'fast-check';
import { type Column, decodeStream, encodeStream } from '../../src/arrow/index.ts';
import { createReader, createWriter } from '../../src/converters/index.ts';
import type { Type } from '../../src/sdk/index.ts';
import type { TypeSpec } from '../../src/sdk/types/index.ts';
import { anyTypes, evaluateType } from '../support/samples.ts';

export const arbitraryColumns = anyTypes.chain((sampled) =>
  fc
    .array(sampled.values, { maxLength: 20 })
    .map((samples) => ({ type: evaluateType(sampled), values: samples.map(({ js }) => js) })),
);

export function writeColumn({ spec }: Type, values: unknown[], wire?: TypeSpec) {
  const writer = createWriter(spec, wire);
  for (const value of values) writer.write(value);
  return writer.finish();
}

export function encodeColumnStream(column: Column) {
  const fields = [{ name: 'c', type: column.type }];
  return encodeStream(fields, [{ length: column.length, columns: [column] }]);
}

export function readValues({ spec }: Type, column: Column) {
  const read = createReader(spec, column, 'c');
  return Array.from({ length: column.length }, (_, row) => read(row));
}

/**
 * Writes values as one type, passes them through Arrow's stream format, and reads them as another.
 */
export function roundTrip(type: Type, values: unknown[], readAs = type) {
  return readValues(
    readAs,
    decodeStream(encodeColumnStream(writeColumn(type, values))).batches[0].columns[0],
  );
}
