/** Returns a query for each kind of function in costs.ts, over the integers below `rowCount`. */
export function createQueriesByKind(rowCount: number) {
  const input = `SELECT int(id) AS n FROM range(0, ${rowCount}, 1, 2)`;
  return {
    as_scalar: `SELECT sum(as_scalar(n)) FROM (${input})`,
    as_async: `SELECT sum(as_async(n)) FROM (${input})`,
    as_vector: `SELECT sum(as_vector(n)) FROM (${input})`,
    as_table: `SELECT sum(v) FROM (${input}), LATERAL as_table(n)`,
    as_partition: `SELECT sum(v) FROM as_partition(TABLE(${input}) PARTITION BY n % 4)`,
    as_aggregate: `SELECT as_aggregate(n) FROM (${input})`,
  };
}
