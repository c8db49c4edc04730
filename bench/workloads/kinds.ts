import { createSingleCallWorkload, TEXT, type Workload } from './workload.ts';

const ROW_COUNT = 1e6;
const formatGroupCount = (groupCount: number) => `${groupCount.toLocaleString('en-US')} groups`;

function createRunningTotalWorkload(groupCount: number): Workload {
  return {
    name: `running-total-${groupCount}`,
    title: `running total, ${formatGroupCount(groupCount)}`,
    rowCount: ROW_COUNT,
    columns: `id, id % ${groupCount} AS key, id % 97 AS amount`,
    query: 'SELECT total FROM @running_total(TABLE(input) PARTITION BY key ORDER BY id)',
    baseline: 'SELECT amount FROM (SELECT * FROM input DISTRIBUTE BY key SORT BY key, id)',
    implementations: ['ts', 'fast', 'arrow'],
    queries: {
      fast: 'SELECT total FROM ts_running_total_in_batches(TABLE(input) PARTITION BY key ORDER BY id)',
      arrow: 'SELECT total FROM arrow_result',
    },
    pythonSetup: 'best_forms.create_running_total_view',
  };
}

function createGroupedMeanWorkload(groupCount: number): Workload {
  return {
    name: `mean-${groupCount}`,
    title: `mean, ${formatGroupCount(groupCount)}`,
    rowCount: groupCount > 10 ? ROW_COUNT : 3 * ROW_COUNT,
    columns: `id % ${groupCount} AS key, id % 97 / 4 AS x`,
    query: 'SELECT key, @mean(x) FROM input GROUP BY key',
    baseline: 'SELECT key, avg(x) FROM input GROUP BY key',
    implementations: ['ts', 'jvm', 'arrow'],
    queries: { arrow: 'SELECT key, sum(x_sum) / sum(x_count) FROM arrow_result GROUP BY key' },
    pythonSetup: 'best_forms.create_partial_sum_view',
  };
}

export const kinds: Workload[] = [
  {
    name: 'vector',
    title: 'vector: distance of two DOUBLEs',
    rowCount: 3 * ROW_COUNT,
    columns: 'id % 9973 / 8 AS x, id % 7919 / 8 AS y',
    query: 'SELECT @distance(x, y) FROM input',
    baseline: 'SELECT x, y FROM input',
    implementations: ['ts', 'fast', 'jvm', 'py', 'arrow'],
    queries: { fast: 'SELECT ts_distance_in_loop(x, y) FROM input' },
  },
  {
    name: 'words',
    title: 'table: split into 4 words',
    rowCount: 3e5,
    ...createSingleCallWorkload('words', TEXT),
    query: 'SELECT word FROM input, LATERAL @words(x)',
    implementations: ['ts', 'arrow'],
    queries: { arrow: 'SELECT explode(arrow_words(x)) FROM input' },
  },
  createRunningTotalWorkload(1000),
  createRunningTotalWorkload(500_000),
  createGroupedMeanWorkload(10),
  createGroupedMeanWorkload(500_000),
];
