// Times whole queries with tsudf, PySpark and Scala UDFs in one session.
import { measureCpuUsage } from '../cpu-usage.ts';
import { type Contender, formatResults, type Result } from '../report/queries.ts';
import { PySpark } from '../spark.ts';
import { getMedians, type Query, runQueriesInterleaved } from '../timing.ts';
import { core } from '../workloads/core.ts';
import { kinds } from '../workloads/kinds.ts';
import { plans } from '../workloads/plans.ts';
import { memoized, real } from '../workloads/real-work.ts';
import { types } from '../workloads/types.ts';
import { wide } from '../workloads/wide.ts';
import { type Implementation, getQuery, type Workload } from '../workloads/workload.ts';
import { selectWorkloads, type Options, logProgress, type Sections } from './suite.ts';

export const WORKLOAD_GROUPS = { core, real, memoized, types, kinds, plans, wide };
const IMPLEMENTATIONS: Implementation[] = ['ts', 'jvm', 'py', 'arrow'];

export async function runQueriesSuite(options: Options): Promise<Sections> {
  await using spark = await PySpark.local();
  await spark.register(IMPLEMENTATIONS);
  // Otherwise the first workload would also time the JIT compilation of Spark itself.
  const [warmUp] = selectWorkloads(core, { ...options, only: undefined });
  await spark.load(warmUp);
  await runQueriesInterleaved(warmUp, listQueries(spark, warmUp), options.rounds);
  const results: Result[] = [];
  for (const [group, workloads] of Object.entries(WORKLOAD_GROUPS)) {
    for (const workload of selectWorkloads(workloads, options)) {
      await spark.load(workload);
      const samples = await runQueriesInterleaved(
        workload,
        listQueries(spark, workload),
        options.rounds,
      );
      logProgress(workload.name, getMedians(samples));
      const form = samples.fast ? 'fast' : 'ts';
      const cpu = await measureCpuUsage(spark, getQuery(workload, form));
      results.push({ group, workload, samples, cpu });
    }
  }
  return formatResults(results);
}

function listQueries(spark: PySpark, workload: Workload): Query<Contender>[] {
  const queries = (workload.implementations ?? IMPLEMENTATIONS).flatMap(
    (id): Query<Contender>[] => {
      const query = {
        id,
        spark,
        sql: getQuery(workload, id),
        isAlternative: id === 'py' || id === 'arrow',
      };
      return id === 'arrow' ? [query, { ...query, id: 'tuned', isTuned: true }] : [query];
    },
  );
  return [{ id: 'baseline', spark, sql: workload.baseline }, ...queries];
}
