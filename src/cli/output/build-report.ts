import type { BuildReport, SizedItem } from '../../bundler/index.ts';
import { formatSize } from './status-line.ts';

const MAX_LISTED_ITEMS = 15;

/** Returns the lines that `tsudf build` prints. A section that would be empty is omitted. */
export function formatBuildReport(report: BuildReport): string[] {
  const { moduleCount, codeSize, dataFiles, packages } = report;
  const formatSection = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];
  return [
    `Code: ${formatSize(codeSize)} in ${formatCount(moduleCount, 'module')}`,
    ...formatSection(`Packages: ${formatTotal(packages, 'package')}`, formatSizes(packages)),
    ...formatSection(`Data: ${formatTotal(dataFiles, 'file')}`, formatSizes(dataFiles)),
    ...formatSection(
      'Native addons, which a worker on any other platform must provide:',
      report.nativePackages.map(
        ({ name, platforms }) => `${name}: ${platforms.join(', ') || 'not built'}`,
      ),
    ),
    ...formatSection(
      "The project's native addons, which load only on their platform:",
      report.nativeFiles.map(
        ({ name, platforms }) => `${name}: ${platforms.join(', ') || 'unknown'}`,
      ),
    ),
    ...formatSection('External packages, which the worker must provide:', report.externalPackages),
    ...formatSection(
      'Left out, unless tsudf.include in package.json names them:',
      truncateList(report.withheldFiles.map(({ name, reason }) => `${name}: a ${reason}`)),
    ),
    ...formatSection('Not found, so importing them fails:', report.unresolvedSpecifiers),
  ];
}

function formatSizes(items: SizedItem[]): string[] {
  const rest = items.slice(MAX_LISTED_ITEMS);
  const restItem = { name: `${rest.length} more`, size: sumSizes(rest) };
  const rows = rest.length > 1 ? [...items.slice(0, MAX_LISTED_ITEMS), restItem] : items;
  return rows.map(({ name, size }) => `${formatSize(size).padStart(9)}  ${name}`);
}

function truncateList(lines: string[]): string[] {
  const restCount = lines.length - MAX_LISTED_ITEMS;
  return restCount > 1 ? [...lines.slice(0, MAX_LISTED_ITEMS), `${restCount} more`] : lines;
}

function formatTotal(items: SizedItem[], noun: string): string {
  return `${formatSize(sumSizes(items))} in ${formatCount(items.length, noun)}`;
}

function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function sumSizes(items: SizedItem[]): number {
  return items.reduce((sum, { size }) => sum + size, 0);
}
