// Batch writes. postgres.test.ts has those that need task retries.
import { beforeEach, expect, test } from 'vitest';
import {
  captureError,
  collectFirstColumn,
  explainQuery,
  openFileSession,
} from '../../support/spark.ts';
import { createEventReader, FUNCTIONS_PATH } from './support.ts';

const spark = await openFileSession();
await spark.register(FUNCTIONS_PATH);
const readEvents = createEventReader(spark);
beforeEach(() => readEvents());

async function insert(statement, options = "name 'recorder'") {
  await spark.query(`CREATE OR REPLACE TEMPORARY VIEW sink USING tsudf OPTIONS (${options})`);
  return spark.query(`INSERT ${statement}`);
}

test('commit gets one message for each partition, including an empty one', async () => {
  await insert(
    'INTO sink SELECT int(id) FROM range(0, 900000, 1, 3) WHERE id NOT BETWEEN 300000 AND 599999',
  );
  expect(await readEvents('commit', 'abort')).toEqual([
    {
      event: 'commit',
      mode: 'append',
      queryId: expect.stringMatching(/^[\da-f-]{36}$/),
      messages: [
        { partition: 0, attempt: 0, rowCount: 300_000, sum: '44999850000n' },
        { partition: 1, attempt: 0, rowCount: 0, sum: '0n' },
        { partition: 2, attempt: 0, rowCount: 300_000, sum: '224999850000n' },
      ],
    },
  ]);
  expect(
    await spark.sql`SELECT rows_in, rows_out FROM tsudf_stats() WHERE udf = 'recorder'`,
  ).toEqual([{ rows_in: 600_000n, rows_out: 0n }]);
  expect(await explainQuery(spark, 'INSERT INTO sink VALUES (1)')).toContain(
    'TypeScriptSink recorder (append)',
  );
});

test('an overwrite of no rows is committed, and BY NAME selects the columns', async () => {
  await insert('OVERWRITE sink SELECT id FROM range(0)');
  await insert("INTO sink BY NAME SELECT 'x' AS note, 7 AS ID");
  expect(await readEvents('commit')).toMatchObject([
    { mode: 'overwrite', messages: [{ rowCount: 0 }] },
    { mode: 'append', messages: [{ sum: '7n' }] },
  ]);
});

test('a table is a sink, and t.any takes all columns', async () => {
  await spark.sql`CREATE TABLE any_table USING tsudf OPTIONS (name 'any_rows')`;
  try {
    await spark.sql`INSERT INTO any_table SELECT id, array(string(id), NULL) AS items FROM range(0, 2, 1, 1)`;
  } finally {
    await spark.sql`DROP TABLE any_table`;
  }
  expect(await readEvents('batch')).toMatchObject([
    {
      columns: ['id', 'items'],
      values: [
        ['0n', '1n'],
        [
          ['0', null],
          ['1', null],
        ],
      ],
    },
  ]);
});

test.for([
  [
    'OVERWRITE sink VALUES (1)',
    "name 'any_rows'",
    "needs the mode 'overwrite', and the sink's modes are ['append', 'update']",
  ],
  ['INTO sink VALUES (1.5)', undefined, 'Column `id` of recorder must be BIGINT'],
  ['INTO sink VALUES (1, 2)', undefined, 'Its input is (id BIGINT), and the query has 2 columns'],
  ['INTO sink BY NAME SELECT 1 AS key', undefined, 'The query has (key). It has no column `id`'],
  ['INTO sink VALUES (1)', "name 'endless'", 'It is a source, not a sink'],
  ['INTO sink FROM sink', undefined, 'It is a sink, not a source'],
])('INSERT %s is rejected before anything runs', async ([statement, options, message]) => {
  expect((await captureError(insert(statement, options))).message).toContain(message);
  expect(await readEvents('batch', 'write ended', 'commit', 'abort')).toEqual([]);
});

test.for([
  ['write', 'id', /recorder failed at .*: Error: bad row for \[secret\].*Last input.*2/s],
  ['commit', 'id', /recorder\.commit failed at .*commit is broken/],
  ['return', 'id', /write returned before it had read all rows/],
  ['', 'nullif(id, 3)', /Cannot read NULL as BIGINT at id/],
])("abort runs instead of commit if '%s' of %s fails", async ([failIn, column, message]) => {
  const options = `name 'recorder', failIn '${failIn}', password 'sesame'`;
  const error = await captureError(
    insert(`INTO sink SELECT ${column} FROM range(0, 4, 1, 2)`, options),
  );
  expect(error.message).toMatch(message);
  const events = await readEvents('commit', 'abort');
  expect(events).toMatchObject([{ event: 'abort' }]);
  if (failIn === 'commit') expect(events[0].messages).toHaveLength(2);
});

test('the rows throw, and do not end, if the query fails in the middle of a partition', async () => {
  const failingId = "if(id < 299999, id, raise_error('upstream'))";
  const error = await captureError(
    insert(`INTO sink SELECT ${failingId} FROM range(0, 300000, 1, 1)`),
  );
  expect(error.message).toContain('upstream');
  expect(await readEvents('write ended', 'write failed', 'commit', 'abort')).toEqual([
    { event: 'write failed', partition: 0 },
    { event: 'abort', messages: [] },
  ]);
});

test('tasks that share a stream each read and write their own partition', async () => {
  await insert('INTO sink SELECT id FROM numbers(rowCount => 30, partitionCount => 40)');
  const messages = Array.from({ length: 40 }, (_, partition) => ({
    partition,
    rowCount: partition < 30 ? 1 : 0,
    sum: `${partition < 30 ? partition : 0}n`,
  }));
  expect(await readEvents('commit')).toMatchObject([{ messages }]);
});

test('a cancelled write is aborted', async () => {
  await insert('INTO sink VALUES (1)');
  const controller = new AbortController();
  const endlessWrite = spark.sql`INSERT INTO sink SELECT id FROM endless()`;
  const outcome = endlessWrite.with({ signal: controller.signal }).catch((error) => error.name);
  const getRowCount = () =>
    collectFirstColumn(spark.sql`SELECT count(*) FROM tsudf_stats() WHERE udf = 'endless'`);
  await expect.poll(getRowCount).toEqual([1n]);
  await readEvents();
  controller.abort();
  expect(await outcome).toBe('AbortError');
  await expect
    .poll(() => readEvents('commit', 'abort'))
    .toEqual([{ event: 'abort', messages: [] }]);
});
