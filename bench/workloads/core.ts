import { createSingleCallWorkload, EVENT, TEXT, type Workload } from './workload.ts';

const ROW_COUNT = 2e6;
const PASS_THROUGH_COLUMNS = 'id, a, b, c, d, e, f';

export const core: Workload[] = [
  {
    name: 'plus-one',
    title: 'BIGINT + 1',
    rowCount: ROW_COUNT,
    ...createSingleCallWorkload('plus_one', 'id'),
  },
  {
    name: 'upper',
    title: 'upper-case 46 bytes',
    rowCount: ROW_COUNT,
    ...createSingleCallWorkload('upper', TEXT),
  },
  {
    name: 'regex',
    title: 'a regex group',
    rowCount: ROW_COUNT,
    ...createSingleCallWorkload('mailbox', TEXT),
  },
  {
    name: 'json',
    title: 'a field of a JSON text',
    rowCount: ROW_COUNT,
    ...createSingleCallWorkload('country', EVENT),
  },
  {
    name: 'beside',
    title: 'upper-case, beside 7 columns',
    rowCount: ROW_COUNT,
    columns: `${TEXT} AS x, id, hash(id) AS a, id / 7 AS b, id % 2 = 0 AS c, string(id * 31) AS d,
      date_from_unix_date(int(id % 20000)) AS e, timestamp_seconds(id) AS f`,
    query: `SELECT @upper(x), ${PASS_THROUGH_COLUMNS} FROM input`,
    baseline: `SELECT x, ${PASS_THROUGH_COLUMNS} FROM input`,
  },
  {
    name: 'unicode',
    title: 'upper-case non-ASCII, 10% NULL',
    rowCount: ROW_COUNT,
    ...createSingleCallWorkload(
      'upper',
      `if(id % 10 = 0, NULL, concat(
        elt(int(id % 4) + 1, 'crème brûlée à ', 'заказ номер ', '東京都の注文 ', 'thanks 🎉 order '),
        id, ' ', left(md5(string(id)), 14)))`,
    ),
  },
];
