// Compares the three worker deployments and inline functions, interleaved on three Sparks.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { startWorker } from '../../test/worker/worker.ts';
import { createDirectoryWith } from '../../test/support/process.ts';
import { getMedians, type Query, runQueriesInterleaved, type SecondsById } from '../timing.ts';
import { formatCount, formatSeconds, formatTable } from '../report/markdown.ts';
import { PySpark } from '../spark.ts';
import { core } from '../workloads/core.ts';
import { wide } from '../workloads/wide.ts';
import { getQuery, type Workload } from '../workloads/workload.ts';
import { selectWorkloads, type Options, logProgress, type Sections } from './suite.ts';

type Placement = 'baseline' | 'launched' | 'inline' | 'sidecar' | 'remote';

const MAX_ROUNDS = 3;

export async function runPlacementsSuite(options: Options): Promise<Sections> {
  using directory = createDirectoryWith({ token: randomBytes(32).toString('hex') });
  const tokenFile = join(directory.path, 'token');
  await using socketWorker = await startWorker();
  await using tcpWorker = await startWorker(['--listen', '127.0.0.1:0', '--token-file', tokenFile]);
  await using launched = await PySpark.local();
  await using sidecar = await PySpark.local({ 'spark.tsudf.worker.address': socketWorker.address });
  await using remote = await PySpark.local({
    'spark.tsudf.worker.address': tcpWorker.address,
    'spark.tsudf.worker.tokenFile': tokenFile,
  });
  const sparks = Object.entries({ launched, sidecar, remote }) as [Placement, PySpark][];
  for (const [, spark] of sparks) await spark.register(['ts']);
  await launched.register(['inline']);

  const upper = core.find(({ name }) => name === 'upper')!;
  const small = { ...upper, name: 'two-rows', rowCount: 2 };
  const results: [Workload, SecondsById<Placement>][] = [];
  for (const workload of selectWorkloads([upper, ...wide, small], options)) {
    const queries: Query<Placement>[] = [
      { id: 'baseline', spark: launched, sql: workload.baseline },
    ];
    for (const [id, spark] of sparks) {
      await spark.load(workload);
      queries.push({ id, spark, sql: getQuery(workload, 'ts') });
    }
    if (workload.name !== 'bundle') {
      queries.push({ id: 'inline', spark: launched, sql: getQuery(workload, 'inline') });
    }
    const roundCount =
      workload.rowCount > 2 ? Math.min(options.rounds, MAX_ROUNDS) : 4 * options.rounds;
    results.push([
      workload,
      getMedians(await runQueriesInterleaved(workload, queries, roundCount)),
    ]);
    logProgress(workload.name, results.at(-1)![1]);
  }
  return {
    placements: formatTable(results, {
      Work: ([{ title }]) => title,
      Rows: ([{ rowCount }]) => formatCount(rowCount),
      Floor: ([, times]) => formatSeconds(times.baseline),
      Module: ([, times]) => formatSeconds(times.launched),
      'Inline SQL': ([, times]) => formatSeconds(times.inline),
      Sidecar: ([, times]) => formatSeconds(times.sidecar),
      Remote: ([, times]) => formatSeconds(times.remote),
    }),
  };
}
