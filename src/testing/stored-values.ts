// Spark knows no codec and no schema. So the harness groups, sorts and keeps values in their stored
// form, and converts them where a test passes or receives them.
import { createReader, createWriter } from '../converters/index.ts';
import { type TypeSpec, withRawNull } from '../sdk/types/index.ts';

/**
 * Returns the type of the stored form. Spark passes NULL at any depth, and the runtime then skips
 * the call or raises an error.
 */
export function toNullableType(declared: TypeSpec): TypeSpec {
  const type = { ...declared, codec: undefined, schema: undefined };
  if (type.kind === 'array')
    return { kind: 'array', element: toNullableType(type.element), nullable: true };
  if (type.kind === 'map') {
    const key = { ...toNullableType(type.key), nullable: false };
    return { ...type, key, value: toNullableType(type.value), nullable: true };
  }
  if (type.kind !== 'struct') return { ...type, nullable: true };
  const fields = type.fields.map((field) => ({ ...field, type: toNullableType(field.type) }));
  return { ...type, fields, nullable: true };
}

/** Like `toNullableType`, for reading a value that is written again. It keeps a variant's JSON null. */
export function toLosslessType(type: TypeSpec): TypeSpec {
  return withRawNull({ name: '', type: toNullableType(type) }).type;
}

/** Returns the stored form `value` as a function receives it. */
export function fromStoredValue(type: TypeSpec, value: unknown): unknown {
  return convertValue(value, toNullableType(type), { ...type, nullable: true });
}

/** Writes `value` as `writtenType`, and reads it as `readType`. */
export function convertValue(value: unknown, writtenType: TypeSpec, readType: TypeSpec): unknown {
  const writer = createWriter(writtenType);
  writer.write(value);
  return createReader(readType, writer.finish())(0);
}
