import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../test/support/process.ts';
import type { Sections } from '../suites/suite.ts';

const DOCS_DIRECTORY = join(ROOT, 'docs');
export const PAGE_PATH = join(DOCS_DIRECTORY, 'performance.md');

/** Wraps `formatValue` so that a missing value becomes an empty cell. */
const createFormatter = (formatValue: (value: number) => string) => (value?: number) =>
  value === undefined || Number.isNaN(value) ? '' : formatValue(value);

export const formatCount = createFormatter((value) => Math.round(value).toLocaleString('en-US'));
export const formatSeconds = createFormatter((value) =>
  value.toFixed(value < 0.1 ? 3 : value < 10 ? 2 : 1),
);
export const formatMilliseconds = createFormatter(
  (value) => `${(value * 1000).toFixed(value < 0.01 ? 1 : 0)} ms`,
);
export const formatMebibytes = createFormatter((bytes) => `${formatCount(bytes / 2 ** 20)} MiB`);
export const formatRatio = createFormatter((value) => `${value.toFixed(value < 10 ? 2 : 0)}x`);

/** Formats a Markdown table. The first column is left-aligned, and the others are right-aligned. */
export function formatTable<Row>(
  rows: Row[],
  columns: Record<string, (row: Row) => string>,
): string {
  const titles = Object.keys(columns);
  const cells = rows.map((row) => Object.values(columns).map((cell) => cell(row)));
  const alignments = titles.map((_, i) => (i === 0 ? '---' : '--:'));
  return [titles, alignments, ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

/** Writes each section between its marker comments, or to a file if its name has an extension. */
export function writeSections(sections: Sections): void {
  let page = readFileSync(PAGE_PATH, 'utf8');
  for (const [name, text] of Object.entries(sections)) {
    const sectionPattern = new RegExp(`(?<=<!-- bench:${name} -->)[^]*?(?=<!-- /bench -->)`);
    if (name.includes('.')) writeFileSync(join(DOCS_DIRECTORY, name), text);
    else if (sectionPattern.test(page))
      page = page.replace(sectionPattern, () => `\n\n${text}\n\n`);
    else throw new Error(`${PAGE_PATH} has no marker comment for the section '${name}'.`);
  }
  writeFileSync(PAGE_PATH, page);
}
