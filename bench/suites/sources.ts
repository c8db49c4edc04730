// Times sources and sinks beside Python data sources that handle rows and Arrow batches.
import { join } from 'node:path';
import { CONTENDERS_DIRECTORY } from '../libraries.ts';
import {
  formatCount,
  formatMilliseconds,
  formatRatio,
  formatSeconds,
  formatTable,
} from '../report/markdown.ts';
import { PySpark } from '../spark.ts';
import { createTimedRun, runInterleaved } from '../timing.ts';
import type { Workload } from '../workloads/workload.ts';
import { logProgress, type Options, scaleRowCount, type Sections } from './suite.ts';

const ROW_COUNT = 5_000_000;
const IDLE_TRIGGER_COUNT = 200;
/** The rows that every source yields, and that every sink receives from a Parquet table. */
const COLUMNS = "int(id) AS id, 'customer ' || id % 1000 AS name, id / 4 AS amount";

const COMPARISONS = [
  { title: 'Read rows', ts: 'ts_row_source', py: 'py_row_source' },
  { title: 'Read rows from an async generator', ts: 'ts_async_row_source', py: 'py_row_source' },
  { title: 'Read batches', ts: 'ts_batch_source', py: 'py_batch_source' },
  { title: 'Write rows', ts: 'ts_row_sink', py: 'py_row_sink' },
  { title: 'Write batches', ts: 'ts_batch_sink', py: 'py_batch_sink' },
];

export async function runSourcesSuite(options: Options): Promise<Sections> {
  await using spark = await PySpark.local();
  await spark.registerModule(join(CONTENDERS_DIRECTORY, 'connectors.ts'));
  await spark.time('python', 'connectors.register_all');
  const rowCount = scaleRowCount(ROW_COUNT, options);
  await spark.load({ columns: COLUMNS, rowCount } as Workload);
  const expectedSum = await spark.callPython<number>('connectors.sum_input');

  async function runConnector(name: string): Promise<void> {
    // A sink checks the sum itself.
    if (name.endsWith('_sink'))
      return spark.callPython('connectors.write_input', name, expectedSum);
    const sum = await spark.callPython<number>('connectors.sum_source', name, rowCount);
    if (sum !== expectedSum) throw new Error(`The sum of ${name} is ${sum}, not ${expectedSum}.`);
  }

  const names = new Set(COMPARISONS.flatMap(({ ts, py }) => [ts, py]));
  const cases = [...names].map((id) => ({ id, run: createTimedRun(() => runConnector(id)) }));
  const seconds = await runInterleaved(cases, options.rounds);
  logProgress('sources', seconds);
  const table = formatTable(COMPARISONS, {
    Work: ({ title }) => title,
    Rows: () => formatCount(rowCount),
    tsudf: ({ ts }) => `**${formatSeconds(seconds[ts])}**`,
    'Python data source': ({ py }) => formatSeconds(seconds[py]),
    'Over Python': ({ ts, py }) => formatRatio(seconds[py]! / seconds[ts]!),
  });

  const ts = formatMilliseconds(await measureIdleTrigger(spark, 'ts_idle_source'));
  const py = formatMilliseconds(await measureIdleTrigger(spark, 'py_idle_source'));
  return {
    sources: `${table}\n\nAn idle streaming source adds ${ts} to a trigger on average, and a Python one ${py}.`,
  };
}

/** Returns a mean, because Spark reports each trigger's time in whole milliseconds. */
async function measureIdleTrigger(spark: PySpark, name: string): Promise<number> {
  const seconds = await spark.callPython<number[]>(
    'connectors.measure_idle_trigger',
    name,
    IDLE_TRIGGER_COUNT,
  );
  return seconds.reduce((left, right) => left + right) / seconds.length;
}
