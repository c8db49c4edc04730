import { stringify } from 'csv-stringify/sync';
import type { FieldSpec } from '../../sdk/types/index.ts';
import type { ResultFormatter } from './formatter.ts';
import { toText } from './values.ts';

/** RFC 4180 with a header. NULL is an empty field, and an empty string is `""`. */
export function createCsvFormatter(fields: FieldSpec[], escapeFormulas: boolean): ResultFormatter {
  let escapedCount = 0;
  const escapeFormula = (text: string): string => {
    if (!escapeFormulas || !isFormula(text)) return text;
    escapedCount++;
    return `'${text}`;
  };
  const formatCell = (value: unknown, columnIndex: number): string | null => {
    const { type } = fields[columnIndex]!;
    if (value === null) return null;
    return type.kind === 'string' ? escapeFormula(value as string) : toText(value, type);
  };
  const pendingHeader: (string | null)[][] = [fields.map(({ name }) => escapeFormula(name))];
  return {
    formatRows: (rows) =>
      stringify([...pendingHeader.splice(0), ...rows.map((row) => row.map(formatCell))], {
        // Semicolons and tabs are quoted too, since a spreadsheet may use them as separators.
        quoted_match: /^$|^\s|\s$|[\r\t;]/,
      }),
    finish() {
      if (escapedCount > 0) {
        console.error(
          `tsudf: prepended ' to ${escapedCount} text value(s) that a spreadsheet would evaluate as a formula. ` +
            '--no-escape-formulas disables this.',
        );
      }
      return '';
    },
  };
}

/**
 * Returns true if a spreadsheet would evaluate `text`. A signed number or a lone sign is harmless.
 * Leading apostrophes are ignored, so removing one from an escaped value always restores the
 * original.
 */
function isFormula(text: string): boolean {
  const unprefixed = text.replace(/^'+/, '').trimStart();
  return /^[=+\-@＝＋－＠]/.test(unprefixed) && !/^[+-](\d+(\.\d+)?)?$/.test(unprefixed);
}
