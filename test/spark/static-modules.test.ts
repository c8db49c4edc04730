// Tests of `spark.tsudf.modules`, and of errors that occur only while Spark starts.
import { chmodSync, mkdtempDisposableSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { getPluginJar } from '../../src/local-spark/index.ts';
import { formatProperties } from '../../src/local-spark/settings.ts';
import { fetchTestCatalogJars } from '../support/jars.ts';
import {
  createDirectoryWith,
  createPathWithoutNode,
  runOrThrow,
  runTsudf,
} from '../support/process.ts';
import { prepareTestPySpark } from '../support/python.ts';
import { TEST_SETTINGS } from '../support/servers.ts';
import { collectFirstColumn, captureError, openSession, startSpark } from '../support/spark.ts';

const directory = createDirectoryWith({
  'to_upper.ts': `import { t, udf } from 'tsudf';
    export const to_upper = udf.scalar({ args: [t.string], returns: t.string, run: (s) => s.toUpperCase() });
    export const total_length = udf.aggregate({
      args: [t.string],
      returns: t.int,
      state: t.int,
      run: { init: () => 0, add: (sum, text) => sum + text.length, merge: (a, b) => a + b, finish: (sum) => sum },
    });
    export const letters = udf.table({
      args: [t.string],
      returns: { letter: t.string },
      run: (text) => [...text].map((letter) => ({ letter })),
    });`,
  'steps/names.sql': `
    CREATE MATERIALIZED VIEW names AS SELECT * FROM VALUES ('zoë'), ('li') AS t(name);
    CREATE STREAMING TABLE uppercased AS SELECT to_upper(name) AS name FROM STREAM names;`,
  'steps/name_letters.py': `from pyspark import pipelines
from pyspark.sql import SparkSession

@pipelines.materialized_view
def name_letters():
    return SparkSession.active().sql("SELECT letter FROM uppercased, LATERAL letters(name)")

@pipelines.temporary_view
def changes():
    rows = SparkSession.active().readStream.table("names")
    return rows.selectExpr("1 AS id", "to_upper(name) AS name")

pipelines.create_streaming_table("memory.cdc.latest")
pipelines.create_auto_cdc_flow(
    "memory.cdc.latest", "changes", keys=["id"], sequence_by="to_upper(name)", apply_as_deletes="to_upper(name) = 'LI'"
)

@pipelines.materialized_view
def latest_copy():
    return SparkSession.active().read.table("memory.cdc.latest").select("name")
`,
});
const resolvePath = (...names) => join(directory.path, ...names);
afterAll(() => directory.remove());

test('a permanent view and a metric view work in a new session, once a supported node is on the PATH', async () => {
  await runTsudf(['build', 'to_upper.ts', '-o', 'to_upper.bundle.js'], { cwd: directory.path });
  await using server = await startSpark({
    settings: { 'spark.tsudf.modules': resolvePath('to_upper.bundle.js') },
    env: { PATH: createPathWithoutNode(resolvePath('bin')) },
  });
  {
    await using writer = await connect(server.url);
    await writer.sql`CREATE VIEW uppercased AS SELECT letter FROM letters(to_upper('é'))`;
  }
  await using reader = await connect(server.url);
  const read = () => collectFirstColumn(reader.sql`SELECT * FROM uppercased`);

  const node = resolvePath('bin', 'node');
  expect((await captureError(read())).message).toMatch(
    /needs Node.js 26 or later.*There is no node/,
  );
  writeFileSync(node, '#!/bin/sh\necho v22.1.0');
  chmodSync(node, 0o755);
  expect((await captureError(read())).message).toMatch(/needs Node.js 26 or later.*v22\.1\.0/);
  rmSync(node);
  symlinkSync(process.execPath, node);
  expect(await read()).toEqual(['É']);

  await reader.query(`CREATE VIEW name_metrics WITH METRICS LANGUAGE YAML AS $$
version: 0.1
source: SELECT * FROM VALUES ('li'), ('Li'), ('bo') AS t(name)
filter: to_upper(name) <> 'BO'
dimensions: [{ name: upper_name, expr: to_upper(name) }]
measures: [{ name: total, expr: total_length(name) }]
$$`);
  await using analyst = await connect(server.url);
  expect(
    await analyst.sql`SELECT upper_name, measure(total) AS total FROM name_metrics GROUP BY upper_name`,
  ).toEqual([{ upper_name: 'LI', total: 4 }]);
});

test('a permanent view rejects a temporary function', async () => {
  await using spark = await openSession();
  await spark.register(resolvePath('to_upper.ts'));
  const { errorClass } = await captureError(
    spark.sql`CREATE VIEW uppercased AS SELECT to_upper('a')`,
  );
  expect(errorClass).toBe('INVALID_TEMP_OBJ_REFERENCE');
});

test(
  'a declarative pipeline calls static functions from SQL, from Python and in an Auto CDC flow',
  { tags: 'extended' },
  async () => {
    // Spark would escape the space in the other directory's name twice.
    using tables = mkdtempDisposableSync(join(tmpdir(), 'tsudf-test-'));
    const warehouse = tables.path;
    const { home, version, env } = await prepareTestPySpark();
    const storage = pathToFileURL(join(warehouse, 'storage'));
    const spec = { name: 'names', storage, libraries: [{ glob: { include: 'steps/**' } }] };
    const { 'spark.master': _, ...settingsWithoutMaster } = TEST_SETTINGS;
    const defaults = formatProperties({
      ...settingsWithoutMaster,
      'spark.ui.enabled': false,
      'spark.jars': getPluginJar(version),
      'spark.plugins.defaultList': 'tsudf.spark.TsudfPlugin',
      'spark.tsudf.modules': resolvePath('to_upper.ts'),
      'spark.sql.warehouse.dir': warehouse,
      // The target of an Auto CDC flow must support Spark's own MERGE operator.
      'spark.sql.catalog.memory':
        'org.apache.spark.sql.connector.catalog.SharedTablesInMemoryRowLevelOperationTableCatalog',
    });
    writeFileSync(resolvePath('spark-pipeline.yml'), JSON.stringify(spec));
    writeFileSync(resolvePath('spark-defaults.conf'), defaults);
    await runOrThrow(join(home, 'bin', 'spark-pipelines'), ['run'], {
      cwd: directory.path,
      env: {
        ...env,
        SPARK_CONF_DIR: directory.path,
        // This appends the jars to the class path, so the class archive remains valid.
        SPARK_DIST_CLASSPATH: (await fetchTestCatalogJars()).join(delimiter),
      },
    });

    await using spark = await openSession();
    const table = `parquet.\`${join(warehouse, 'name_letters')}\``;
    const letters = await collectFirstColumn(spark.query(`SELECT letter FROM ${table} ORDER BY 1`));
    expect(letters.join('')).toBe('ILOZË');
    const latest = spark.query(`FROM parquet.\`${join(warehouse, 'latest_copy')}\``);
    expect(await latest).toEqual([{ name: 'ZOË' }]);
  },
);

test("another version's plugin stops Spark's start", async () => {
  const settings = {
    'spark.jars': getPluginJar('4.2'),
    'spark.plugins': 'tsudf.spark.TsudfPlugin',
  };
  await expect(startSpark({ version: '4.3', plugin: false, settings })).rejects.toThrow(
    /^Spark did not start: .*4\.2.*4\.3/,
  );
});
