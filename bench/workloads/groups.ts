import type { Workload } from './workload.ts';

/** `pythonSetup` creates the view `grouped_result`, which calls applyInArrow for each group. */
export interface GroupWorkload extends Workload {
  groupCount: number;
  /** True if there is also the view `vectorized_result`, which computes many groups at once. */
  isVectorizable: boolean;
}

const ROW_COUNT = 1e6;
const GROUP_COUNTS = [1000, 500_000];

/** With `id`, `key` and `amount`, the table has 20 columns. */
const OTHER_COLUMNS = Array.from({ length: 17 }, (_, i) => {
  const value = [`id * ${i}`, `id / ${i + 1}`, `left(md5(string(id + ${i})), 12)`][i % 3];
  return `${value} AS c${i}`;
});

function createAddColumnWorkload(groupCount: number): GroupWorkload {
  return {
    name: `add-column-${groupCount}`,
    title: `add a column to 20, ${groupCount.toLocaleString('en-US')} groups`,
    rowCount: ROW_COUNT,
    columns: `id, id % ${groupCount} AS key, id % 97 AS amount, ${OTHER_COLUMNS}`,
    query: 'SELECT * FROM @add_total(TABLE(input))',
    baseline: 'SELECT * FROM input DISTRIBUTE BY key SORT BY key, id',
    pythonSetup: 'groups.prepare_add_column',
    groupCount,
    isVectorizable: true,
  };
}

function createCogroupWorkload(groupCount: number): GroupWorkload {
  const selectSide = (condition: string) => `SELECT key, amount FROM input WHERE ${condition}`;
  const [left, right] = [selectSide('is_left'), selectSide('NOT is_left')];
  return {
    name: `cogroup-${groupCount}`,
    title: `cogroup, ${groupCount.toLocaleString('en-US')} groups`,
    rowCount: 2 * ROW_COUNT,
    columns: `id DIV 2 % ${groupCount} AS key, id % 97 AS amount, id % 2 = 0 AS is_left`,
    query: `SELECT * FROM @reconcile(TABLE(${left}), TABLE(${right}))`,
    baseline: 'SELECT key, amount FROM input DISTRIBUTE BY key SORT BY key',
    pythonSetup: 'groups.prepare_cogroup',
    groupCount,
    isVectorizable: false,
  };
}

export const groupWorkloads = [
  ...GROUP_COUNTS.map(createAddColumnWorkload),
  ...GROUP_COUNTS.map(createCogroupWorkload),
];

/** Each micro-batch has `rowCount` rows, with every key if there are enough rows. */
export const counterWorkloads = [100, 100_000].map((keyCount) => ({
  name: `counter-${keyCount}`,
  title: `counter, ${keyCount.toLocaleString('en-US')} keys`,
  rowCount: keyCount === 100 ? ROW_COUNT : 200_000,
  keyCount,
}));
