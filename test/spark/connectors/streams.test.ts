// Streaming sources, and sinks in streaming queries.
import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import {
  captureError,
  collectFirstColumn,
  createTestDirectory,
  openFileSession,
} from '../../support/spark.ts';
import { createEventReader, FUNCTIONS_PATH } from './support.ts';

const spark = await openFileSession();
await spark.register(FUNCTIONS_PATH);
const readEvents = createEventReader(spark);
const directory = createTestDirectory();
const head = join(directory, 'head');
const setHead = (rowCount) => writeFileSync(head, `${rowCount}`);

let checkpoint;
beforeEach(async () => {
  checkpoint = join(directory, randomUUID());
  await readEvents();
});

async function runAvailable(query, options = {}, outputMode = 'append') {
  await using stream = await query.writeStream({
    format: 'tsudf',
    options: { name: 'recorder', ...options },
    trigger: 'availableNow',
    checkpoint,
    outputMode,
  });
  await stream.awaitTermination();
  return stream.id;
}

/** Returns the ID and the row count of each committed micro-batch. */
const summarizeCommits = (events) =>
  events
    .filter(({ event }) => event === 'commit')
    .map(({ batchId, messages }) => [
      batchId,
      messages.reduce((sum, { rowCount }) => sum + rowCount, 0),
    ]);

test('AvailableNow reads all rows in capped micro-batches, and a restart resumes', async () => {
  const rows = await spark.readStream({
    format: 'tsudf',
    options: { name: 'counter', head, MAXROWS: 4 },
  });
  setHead(10);
  const id = await runAvailable(rows);
  const events = await readEvents('commit', 'source commit');
  expect(summarizeCommits(events)).toEqual([
    [0, 4],
    [1, 4],
    [2, 2],
  ]);
  expect(events.filter(({ end }) => end).map(({ end }) => end)).toEqual([4, 8]);
  expect(events[0]).toMatchObject({ queryId: id, messages: [{ sum: '2n' }, { sum: '4n' }] });
  expect(readFileSync(join(checkpoint, 'offsets', '2'), 'utf8')).toMatch(
    /\n\{"version":1,"offset":10\}$/,
  );

  await runAvailable(rows);
  expect(await readEvents('commit')).toEqual([]);

  // Without its commit file, Spark repeats the last micro-batch, as it does after a crash.
  for (const name of ['2', '.2.crc']) rmSync(join(checkpoint, 'commits', name), { force: true });
  setHead(11);
  await runAvailable(rows);
  expect(summarizeCommits(await readEvents('commit'))).toEqual([
    [2, 2],
    [3, 1],
  ]);
  expect(
    await collectFirstColumn(
      spark.sql`SELECT DISTINCT streaming_query_id FROM tsudf_stats() WHERE udf = 'counter'`,
    ),
  ).toEqual([id]);
});

test('AvailableNow ends although rows keep arriving', async () => {
  setHead(1);
  await runAvailable(spark.sql`FROM counter(head => ${head}, growth => 10)`);
  expect(await readEvents('commit')).toHaveLength(1);
});

test('the initial offset outlasts a failed first micro-batch', async () => {
  const rows = spark.sql`FROM tail(head => ${head})`;
  setHead(5);
  await runAvailable(rows);
  setHead(8);
  const { message } = await captureError(runAvailable(rows, { failIn: 'commit' }));
  expect(message).toContain('commit is broken');
  expect(await readEvents('commit', 'abort')).toMatchObject([{ event: 'abort', batchId: 0 }]);
  await runAvailable(rows);
  expect(await readEvents('commit')).toMatchObject([{ batchId: 0, messages: [{ sum: '18n' }] }]);
});

test('an idle stream runs no micro-batch, and finds later rows', async () => {
  setHead(0);
  const rows = spark.sql`FROM counter(head => ${head})`;
  await using stream = await rows.writeStream({
    format: 'tsudf',
    options: { name: 'recorder' },
    checkpoint,
  });
  await stream.processAllAvailable();
  setHead(3);
  await expect.poll(async () => summarizeCommits(await readEvents('commit'))).toEqual([[0, 3]]);
});

test('the output modes complete and update need the modes overwrite and update', async () => {
  setHead(3);
  const count = spark.sql`SELECT count(*) AS id FROM counter(head => ${head})`;
  expect((await captureError(runAvailable(count, {}, 'update'))).message).toContain(
    "needs the mode 'update'",
  );
  await runAvailable(count, {}, 'complete');
  checkpoint = join(directory, randomUUID());
  await runAvailable(count, { name: 'any_rows' }, 'update');
  expect(await readEvents('commit', 'batch')).toMatchObject([
    { mode: 'overwrite', messages: [{ sum: '3n' }] },
    { mode: 'update', values: [['3n']] },
  ]);
});

test('a source is either a table or a stream', async () => {
  const read = (method, options) =>
    captureError(
      spark[method]({ format: 'tsudf', options }).then((view) => spark.sql`FROM ${view}`),
    );
  expect((await read('read', { name: 'tail', head })).message).toContain('so it is a stream');
  expect((await read('readStream', { name: 'endless' })).message).toContain('it is not a stream');
});

test('a checkpoint with offsets of version 1 opens, unless their type has changed', async () => {
  cpSync(join(import.meta.dirname, 'stored', 'checkpoint-1'), checkpoint, { recursive: true });
  const { message } = await captureError(runAvailable(spark.sql`FROM tail(head => ${head})`));
  expect(message).toMatch(/TSUDF_INCOMPATIBLE_STATE.*for tail, which is not INT/);

  await runAvailable(spark.sql`FROM resumed()`, { name: 'any_rows' });
  const expected =
    '9007199254740993|2027-01-08T10:00:00.123456Z|a,1.50,é,-2.00|0,255|true,false|NaN|';
  expect(await readEvents('batch')).toMatchObject([{ values: [[expected]] }]);
  const readOffset = (batchId) =>
    readFileSync(join(checkpoint, 'offsets', batchId), 'utf8').split('\n')[2];
  expect(readOffset('1')).toBe(readOffset('0').replace(/\}\}$/, ',"added":"new"}}'));
});
