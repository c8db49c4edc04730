import type { CreateFormatter } from './formatter.ts';

export const FORMATS = ['auto', 'table', 'vertical', 'json', 'csv'] as const;
export type Format = (typeof FORMATS)[number];

export async function loadFormatter(
  format: Format,
  escapeFormulas: boolean,
): Promise<CreateFormatter> {
  if (format === 'json') return (await import('./json.ts')).createJsonFormatter;
  if (format === 'vertical') return (await import('./vertical.ts')).createVerticalFormatter;
  if (format === 'csv') {
    const { createCsvFormatter } = await import('./csv.ts');
    return (fields) => createCsvFormatter(fields, escapeFormulas);
  }
  const { createTableFormatter } = await import('./table.ts');
  // A pipe has no `columns`, and a terminal's can change between statements.
  return (fields) =>
    createTableFormatter(fields, (format === 'auto' && process.stdout.columns) || Infinity);
}
