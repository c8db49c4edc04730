import type { FieldSpec } from '../../sdk/types/index.ts';

/** Formats one result incrementally. Each method returns the next text to print. */
export interface ResultFormatter {
  formatRows(rows: unknown[][]): string;
  finish(): string;
}

export type CreateFormatter = (fields: FieldSpec[]) => ResultFormatter;

export function formatRowCount(rowCount: number): string {
  return `(${rowCount} ${rowCount === 1 ? 'row' : 'rows'})\n\n`;
}
