import { createDuplicateColumnError } from '../../client/index.ts';
import type { FieldSpec } from '../../sdk/types/index.ts';
import type { ResultFormatter } from './formatter.ts';
import { formatJsonObject, toJson } from './values.ts';

/** JSON Lines: an object for each row. */
export function createJsonFormatter(fields: FieldSpec[]): ResultFormatter {
  const names = fields.map(({ name }) => name);
  const duplicateName = names.find((name, i) => names.indexOf(name) !== i);
  if (duplicateName !== undefined) throw createDuplicateColumnError(duplicateName);
  const formatLine = (row: unknown[]): string =>
    `${formatJsonObject(fields.map(({ name, type }, i) => [name, toJson(row[i], type)]))}\n`;
  return { formatRows: (rows) => rows.map(formatLine).join(''), finish: () => '' };
}
