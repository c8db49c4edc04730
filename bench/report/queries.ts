// The tables and the chart for the results of the `queries` suite.
import { availableParallelism } from 'node:os';
import type { CpuUsage } from '../cpu-usage.ts';
import type { Sections } from '../suites/suite.ts';
import { median, type SamplesById } from '../timing.ts';
import type { Implementation, Workload } from '../workloads/workload.ts';
import { drawChart } from './chart.ts';
import { formatCount, formatRatio, formatSeconds, formatTable } from './markdown.ts';

export type Contender = Implementation | 'baseline' | 'tuned';

export interface Result {
  group: string;
  workload: Workload;
  samples: SamplesById<Contender>;
  cpu: CpuUsage;
}

const TSUDF: Contender[] = ['ts', 'fast'];
const PYSPARK: Contender[] = ['py', 'arrow', 'tuned'];
/** These groups have targets of their own, and are left out of the summary. */
const SEPARATE_GROUPS = ['memoized', 'plans'];

/** Returns the samples of the contender in `ids` with the lowest median, or none. */
function getBestSamples({ samples }: Result, ids: Contender[]): number[] {
  const present = ids.map((id) => samples[id]).filter((seconds) => seconds !== undefined);
  return present.toSorted((a, b) => median(a) - median(b))[0] ?? [];
}

const getSeconds = (result: Result, ...ids: Contender[]) => median(getBestSamples(result, ids));
const getSpeedup = (result: Result, ...ids: Contender[]) =>
  getSeconds(result, ...ids) / getSeconds(result, ...TSUDF);

/** The speedup over PySpark if a query cost only its floor and the CPU time of its function. */
const getMaxSpeedup = (result: Result) =>
  getSeconds(result, ...PYSPARK) /
  (getSeconds(result, 'baseline') + result.cpu.userCode / availableParallelism());

export function formatResults(results: Result[]): Sections {
  const byGroup = Map.groupBy(results, ({ group }) => group);
  const summarized = results.filter(({ group }) => !SEPARATE_GROUPS.includes(group));
  const bars = byGroup.get('real')?.map((result) => ({
    title: result.workload.title,
    seconds: [TSUDF, ['jvm' as const], PYSPARK].map((ids) => getSeconds(result, ...ids)),
  }));
  return {
    ...Object.fromEntries(byGroup.entries().map(([group, all]) => [group, formatDetails(all)])),
    ...(summarized.length > 0 && {
      summary: formatSummary(summarized),
      cpu: formatCpuUsage(summarized),
    }),
    ...(bars && { 'speed.svg': drawChart(['tsudf', 'Scala UDF', "PySpark's best"], bars) }),
  };
}

/** The ratio of the medians, and the lowest and highest ratio within one round. */
function formatSpeedup(result: Result, ids: Contender[]): string {
  const ownSamples = getBestSamples(result, TSUDF);
  const ratios = getBestSamples(result, ids).map((seconds, round) => seconds / ownSamples[round]);
  if (ratios.length === 0) return '';
  const speedup = formatRatio(getSpeedup(result, ...ids));
  if (ratios.length === 1) return speedup;
  const range = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(1));
  return `${speedup} (${range.join('–')})`;
}

function formatDetails(results: Result[]): string {
  const formatTime = (id: Contender) => (result: Result) => formatSeconds(getSeconds(result, id));
  const columns: Record<string, (result: Result) => string> = {
    Work: ({ workload }) => workload.title,
    Rows: ({ workload }) => formatCount(workload.rowCount),
    Floor: formatTime('baseline'),
    tsudf: formatTime('ts'),
    'tsudf, fast form': formatTime('fast'),
    Scala: formatTime('jvm'),
    'PySpark rows': formatTime('py'),
    'PySpark Arrow': formatTime('arrow'),
    'PySpark tuned': formatTime('tuned'),
    'Over best PySpark': (result) => formatSpeedup(result, PYSPARK),
    'Over Scala': (result) => formatSpeedup(result, ['jvm']),
  };
  const nonEmptyColumns = Object.entries(columns).filter(([, format]) => results.some(format));
  return formatTable(results, Object.fromEntries(nonEmptyColumns));
}

function formatCpuUsage(results: Result[]): string {
  const formatShare = (part: keyof CpuUsage) => (result: Result) => {
    const totalSeconds = Object.values(result.cpu).reduce((sum, seconds) => sum + seconds);
    return `${Math.round((100 * result.cpu[part]) / totalSeconds)}%`;
  };
  return formatTable(results, {
    Work: ({ workload }) => workload.title,
    'Task threads': formatShare('taskThreads'),
    'Other JVM threads': formatShare('otherJvmThreads'),
    Function: formatShare('userCode'),
    Conversion: formatShare('conversion'),
    Transport: formatShare('transport'),
    'Over best PySpark': (result) => formatRatio(getSpeedup(result, ...PYSPARK)),
    Limit: (result) => formatRatio(getMaxSpeedup(result)),
  });
}

function formatSummary(summarized: Result[]): string {
  const groups: [string, Result[]][] = [
    ...Map.groupBy(summarized, ({ group }) => group),
    ['all', summarized],
  ];
  const formatMedian = (results: Result[], ids: Contender[]) =>
    formatRatio(median(results.map((result) => getSpeedup(result, ...ids))));
  return formatTable(groups, {
    Workloads: ([group, results]) => `${group} (${results.length})`,
    'Over best PySpark, median': ([, results]) => formatMedian(results, PYSPARK),
    Worst: ([, results]) => {
      const [worst] = results.toSorted(
        (a, b) => getSpeedup(a, ...PYSPARK) - getSpeedup(b, ...PYSPARK),
      );
      return `${formatRatio(getSpeedup(worst, ...PYSPARK))} (${worst.workload.name})`;
    },
    'Limit, median': ([, results]) => formatRatio(median(results.map(getMaxSpeedup))),
    'Over Scala, median of scalar functions': ([, results]) =>
      formatMedian(
        results.filter(({ group }) => group !== 'kinds'),
        ['jvm'],
      ),
  });
}
