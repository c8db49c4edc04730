// Unusual shapes of data and of queries.
import { createSingleCallWorkload, TEXT, type Workload } from './workload.ts';

// These two values must match ScalaContenders.scala.
export const FUNCTION_COUNT = 50;
export const LOOKUP_KEYS = 100_000;

const formatList = (length: number, item: (i: number) => string) =>
  Array.from({ length }, (_, i) => item(i)).join(', ');
const PASS_THROUGH_COLUMNS = formatList(199, (i) => `c${i}`);
const TINY_PARTITIONS = 'range(0, 1000, 1, 100)';

export const wide: Workload[] = [
  {
    name: 'long-text',
    title: 'count the words of 4 kB',
    rowCount: 3e4,
    ...createSingleCallWorkload('word_count', `repeat(concat(${TEXT}, ' '), 87)`),
  },
  {
    name: 'long-unicode',
    title: 'lower-case 4 kB of non-ASCII',
    rowCount: 2e4,
    ...createSingleCallWorkload('tidy', `repeat(concat('Заказ Über 東京 ', id, ' 🎉.'), 110)`),
  },
  {
    name: 'mostly-null',
    title: '99% NULL',
    rowCount: 3e6,
    ...createSingleCallWorkload('tidy', `if(id % 100 = 0, ${TEXT}, NULL)`),
  },
  {
    name: 'dictionary',
    title: 'dictionary-encoded text',
    rowCount: 2e6,
    ...createSingleCallWorkload('tidy', `concat(' Category ', pmod(hash(id), 20))`),
  },
  {
    name: 'cached',
    title: 'a cached table',
    rowCount: 1e6,
    ...createSingleCallWorkload('tidy', TEXT),
    cached: true,
  },
  {
    name: 'columns',
    title: '200 columns',
    rowCount: 1e5,
    columns: `${TEXT} AS x, ${formatList(199, (i) => `hash(id, ${i}) AS c${i}`)}`,
    query: `SELECT @tidy(x), ${PASS_THROUGH_COLUMNS} FROM input`,
    baseline: 'SELECT * FROM input',
  },
  {
    name: 'functions',
    title: `${FUNCTION_COUNT} functions in one SELECT`,
    rowCount: 2e5,
    columns: 'int(id) AS x',
    query: `SELECT ${formatList(FUNCTION_COUNT, (k) => `@add_${k}(x)`)} FROM input`,
    baseline: `SELECT ${formatList(FUNCTION_COUNT, (k) => `x + ${k}`)} FROM input`,
  },
  {
    name: 'partitions',
    title: '100 partitions of 10 rows',
    rowCount: 1e3,
    columns: 'id',
    query: `SELECT @tidy(string(id)) FROM ${TINY_PARTITIONS}`,
    baseline: `SELECT string(id) FROM ${TINY_PARTITIONS}`,
    implementations: ['ts', 'jvm', 'py'],
  },
  {
    name: 'bundle',
    title: 'a lookup in a 5 MB module',
    rowCount: 1e6,
    ...createSingleCallWorkload('lookup', `pmod(hash(id), ${LOOKUP_KEYS})`),
  },
];
