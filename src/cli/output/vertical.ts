import type { FieldSpec } from '../../sdk/types/index.ts';
import { type Cells, getDisplayWidth, toCells, toHeaderCells } from './cells.ts';
import { formatRowCount, type ResultFormatter } from './formatter.ts';

/** A block for each row, with a line for each column. */
export function createVerticalFormatter(fields: FieldSpec[]): ResultFormatter {
  let rowCount = 0;
  const formatRecord = createRecordFormatter(fields);
  return {
    formatRows: (rows) =>
      rows.map((row) => formatRecord(toCells(row, fields), ++rowCount)).join(''),
    finish: () => formatRowCount(rowCount),
  };
}

export function createRecordFormatter(
  fields: FieldSpec[],
): (cells: Cells, rowNumber: number) => string {
  const names = toHeaderCells(fields).map((lines) => lines.join(' '));
  const width = Math.max(...names.map(getDisplayWidth));
  const labels = names.map((name) => `${name}${' '.repeat(width - getDisplayWidth(name))} │ `);
  const lineBreak = `\n${' '.repeat(width)} │ `;
  return (cells, rowNumber) =>
    `${`── row ${rowNumber} `.padEnd(width + 20, '─')}\n` +
    cells.map((lines, i) => `${labels[i]}${lines.join(lineBreak)}\n`).join('');
}
