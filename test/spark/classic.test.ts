import { delimiter, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { fetchDeltaJars } from '../support/jars.ts';
import { runSparkSubmit } from '../support/python.ts';
import { createTestDirectory } from '../support/spark.ts';

const resolveFixture = (name) => join(import.meta.dirname, 'classic', name);
const directory = createTestDirectory();
const eventLogDirectory = createTestDirectory();
let results;

beforeAll(async () => {
  const stdout = await runSparkSubmit(resolveFixture('job.py'), {
    args: [directory],
    // This appends the jars to the class path, so the class archive remains valid.
    env: { SPARK_DIST_CLASSPATH: (await fetchDeltaJars()).join(delimiter) },
    settings: {
      'spark.sql.warehouse.dir': join(directory, 'warehouse'),
      'spark.sql.extensions': 'io.delta.sql.DeltaSparkSessionExtension',
      'spark.sql.catalog.spark_catalog': 'org.apache.spark.sql.delta.catalog.DeltaCatalog',
      'spark.ui.enabled': true,
      'spark.eventLog.enabled': true,
      'spark.eventLog.compress': false,
      'spark.eventLog.dir': eventLogDirectory,
      'spark.databricks.delta.snapshotPartitions': 1,
    },
  });
  results = JSON.parse(stdout);
});

test.for(
  Object.entries({
    ml_vectors: [
      ['{"type":1,"size":null,"indices":null,"values":[1.5,2]}', 7, [1.5, 2]],
      ['{"type":0,"size":4,"indices":[2],"values":[7]}', 14, [0, 0, 7, 0]],
    ],
    with_scala_and_python_udfs: [[20], [40]],
    self_join: [[1, 2], [2, 3], [3]],
    for_each_batch: [[20], [30]],
    aggregate_across_restarts: [
      [
        [0, 2450],
        [1, 2500],
      ],
      [
        [0, 3450],
        [1, 3501],
      ],
      true,
    ],
    stored_formats: [
      [false, 4500],
      [true, 450],
    ],
    processes_before_first_function: [],
    python_udf_above_call: [10, 11, 10_000],
    left_lateral_join_of_one_row: [[0, null]],
    named_argument_resumes_checkpoint: [
      [false, 4500],
      [true, 450],
    ],
    streaming_aggregate_is_batched: [1_799_970_000, true],
    watermark_survives_partition_function: [
      [0, 10],
      [10, 10],
    ],
    delta_is_batched: [4_000_199_941, true],
    secret_is_written_nowhere: [[[16, 16]], true, []],
    real_time_mode: [[20], [30]],
    delta: [
      [0, -1],
      [2, 20],
      [3, 30],
      [4, 40],
    ],
  }),
)('%s', ([name, expected]) => expect(results[name]).toEqual(expected));
