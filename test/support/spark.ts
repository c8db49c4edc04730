import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, inject } from 'vitest';
import { connect, type Session, type Settings, SparkError } from '../../src/client/index.ts';
import { createDirectoryWith } from './process.ts';

export { startCluster, startSpark } from './servers.ts';

/** The address of the Spark that this worker's files share, one after another. */
export const sparkUrl = inject('sparkUrls')[Number(process.env.VITEST_POOL_ID) - 1];

/** Opens a session on the shared Spark, for `await using`. */
export function openSession(settings?: Settings) {
  return connect(sparkUrl, { settings });
}

/** Opens a session that closes after the file's last test. Call it at the top level. */
export async function openFileSession(settings?: Settings) {
  const session = await openSession(settings);
  afterAll(() => session.close());
  return session;
}

/** Registers a module from its text, which may import only `tsudf` and `node:` modules. */
export async function registerSource(session: Session, source: string) {
  await session.query('CREATE OR REPLACE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS :source', {
    source,
  });
}

/** Returns the values of a result's first column. */
export async function collectFirstColumn(query: PromiseLike<object[]>) {
  return (await query).map((row) => Object.values(row)[0]);
}

/** Returns the SparkError that `query` rejects with, and throws if `query` succeeds. */
export async function captureError(query: PromiseLike<unknown>) {
  try {
    await query;
  } catch (error) {
    if (error instanceof SparkError) return error;
    throw error;
  }
  throw new Error('Expected the statement to fail, but it succeeded.');
}

/** Returns a query whose `taskCount` tasks sleep for hours. */
export function createEndlessQuery(taskCount: number) {
  const sleep = "reflect('java.lang.Thread', 'sleep', 20L)";
  return `SELECT id FROM range(0, 1000000, 1, ${taskCount}) WHERE ${sleep} = ''`;
}

/** Runs `sql`, and returns its rows and the number of input rows of each function. */
export async function runAndCountCalls(session: Session, sql: string) {
  const getRowCounts = async () => {
    const sums: Record<string, number> = {};
    for (const { udf, rows_in } of await session.sql`SELECT udf, rows_in FROM tsudf_stats()`) {
      sums[udf] = (sums[udf] ?? 0) + Number(rows_in);
    }
    return sums;
  };
  const before = await getRowCounts();
  const rows = await session.query(sql);
  const added = Object.entries(await getRowCounts()).map(([udf, sum]) => [
    udf,
    sum - (before[udf] ?? 0),
  ]);
  return { rows, calls: Object.fromEntries(added.filter(([, count]) => count)) };
}

export async function explainQuery(session: Session, sql: string) {
  return (await collectFirstColumn(session.query(`EXPLAIN ${sql}`)))[0] as string;
}

/** Formats and sorts `rows`, to compare results regardless of row order and column names. */
export function sortRows(rows: object[]) {
  return rows.map((row) => inspect(Object.values(row), { depth: null })).sort();
}

/** Writes a query's rows as Parquet, and creates a temporary view of the files. */
export async function createParquetView(
  session: Session,
  view: string,
  sql: string,
  directory: string,
) {
  const path = join(directory, view);
  await session.query(`INSERT OVERWRITE DIRECTORY '${path}' USING parquet ${sql}`);
  await session.query(
    `CREATE OR REPLACE TEMPORARY VIEW ${view} USING parquet OPTIONS (path '${path}')`,
  );
}

/** Creates a directory that is removed after the file's last test. Call it at the top level. */
export function createTestDirectory(files?: Parameters<typeof createDirectoryWith>[0]) {
  const directory = createDirectoryWith(files);
  afterAll(() => directory.remove());
  return directory.path;
}
