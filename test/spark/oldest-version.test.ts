// The tests that run on Spark 4.2.
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { fetchTestCatalogJars } from '../support/jars.ts';
import { runPython } from '../support/python.ts';
import { LIGHT_JVM } from '../support/servers.ts';
import { collectFirstColumn, startSpark } from '../support/spark.ts';
import { definePipelineTests } from './connect/pipeline-tests.ts';
import { defineJobTests } from './pyspark/job-tests.ts';

let server;
beforeAll(async () => {
  const settings = {
    'spark.driver.extraClassPath': (await fetchTestCatalogJars()).join(delimiter),
    // Writing a class archive takes longer than it would save for this version.
    'spark.driver.extraJavaOptions': `${LIGHT_JVM} -XX:ArchiveClassesAtExit=`,
    'spark.sql.catalog.memory':
      'org.apache.spark.sql.connector.catalog.InMemoryRowLevelOperationTableCatalog',
  };
  server = await startSpark({ version: '4.2', settings });
}, 15 * 60_000);
afterAll(() => server?.stop());

describe('a PySpark job through Spark Connect', () => {
  const results = {};
  beforeAll(async () => {
    const options = { version: '4.2', env: { SPARK_REMOTE: server.url } };
    const stdout = await runPython(join(import.meta.dirname, 'pyspark', 'job.py'), [], options);
    Object.assign(results, JSON.parse(stdout));
  });
  defineJobTests(results);
});

describe('a pipeline', () => definePipelineTests(() => server.url));

test('the TypeScript client registers a module and binds values', async () => {
  await using spark = await connect(server.url);
  await spark.register(join(import.meta.dirname, 'pyspark', 'functions.ts'));
  expect(spark.version).toMatch(/^4\.2\./);
  expect(await collectFirstColumn(spark.sql`SELECT transform(${['a']}, x -> shout(x))`)).toEqual([
    ['A!'],
  ]);
});

test.for([false, true])(
  "MERGE calls a clause's functions only on that clause's rows (deltas: %s)",
  async (deltas) => {
    await using spark = await connect(server.url);
    await spark.register(join(import.meta.dirname, 'planning', 'functions.ts'));
    await spark.query(`CREATE TABLE memory.stock (pk INT NOT NULL, n INT, dep STRING)
      PARTITIONED BY (dep) TBLPROPERTIES ('supports-deltas' = '${deltas}')`);
    await spark.sql`INSERT INTO memory.stock SELECT id, id, 'a' FROM range(0, 5, 1, 1)`;
    await spark.sql`MERGE INTO memory.stock USING (SELECT int(id) AS k FROM range(1, 6, 1, 1))
      ON f(pk) = f(k)
      WHEN MATCHED AND k = 1 THEN DELETE
      WHEN MATCHED AND not_zero(k - 1) = 1 THEN UPDATE SET n = not_zero(k - 3)
      WHEN MATCHED AND not_zero(k - 2) = 1 THEN UPDATE SET n = f(n)
      WHEN NOT MATCHED THEN INSERT (pk, n, dep) VALUES (k, not_zero(k - 4), 'b')
      WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = not_zero(pk - 2)`;
    await spark.sql`UPDATE memory.stock SET n = not_zero(pk - 3) * 10 WHERE f(pk) < -4`;
    await spark.sql`DELETE FROM memory.stock WHERE g(n) = 1`;
    const rows = spark.sql`SELECT array(pk, n) FROM memory.stock ORDER BY pk`;
    expect(await collectFirstColumn(rows)).toEqual([
      [0, -2],
      [3, -3],
      [4, 4],
      [5, 20],
    ]);
    await spark.sql`DROP TABLE memory.stock`;
  },
);
