import { createSingleCallWorkload, EVENT, TEXT, type Workload } from './workload.ts';

const SHUFFLED = '(SELECT /*+ REPARTITION(2, id) */ * FROM input)';

// Floats are multiples of a power of two, so that every implementation's arithmetic is exact.
export const types: Workload[] = [
  {
    name: 'decimal',
    title: 'DECIMAL(18,2) times a rate',
    rowCount: 1e6,
    ...createSingleCallWorkload(
      'with_tax',
      'CAST(pmod(hash(id), 1000000) / 100 AS DECIMAL(18, 2))',
    ),
    // A Scala UDF's result is always DECIMAL(38,18).
    queries: { jvm: 'SELECT CAST(jvm_with_tax(x) AS DECIMAL(18, 2)) FROM input' },
  },
  {
    name: 'timestamp',
    title: 'TIMESTAMP plus 90 minutes',
    rowCount: 1e6,
    ...createSingleCallWorkload('later', 'timestamp_micros(1700000000000000 + id * 1000003)'),
    implementations: ['ts', 'fast', 'jvm', 'py', 'arrow'],
    queries: { fast: 'SELECT ts_later_micros(x) FROM input' },
  },
  {
    name: 'struct',
    title: 'STRUCT to STRUCT',
    rowCount: 1e6,
    ...createSingleCallWorkload(
      'area',
      `named_struct('label', string(id), 'width', id / 4, 'height', id % 99 / 2)`,
    ),
  },
  {
    name: 'floats',
    title: 'the norm of 64 floats',
    rowCount: 3e5,
    ...createSingleCallWorkload(
      'norm',
      'transform(sequence(1, 64), i -> float(hash(id, i) % 4096 / 4096))',
    ),
  },
  {
    name: 'map',
    title: 'filter a MAP of 4 entries',
    rowCount: 4e5,
    ...createSingleCallWorkload(
      'positive',
      `map(${['views', 'clicks', 'carts', 'orders'].map((key) => `'${key}', hash(id, '${key}') % 99`)})`,
    ),
    implementations: ['ts', 'jvm', 'py'],
    comparedColumns: 'array_sort(map_entries(c0))',
  },
  {
    name: 'variant',
    title: 'a field of a VARIANT',
    rowCount: 2e5,
    ...createSingleCallWorkload('variant_country', `parse_json(${EVENT})`),
    implementations: ['ts', 'jvm', 'py'],
  },
  {
    name: 'chain',
    title: 'a chain of three functions',
    rowCount: 1e6,
    ...createSingleCallWorkload('upper', TEXT),
    query: 'SELECT @upper(@mailbox(@tidy(x))) FROM input',
  },
  {
    name: 'shuffle',
    title: 'upper-case after a shuffle',
    rowCount: 1e6,
    columns: `id, ${TEXT} AS x`,
    query: `SELECT id, @upper(x) FROM ${SHUFFLED}`,
    baseline: `SELECT id, x FROM ${SHUFFLED}`,
  },
];
