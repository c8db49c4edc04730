// Startup time, latency and memory. Each implementation runs on newly started Sparks.
import { globSync, linkSync, mkdtempDisposableSync } from 'node:fs';
import { join } from 'node:path';
import { getWorkerBytes, measurePeakWorkerMemory } from '../memory.ts';
import { runInterleaved } from '../timing.ts';
import {
  formatMebibytes,
  formatMilliseconds,
  formatRatio,
  formatSeconds,
  formatTable,
} from '../report/markdown.ts';
import { CACHE_DIRECTORY } from '../libraries.ts';
import { FUNCTIONS_PATH, PySpark } from '../spark.ts';
import { core } from '../workloads/core.ts';
import { getQuery } from '../workloads/workload.ts';
import { selectWorkloads, type Options, logProgress, type Sections } from './suite.ts';

type Side = 'ts' | 'arrow';
type WarmMetrics = Awaited<ReturnType<typeof measureWarm>>;

const MAX_ROUNDS = 3;
const TASK_COUNTS = { ts: 2000, arrow: 100 };
const BASELINE_QUERY = 'SELECT id + 1 FROM range(0, 1, 1, 1)';
const getOneRowQuery = (side: Side) => `SELECT ${side}_plus_one(id) FROM range(0, 1, 1, 1)`;

export async function runFootprintSuite(options: Options): Promise<Sections> {
  const cold: Partial<Record<Side, number>> = {};
  const warm: Partial<Record<Side, WarmMetrics>> = {};
  for (const side of ['ts', 'arrow'] as const) {
    await using spark = await PySpark.local();
    cold[side] = await measureFirstCall(spark, side);
    warm[side] = await measureWarm(spark, side, options);
    logProgress(`footprint ${side}`, { cold: cold[side], ...warm[side] });
  }
  const measures: [string, (side: Side) => string][] = [
    [
      'Registering and the first call, on a cold executor',
      (side) => `${formatSeconds(cold[side])} s`,
    ],
    [
      'A warm one-row query, more than with a built-in',
      (side) => formatMilliseconds(warm[side]!.latency),
    ],
    [
      'Each of many tiny tasks, more than with a built-in',
      (side) => formatMilliseconds(warm[side]!.taskSeconds),
    ],
    ['Memory after the first call', (side) => formatMebibytes(warm[side]!.startBytes)],
    ['Peak memory over the core workloads', (side) => formatMebibytes(warm[side]!.peakBytes)],
    ['Ten times the rows: time', (side) => formatRatio(warm[side]!.timeGrowth)],
    ['Ten times the rows: peak memory', (side) => formatRatio(warm[side]!.memoryGrowth)],
  ];
  return {
    footprint: formatTable(measures, {
      Measure: ([title]) => title,
      tsudf: ([, format]) => format('ts'),
      'PySpark Arrow': ([, format]) => format('arrow'),
    }),
  };
}

async function measureFirstCall(spark: PySpark, side: Side): Promise<number> {
  // Spark's own first query is slow, whatever it calls.
  await spark.queryRows(BASELINE_QUERY);
  const registrationSeconds = await (side === 'ts'
    ? spark.registerModule(FUNCTIONS_PATH)
    : spark.time('python', 'best_forms.register_plus_one'));
  return registrationSeconds + (await spark.time('collect', getOneRowQuery(side)));
}

async function measureWarm(spark: PySpark, side: Side, options: Options) {
  const startBytes = getWorkerBytes(spark);
  if (side === 'arrow') await spark.register(['arrow']);
  let peakBytes = 0;
  const workloads = selectWorkloads(core, { ...options, only: undefined });
  for (const workload of workloads) {
    await spark.load(workload);
    const { bytes } = await measurePeakWorkerMemory(spark, getQuery(workload, side));
    peakBytes = Math.max(peakBytes, bytes);
  }

  const upper = workloads.find(({ name }) => name === 'upper')!;
  using tenfoldTable = linkCopies(await spark.load(upper), 10);
  const small = await measurePeakWorkerMemory(spark, getQuery(upper, side));
  await spark.useAsInput(tenfoldTable.path);
  const large = await measurePeakWorkerMemory(spark, getQuery(upper, side));

  const { baseline, call } = await runInterleaved(
    [
      { id: 'baseline', run: () => spark.time('collect', BASELINE_QUERY) },
      { id: 'call', run: () => spark.time('collect', getOneRowQuery(side)) },
    ],
    10 * options.rounds,
  );
  return {
    latency: call! - baseline!,
    taskSeconds: await measureTaskOverhead(spark, side, options),
    startBytes,
    peakBytes,
    timeGrowth: large.seconds / small.seconds,
    memoryGrowth: large.bytes / small.bytes,
  };
}

async function measureTaskOverhead(
  spark: PySpark,
  side: Side,
  { rounds }: Options,
): Promise<number> {
  const taskCount = TASK_COUNTS[side];
  const createRun = (expression: string) => () =>
    spark.time('drain', `SELECT ${expression} FROM range(0, ${10 * taskCount}, 1, ${taskCount})`);
  const { baseline, call } = await runInterleaved(
    [
      { id: 'baseline', run: createRun('id + 1') },
      { id: 'call', run: createRun(`${side}_plus_one(id)`) },
    ],
    Math.min(rounds, MAX_ROUNDS),
  );
  return (call! - baseline!) / taskCount;
}

function linkCopies(table: string, copyCount: number) {
  const directory = mkdtempDisposableSync(join(CACHE_DIRECTORY, 'copies-'));
  for (const file of globSync('*.parquet', { cwd: table })) {
    for (let i = 0; i < copyCount; i++)
      linkSync(join(table, file), join(directory.path, `${i}-${file}`));
  }
  return directory;
}
