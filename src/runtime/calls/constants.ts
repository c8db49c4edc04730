import { createRowReader, createRowWriter } from '../../converters/index.ts';
import { decodeBatch, encodeBatch } from '../../arrow/index.ts';
import type { SetupContext } from '../../sdk/functions/index.ts';
import type { FieldSpec } from '../../sdk/types/index.ts';
import { createProtocolError } from '../../common/index.ts';

/** Returns a batch of one row that has each field's default. */
export function encodeDefaults(fields: readonly FieldSpec[]): Uint8Array {
  const missingField = fields.find((field) => !field.default);
  if (missingField)
    throw new TypeError(`${missingField.name} has no default, and no value was given for it.`);
  const writer = createRowWriter(fields);
  writer.write(Object.fromEntries(fields.map((field) => [field.name, field.default!.value])));
  return encodeBatch({ length: 1, columns: writer.finish() });
}

/** Returns the defaults if `blob` is absent. */
export function decodeConstants(
  fields: readonly FieldSpec[],
  blob: Uint8Array | undefined,
): SetupContext['constants'] {
  if (fields.length === 0) return {};
  // `blob` is copied, because a value can be a view of it and another function may share it.
  const { length, columns } = decodeBatch(
    blob ? new Uint8Array(blob) : encodeDefaults(fields),
    fields,
  );
  if (length !== 1) throw createProtocolError(`The constants have ${length} rows, not 1.`);
  return createRowReader(fields, columns)(0) as SetupContext['constants'];
}
