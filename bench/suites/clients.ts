// Measures the built package's interfaces: the Connect client, tsudf/testing and the command line.
import { join } from 'node:path';
import { t } from 'tsudf';
import { connect, type Session, startLocalSpark } from 'tsudf/connect';
import { harness } from 'tsudf/testing';
import { ROOT, runOrThrow } from '../../test/support/process.ts';
import * as functions from '../contenders/functions.ts';
import { generateLargeModule } from '../contenders/generated.ts';
import {
  type BenchmarkCase,
  runInterleaved,
  type SecondsById,
  type TimedRun,
  createTimedRun,
} from '../timing.ts';
import { formatCount, formatMilliseconds, formatTable } from '../report/markdown.ts';
import { CACHE_DIRECTORY } from '../libraries.ts';
import { writeCacheFile, FUNCTIONS_PATH, PySpark, SETTINGS } from '../spark.ts';
import { TEXT } from '../workloads/workload.ts';
import { type Options, logProgress, scaleRowCount, type Sections } from './suite.ts';

type ClientCase = [title: string, runTsudf: TimedRun, runPySpark?: TimedRun];

export async function runClientsSuite(options: Options): Promise<Sections> {
  await using server = await startLocalSpark({ settings: SETTINGS });
  await using session = await connect(server.url);
  await using python = await PySpark.start({ 'spark.remote': server.url });
  const largeModulePath = writeCacheFile('large.ts', generateLargeModule());
  const sizes = [1, scaleRowCount(100_000, options)];
  const clientCases: ClientCase[] = [
    ...sizes.flatMap((rows) => createTransferCases(session, python, rows)),
    [
      'Connect: register a small module',
      createTimedRun(() => session.register(FUNCTIONS_PATH, REGISTER_OPTIONS)),
    ],
    [
      'Connect: register a 5 MB module',
      createTimedRun(() => session.register(largeModulePath, REGISTER_OPTIONS)),
    ],
    ...sizes.flatMap(createHarnessCases),
    ...createCommandCases(server.url, largeModulePath),
  ];
  const results: [string, SecondsById<'ts' | 'py'>][] = [];
  for (const [title, runTsudf, runPySpark] of clientCases) {
    const cases: BenchmarkCase<'ts' | 'py'>[] = [{ id: 'ts', run: runTsudf }];
    if (runPySpark) cases.push({ id: 'py', run: runPySpark });
    results.push([title, await runInterleaved(cases, options.rounds)]);
    logProgress(...results.at(-1)!);
  }
  return {
    clients: formatTable(results, {
      Work: ([title]) => title,
      tsudf: ([, times]) => formatMilliseconds(times.ts),
      "PySpark's Connect client": ([, times]) => formatMilliseconds(times.py),
    }),
  };
}

const REGISTER_OPTIONS = { prefix: 'ts_', replace: true };
const formatRowCount = (rows: number) => (rows === 1 ? '1 row' : `${formatCount(rows)} rows`);

function createTransferCases(session: Session, python: PySpark, length: number): ClientCase[] {
  const sql = `SELECT id, ${TEXT} AS text, concat('Заказ 東京 ', id) AS other, id / 4 AS score,
    if(id % 100 = 0, id, NULL) AS rare FROM range(0, ${length}, 1, 2)`;
  const columns = { id: t.int, name: t.string, score: t.double };
  const rows = Array.from({ length }, (_, id) => ({ id, name: `name ${id}`, score: id / 4 }));
  return [
    [
      `Connect: fetch ${formatRowCount(length)} as objects`,
      createTimedRun(() => session.query(sql)),
      () => python.time('collect', sql),
    ],
    [
      `Connect: fetch ${formatRowCount(length)} as Arrow`,
      createTimedRun(() => session.query(sql).arrow()),
      () => python.time('collect_arrow', sql),
    ],
    [
      `Connect: upload ${formatRowCount(length)}`,
      createTimedRun(() => session.createView('uploaded', columns, rows)),
      () => python.time('make_rows', length).then(() => python.time('upload')),
    ],
  ];
}

function createHarnessCases(length: number): ClientCase[] {
  const texts = Array.from({ length }, (_, i): [string] => [`Заказ ${i} for someone`]);
  const amounts = texts.map((_, i) => ({ amount: BigInt(i) }));
  const work = {
    scalar: () => harness(functions.upper).callMany(texts),
    table: () => harness(functions.words).callMany(texts),
    partition: () => harness(functions.running_total).call(amounts),
    aggregate: () => harness(functions.mean).call(texts.map((_, i) => [i])),
  };
  return Object.entries(work).map(([kind, run]) => [
    `\`tsudf/testing\`: ${kind}, ${formatRowCount(length)}`,
    createTimedRun(run),
  ]);
}

function createCommandCases(url: string, largeModulePath: string): ClientCase[] {
  const node = (...args: string[]) => createTimedRun(() => runOrThrow(process.execPath, args));
  const tsudf = (...args: string[]) => node(join(ROOT, 'dist', 'cli.js'), ...args);
  const smallModulePath = join(ROOT, 'udfs', 'text.ts');
  const output = join(CACHE_DIRECTORY, 'bundle.js');
  return [
    ['Node alone', node('-e', '')],
    ['`tsudf --help`', tsudf('--help')],
    ['`tsudf build`, a small module', tsudf('build', smallModulePath, '-o', output)],
    ['`tsudf build`, a 5 MB module', tsudf('build', largeModulePath, '-o', output)],
    ['`tsudf check`, a small module', tsudf('check', smallModulePath)],
    ['`tsudf sql --remote`, one row', tsudf('sql', '--remote', url, '-e', 'SELECT 1')],
    [
      'the same with a module',
      tsudf('sql', smallModulePath, '--remote', url, '-e', "SELECT slug('A b')"),
    ],
  ];
}
