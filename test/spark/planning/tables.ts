import { join } from 'node:path';
import { createParquetView, createTestDirectory, openFileSession } from '../../support/spark.ts';

/**
 * Opens a session with functions.ts and two tables: `a` has 100 rows, and `b` has 10. `a.n` is NULL
 * in 10 rows.
 */
export async function openSessionWithTables() {
  const [spark, directory] = [await openFileSession(), createTestDirectory()];
  await spark.register(join(import.meta.dirname, 'functions.ts'));
  const a = `SELECT int(id) AS x, int(id % 10) AS k, if(id % 10 = 3, NULL, int(id) - 50) AS n,
    named_struct('used', id, 'unused', string(id)) AS s FROM range(0, 100, 1, 2)`;
  await createParquetView(spark, 'a', a, directory);
  await createParquetView(
    spark,
    'b',
    'SELECT int(id) - 5 AS y, int(id) AS j FROM range(0, 10, 1, 1)',
    directory,
  );
  return { spark, directory };
}

export function replaceWithBuiltIns(sql: string) {
  const builtIns = { f: 'negative', g: 'abs', h: 'greatest' };
  return sql.replace(/\b([fgh])\(/g, (_, name) => `${builtIns[name]}(`);
}
