// The properties of a type that decide how a call runs, and the type checks of a stage's columns.
import { createProtocolError } from '../../common/index.ts';
import { matchesType } from '../../converters/index.ts';
import {
  type FieldSpec,
  formatSqlType,
  getChildTypes,
  getNumericKind,
  type TypeSpec,
} from '../../sdk/types/index.ts';

export const BOOLEAN: TypeSpec = { kind: 'boolean', nullable: true };
export const INT: TypeSpec = { kind: 'int', nullable: true };
export const LONG: TypeSpec = { kind: 'long', nullable: true };

const PRIMITIVE_KINDS = new Set(['boolean', 'byte', 'short', 'int', 'long', 'float', 'double']);
const BINARY_KINDS = new Set(['binary', 'variant', 'geometry', 'geography']);
const COMPOSITE_KINDS = new Set(['array', 'map', 'struct', 'calendarInterval']);

/** Returns true for numbers and booleans, whose conversion is too fast to be timed separately. */
export function isPrimitive(type: TypeSpec): boolean {
  return (PRIMITIVE_KINDS.has(type.kind) && !type.codec) || getNumericKind(type) !== undefined;
}

/** Returns true if a function can mutate a value of this type. A timestamp may be a Date. */
export function isMutable({ kind, codec }: TypeSpec): boolean {
  return !!codec || BINARY_KINDS.has(kind) || COMPOSITE_KINDS.has(kind) || kind === 'timestamp';
}

/**
 * Returns true if a value contains a view of its column, so that mutating it changes the column.
 */
export function isView(type: TypeSpec): boolean {
  return (type.kind === 'array' && type.as === 'typedArray') || getChildTypes(type).some(isView);
}

/** Returns true if every value takes the same few bytes. */
export function isFixedWidth({ kind }: TypeSpec): boolean {
  return !BINARY_KINDS.has(kind) && !COMPOSITE_KINDS.has(kind) && kind !== 'string';
}

/**
 * `subject` starts the error message. `actual` is absent if the request names no existing column.
 */
export function checkColumnType(
  subject: string,
  expected: TypeSpec,
  actual: TypeSpec | undefined,
): void {
  if (!actual) throw createProtocolError(`${subject} does not exist.`);
  if (matchesType(expected, actual)) return;
  throw createProtocolError(
    `${subject} is ${formatSqlType(actual)}, but must be ${formatSqlType(expected)}.`,
  );
}

/** Checks the column that a CallList field such as `group_column` names, if the field is set. */
export function checkOptionalColumn(
  role: string,
  expected: TypeSpec,
  fields: readonly FieldSpec[],
  index: number | undefined,
): void {
  if (index !== undefined) checkColumnType(`The ${role} column`, expected, fields[index]?.type);
}
