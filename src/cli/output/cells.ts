// The text of values, as the table and the vertical layout show it.
import stringWidth from 'string-width';
import type { FieldSpec } from '../../sdk/types/index.ts';
import { escapeControlCharacters } from './escape.ts';
import { toText } from './values.ts';

/** A wider cell overflows its column, so that it does not widen every other row. */
const MAX_COLUMN_WIDTH = 120;

/** The lines of each cell of a row. */
export type Cells = string[][];

export function toCells(row: unknown[], fields: FieldSpec[]): Cells {
  return row.map((value, i) =>
    splitLines(value === null ? 'NULL' : toText(value, fields[i]!.type)),
  );
}

export function toHeaderCells(fields: FieldSpec[]): Cells {
  return fields.map(({ name }) => splitLines(name));
}

export function getDisplayWidth(line: string): number {
  // `stringWidth` is slow, and a line of this length is certain to exceed the maximum.
  return line.length > 20 * MAX_COLUMN_WIDTH
    ? MAX_COLUMN_WIDTH
    : Math.min(stringWidth(line), MAX_COLUMN_WIDTH);
}

function splitLines(text: string): string[] {
  return escapeControlCharacters(text).split('\n');
}
