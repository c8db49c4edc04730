import type { FieldSpec } from '../../sdk/types/index.ts';
import { type Cells, getDisplayWidth, toCells, toHeaderCells } from './cells.ts';
import { formatRowCount, type ResultFormatter } from './formatter.ts';
import { createRecordFormatter } from './vertical.ts';

/** Column widths are computed per page of rows, so that a long result is never fully buffered. */
const PAGE_ROW_COUNT = 1000;
const NUMERIC_KINDS = new Set(['byte', 'short', 'int', 'long', 'float', 'double', 'decimal']);
const COLUMN_SEPARATOR = ' │ ';

/** If the first page of several columns is wider than `maxWidth`, the vertical layout is used. */
export function createTableFormatter(fields: FieldSpec[], maxWidth = Infinity): ResultFormatter {
  const header = toHeaderCells(fields);
  const formatRecord = createRecordFormatter(fields);
  const pendingRows: Cells[] = [];
  let widths: number[] = [];
  let isVertical: boolean | undefined;
  let rowCount = 0;

  const formatPage = (rows: Cells[]): string => {
    const newWidths = fields.map((_, i) =>
      Math.max(widths[i] ?? 0, getColumnWidth([header, ...rows], i)),
    );
    const totalWidth = newWidths.reduce((sum, width) => sum + COLUMN_SEPARATOR.length + width);
    isVertical ??= fields.length > 1 && rows.length > 0 && totalWidth > maxWidth;
    if (isVertical) {
      return rows.map((cells, i) => formatRecord(cells, rowCount - rows.length + i + 1)).join('');
    }
    const hasWidthChanged = newWidths.some((width, i) => width !== widths[i]);
    widths = newWidths;
    const formatCells = (cells: Cells): string => formatRow(cells, widths, fields);
    const separator = `${widths.map((width) => '─'.repeat(width)).join('─┼─')}\n`;
    return (
      (hasWidthChanged ? formatCells(header) + separator : '') + rows.map(formatCells).join('')
    );
  };

  return {
    formatRows(rows) {
      rowCount += rows.length;
      for (const row of rows) pendingRows.push(toCells(row, fields));
      return pendingRows.length < PAGE_ROW_COUNT ? '' : formatPage(pendingRows.splice(0));
    },
    finish: () => formatPage(pendingRows) + formatRowCount(rowCount),
  };
}

function getColumnWidth(rows: Cells[], columnIndex: number): number {
  let width = 0;
  for (const line of rows.flatMap((cells) => cells[columnIndex]!)) {
    width = Math.max(width, getDisplayWidth(line));
  }
  return width;
}

function formatRow(cells: Cells, widths: number[], fields: FieldSpec[]): string {
  const height = Math.max(...cells.map((lines) => lines.length));
  const padLine = (line: string, columnIndex: number): string => {
    const space = ' '.repeat(widths[columnIndex]! - getDisplayWidth(line));
    if (NUMERIC_KINDS.has(fields[columnIndex]!.type.kind)) return space + line;
    return columnIndex === widths.length - 1 ? line : line + space;
  };
  const formatLine = (lineIndex: number): string =>
    `${cells.map((lines, columnIndex) => padLine(lines[lineIndex] ?? '', columnIndex)).join(COLUMN_SEPARATOR)}\n`;
  return Array.from({ length: height }, (_, lineIndex) => formatLine(lineIndex)).join('');
}
