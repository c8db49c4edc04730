// Times pass-through columns, cogroup functions and stateful functions beside PySpark and Scala.
import { join } from 'node:path';
import { CACHE_DIRECTORY, CONTENDERS_DIRECTORY } from '../libraries.ts';
import { formatCount, formatRatio, formatSeconds, formatTable } from '../report/markdown.ts';
import { PySpark, quoteSqlString } from '../spark.ts';
import { getMedians, median, runQueriesInterleaved, type SecondsById } from '../timing.ts';
import { counterWorkloads, groupWorkloads } from '../workloads/groups.ts';
import { getQuery } from '../workloads/workload.ts';
import { logProgress, type Options, type Sections, selectWorkloads } from './suite.ts';

const MICRO_BATCH_COUNT = 3;
/** A counter whose warm-up takes this long is not repeated. */
const SLOW_SECONDS = 20;
const COUNTERS = ['ts', 'ts-default-store', 'jvm', 'py', 'pandas'] as const;

const getBestSeconds = (times: SecondsById<string>) => Math.min(times.ts!, times.batches!);

export async function runGroupsSuite(options: Options): Promise<Sections> {
  await using spark = await PySpark.local({
    'spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled': true,
  });
  await spark.registerModule(join(CONTENDERS_DIRECTORY, 'groups.ts'));
  return {
    groups: await measureGroups(spark, options),
    stateful: await measureCounters(spark, options),
  };
}

async function measureGroups(spark: PySpark, options: Options): Promise<string> {
  const results = [];
  for (const workload of selectWorkloads(groupWorkloads, options)) {
    await spark.load(workload);
    const grouped = { id: 'grouped', sql: 'SELECT * FROM grouped_result', isAlternative: true };
    const vectorized = { ...grouped, id: 'vectorized', sql: 'SELECT * FROM vectorized_result' };
    const queries = [
      { id: 'baseline', sql: workload.baseline },
      { id: 'ts', sql: getQuery(workload, 'ts') },
      { id: 'batches', sql: getQuery(workload, 'ts').replace('(', '_in_batches(') },
      // For many groups, applyInArrow takes minutes and cannot beat a vectorized form.
      ...(workload.isVectorizable && workload.groupCount > 1000 ? [] : [grouped]),
      ...(workload.isVectorizable
        ? [vectorized, { ...vectorized, id: 'tuned', isTuned: true }]
        : []),
    ].map((query) => ({ ...query, spark }));
    const isSlow = !workload.isVectorizable && workload.groupCount > 1000;
    const times = getMedians(
      await runQueriesInterleaved(workload, queries, isSlow ? 1 : options.rounds),
    );
    logProgress(workload.name, times);
    results.push({ workload, times });
  }
  return formatTable(results, {
    Work: ({ workload }) => workload.title,
    Rows: ({ workload }) => formatCount(workload.rowCount),
    Floor: ({ times }) => formatSeconds(times.baseline),
    tsudf: ({ times }) => `**${formatSeconds(times.ts)}**`,
    'tsudf, batches': ({ times }) => formatSeconds(times.batches),
    applyInArrow: ({ times }) => formatSeconds(times.grouped),
    'Over applyInArrow': ({ times }) => formatRatio(times.grouped! / getBestSeconds(times)),
    'Over vectorized mapInArrow': ({ times }) =>
      times.vectorized
        ? formatRatio(Math.min(times.vectorized, times.tuned!) / getBestSeconds(times))
        : '',
  });
}

async function measureCounters(spark: PySpark, options: Options): Promise<string> {
  const results = [];
  for (const workload of selectWorkloads(counterWorkloads, options)) {
    const { name, rowCount, keyCount } = workload;
    const directory = join(CACHE_DIRECTORY, 'tables', name);
    await spark.queryRows(`INSERT OVERWRITE DIRECTORY ${quoteSqlString(directory)} USING parquet
      SELECT id % ${rowCount} % ${keyCount} AS key
      FROM range(0, ${rowCount * MICRO_BATCH_COUNT}, 1, ${MICRO_BATCH_COUNT})`);
    const times = await timeCounters(spark, directory, options);
    logProgress(name, times);
    results.push({ workload, times });
  }
  return formatTable(results, {
    'One micro-batch': ({ workload }) => workload.title,
    Rows: ({ workload }) => formatCount(workload.rowCount),
    tsudf: ({ times }) => `**${formatSeconds(times.ts)}**`,
    'tsudf, default store': ({ times }) => formatSeconds(times['ts-default-store']),
    Scala: ({ times }) => formatSeconds(times.jvm),
    'PySpark rows': ({ times }) => formatSeconds(times.py),
    'PySpark pandas': ({ times }) => formatSeconds(times.pandas),
    'Over best PySpark': ({ times }) => formatRatio(Math.min(times.py!, times.pandas!) / times.ts!),
    'Over Scala': ({ times }) => formatRatio(times.jvm! / times.ts!),
  });
}

/** Runs the counters interleaved, after a warm-up round, and checks that their results agree. */
async function timeCounters(spark: PySpark, directory: string, { rounds }: Options) {
  const secondsByCounter = new Map(COUNTERS.map((id) => [id, [] as number[]]));
  const digests = new Set<string>();
  for (let round = 0; round <= rounds; round++) {
    for (const [id, times] of secondsByCounter) {
      if (times[0] * MICRO_BATCH_COUNT >= SLOW_SECONDS) continue;
      const { seconds, digest } = await spark.callPython<{ seconds: number; digest: string }>(
        'groups.run_counter',
        directory,
        id,
      );
      times.push(seconds);
      digests.add(digest);
    }
  }
  if (digests.size > 1)
    throw new Error(`The counters' results differ: ${[...digests].join(' and ')}`);
  const medians = [...secondsByCounter].map(([id, [warmUp, ...times]]) => [
    id,
    times.length ? median(times) : warmUp,
  ]);
  return Object.fromEntries(medians) as SecondsById<(typeof COUNTERS)[number]>;
}
