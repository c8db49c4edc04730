import { styleText } from 'node:util';
import { isInPackage } from '../../../telemetry/index.ts';
import { escapeControlCharacters } from '../../output/escape.ts';
import {
  type Cost,
  type Costs,
  type FunctionCost,
  getInclusiveCost,
  type LineCost,
  sumCosts,
} from './costs.ts';

type ReadSource = (file: string) => readonly string[];

const MIN_REPEATED_SHARE = 0.25;
/** The cost of a cache lookup in the plugin. */
const LOOKUP_MS = 0.0002;
const BAR_WIDTH = 10;
const PARTIAL_BLOCKS = ' ▏▎▍▌▋▊▉█';
const CONTEXT_LINES = 2;
const MAX_PACKAGE_ROWS = 15;
const VALUE_WIDTH = 9;
const COLUMN_WIDTH = VALUE_WIDTH + 1 + BAR_WIDTH;

/**
 * Formats the user's files with the inclusive cost of each line, then the library functions with
 * the highest self cost.
 */
export function formatAnnotatedSource(costs: readonly LineCost[], readSource: ReadSource): string {
  if (costs.length === 0) return 'No samples were collected. Run the functions on more rows.';
  const total = sumCosts(costs);
  const getShare = ({ cpuMs, bytes }: Cost): number =>
    (cpuMs / total.cpuMs || 0) + (bytes / total.bytes || 0);
  const files = [...Map.groupBy(costs.filter(isUserCode), ({ file }) => file!)]
    .sort(([, a], [, b]) => getShare(getInclusiveCost(b)) - getShare(getInclusiveCost(a)))
    .map(([file, lines]) => [formatHeading(file), ...annotateFile(lines, readSource(file), total)]);
  const libraryRows = costs
    .filter((cost) => !isUserCode(cost) && getShare(cost) > 0)
    .sort((a, b) => getShare(b) - getShare(a))
    .slice(0, MAX_PACKAGE_ROWS)
    .map(
      (cost) =>
        `${formatCost(cost, total)}  ${escapeControlCharacters(cost.symbol)} ${styleText('dim', escapeControlCharacters(formatLocation(cost)))}`,
    );
  const sections =
    libraryRows.length > 0
      ? [...files, [formatHeading('packages and built-ins, excluding their calls'), ...libraryRows]]
      : files;
  return sections.map((lines) => lines.join('\n')).join('\n\n');
}

/** Formats one line per function, with the metrics that belong to no source line. */
export function formatFunctionSummary({ functions }: Costs): string {
  const lines = functions
    .toSorted((a, b) => b.userMs - a.userMs)
    .map((cost) => {
      const { udf, rowsIn, userMs, convertMs, peakBytes, cacheHits } = cost;
      return (
        `${styleText('bold', escapeControlCharacters(udf))}: ${rowsIn.toLocaleString('en-US')} rows, ` +
        (cacheHits > 0n ? `${cacheHits.toLocaleString('en-US')} cache hits, ` : '') +
        `${formatMs(userMs)} in the function, ${formatMs(convertMs)} converting values, ` +
        `${formatBytes(Number(peakBytes))} at the peak${formatMemoizeHint(cost)}`
      );
    });
  return lines.join('\n');
}

function formatMemoizeHint({
  rowsIn,
  repeatedRows,
  cacheHits,
  userMs,
  convertMs,
}: FunctionCost): string {
  const repeatedShare = Number(repeatedRows) / Number(rowsIn);
  const savedMs = repeatedShare * (userMs + convertMs);
  const isWorthwhile = repeatedShare >= MIN_REPEATED_SHARE && savedMs > LOOKUP_MS * Number(rowsIn);
  if (cacheHits > 0n || !isWorthwhile) return '';
  return (
    `\n  ${Math.floor(100 * repeatedShare)}% of its calls repeat earlier arguments. If the result ` +
    `depends only on them, memoize: true saves about ${formatMs(savedMs)}.`
  );
}

function isUserCode({ file }: LineCost): boolean {
  return file !== null && !file.startsWith('node:') && !isInPackage({ file });
}

function formatLocation({ file, line }: LineCost): string {
  return file === null ? '' : `${file}:${line}`;
}

function formatHeading(title: string): string {
  const padLabel = (text: string): string => text.padStart(VALUE_WIDTH).padEnd(COLUMN_WIDTH);
  return styleText(
    'bold',
    `${padLabel('CPU')} ${padLabel('allocated')}  ${escapeControlCharacters(title)}`,
  );
}

function annotateFile(costs: LineCost[], source: readonly string[], total: Cost): string[] {
  const costsByLine = Map.groupBy(costs, ({ line }) => line!);
  const getContextLines = (line: number): number[] =>
    Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, i) => line - CONTEXT_LINES + i);
  const lineNumbers = [...new Set(costsByLine.keys().flatMap(getContextLines))]
    .filter((line) => costsByLine.has(line) || source[line - 1] !== undefined)
    .sort((a, b) => a - b);
  return lineNumbers.flatMap((line, index) => {
    const lineCosts = costsByLine.get(line) ?? [];
    const text = escapeControlCharacters(
      (lineCosts[0]?.source ?? source[line - 1] ?? '').replaceAll('\t', '  '),
    );
    const row =
      `${formatCost(getInclusiveCost(lineCosts), total)} ${styleText('dim', String(line).padStart(5))}  ${text}`.trimEnd();
    const isContiguous = index === 0 || lineNumbers[index - 1] === line - 1;
    return isContiguous ? [row] : [styleText('dim', '⋮'.padStart(2 * COLUMN_WIDTH + 7)), row];
  });
}

function formatCost({ cpuMs, bytes }: Cost, total: Cost): string {
  const formatColumn = (valueText: string, share: number, color: 'red' | 'cyan'): string =>
    share > 0
      ? `${valueText.padStart(VALUE_WIDTH)} ${styleText(color, formatBar(share))}`
      : ' '.repeat(COLUMN_WIDTH);
  return `${formatColumn(formatMs(cpuMs), cpuMs / total.cpuMs, 'red')} ${formatColumn(formatBytes(bytes), bytes / total.bytes, 'cyan')}`;
}

function formatBar(share: number): string {
  const eighths = Math.round(share * BAR_WIDTH * 8);
  return Array.from(
    { length: BAR_WIDTH },
    (_, cell) => PARTIAL_BLOCKS[Math.min(8, Math.max(0, eighths - 8 * cell))],
  ).join('');
}

function formatMs(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.max(
    0,
    units.findLastIndex((_, i) => bytes >= 1000 ** i),
  );
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${units[power]}`;
}
