// Calls outside a plain SELECT. The floor of the first two is as many calls in a SELECT.
import type { Workload } from './workload.ts';

const CALL_COUNT = 2e6;
const implementations: Workload['implementations'] = ['ts', 'jvm'];
const SELECT_CALLS = 'SELECT ts_plus_one(x) FROM (SELECT explode(xs) AS x FROM input)';
const TEN_ELEMENTS = 'id, sequence(10 * id, 10 * id + 9) AS xs';

export const plans: Workload[] = [
  {
    name: 'lambda',
    title: 'in a lambda, 10 elements a row',
    rowCount: CALL_COUNT / 10,
    columns: TEN_ELEMENTS,
    query: 'SELECT transform(xs, x -> @plus_one(x)) FROM input',
    baseline: SELECT_CALLS,
    implementations,
  },
  {
    name: 'join-condition',
    title: "in a LEFT JOIN's condition, 10 pairs a row",
    rowCount: CALL_COUNT / 10,
    columns: TEN_ELEMENTS,
    query: `SELECT a.id, b.id AS other_id FROM input a LEFT JOIN range(1000) b
      ON a.id % 100 = b.id % 100 AND @plus_one(a.id + b.id) % 3 = 0`,
    baseline: SELECT_CALLS,
    implementations,
  },
  {
    name: 'join-key',
    title: 'the key of a three-table join',
    rowCount: 5e5,
    columns: 'id',
    query:
      'SELECT a.id FROM input a JOIN input b ON @plus_one(a.id) = b.id JOIN input c ON b.id = c.id',
    baseline:
      'SELECT a.id FROM input a JOIN input b ON a.id + 1 = b.id JOIN input c ON b.id = c.id',
    implementations,
  },
  {
    name: 'mean-tasks',
    title: 'mean, 20,000 groups from 200 tasks',
    rowCount: 1e6,
    columns: 'id',
    query:
      'SELECT id % 20000 AS key, @mean(id % 97 / 4) FROM range(0, 1000000, 1, 200) GROUP BY key',
    baseline:
      'SELECT id % 20000 AS key, avg(id % 97 / 4) FROM range(0, 1000000, 1, 200) GROUP BY key',
    implementations,
  },
];
