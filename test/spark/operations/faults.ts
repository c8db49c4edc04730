// Faults that functions can cause in a launched worker.
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../../src/client/index.ts';
import { FIXTURE } from '../../worker/requests.ts';
import { FAULTS, STALLS } from '../../worker/expected-faults.ts';
import { listChildProcessIds, isRunning } from '../../support/process.ts';
import { collectFirstColumn, captureError } from '../../support/spark.ts';
import { server } from './server.ts';

const spark = await connect(server.url, { reconnectTimeoutMs: 1 });
await spark.register(FIXTURE);
await spark.query(`CREATE TEMPORARY FUNCTION crash_once(id BIGINT, fault STRING) RETURNS BIGINT
  LANGUAGE TYPESCRIPT AS $$
    if (id === 70000n && task().attempt === 0) {
      if (fault === 'supervisor') process.kill(process.ppid, 'SIGKILL');
      process.kill(process.pid, fault === 'abort' ? 'SIGABRT' : 'SIGKILL');
    }
    return id $$`);

const selectValue = async (sql) => (await collectFirstColumn(spark.query(`SELECT ${sql}`)))[0];
const getProcessId = async () => Number((await selectValue("get_thread_id('')")).split('/')[0]);

// test/worker/faults.test.ts runs every fault. These reach Spark in different ways.
test.for(['loop_forever', 'leak_buffers', 'exit_process', 'throw_uncaught', 'fail_in_setup'])(
  '%s fails only its own query',
  async (name) => {
    // This starts a thread, so that the stall timeout does not include its start.
    await getProcessId();
    await spark.settings.set('spark.tsudf.stallTimeout', name in STALLS ? '1s' : '10min');
    const { message, sqlState } = await captureError(selectValue(`${name}('x')`));
    for (const phrase of [name, ...(STALLS[name] ?? FAULTS[name])])
      expect(message).toContain(phrase);
    expect(sqlState).toBe('38000');
    await spark.settings.unset('spark.tsudf.stallTimeout');
    expect(await selectValue("to_upper('next')")).toBe('NEXT');
  },
);

test.for(['kill', 'abort', 'supervisor'])(
  'after %s, a task retry returns the exact result',
  async (fault) => {
    const previousProcessId = await getProcessId();
    const sum = spark.sql`SELECT sum(crash_once(id, ${fault})) FROM range(0, 200000, 1, 2)`;
    expect(await collectFirstColumn(sum)).toEqual([19_999_900_000n]);
    expect(await getProcessId()).not.toBe(previousProcessId);
  },
);

test('a cancelled query frees its thread, and the process keeps running', async () => {
  const pid = await getProcessId();
  await spark.query(`CREATE TEMPORARY FUNCTION log_thread_and_spin() RETURNS INT LANGUAGE TYPESCRIPT AS $$
    console.log(process.getBuiltinModule('node:fs').realpathSync('/proc/thread-self'));
    for (;;);
    return 0 $$`);
  const controller = new AbortController();
  const outcome = spark.sql`SELECT log_thread_and_spin()`
    .with({ signal: controller.signal })
    .catch(() => {});
  const readLog = () =>
    collectFirstColumn(spark.sql`SELECT msg FROM tsudf_logs() WHERE udf = 'log_thread_and_spin'`);
  await expect.poll(readLog).toHaveLength(1);
  const [threadPath] = await readLog();
  expect(existsSync(threadPath)).toBe(true);
  controller.abort();
  await outcome;
  await expect.poll(() => existsSync(threadPath), { timeout: 15_000 }).toBe(false);
  expect(await getProcessId()).toBe(pid);
});

test('threads are reused across tasks, and sessions never share one', async () => {
  const threads = await collectFirstColumn(
    spark.sql`SELECT get_thread_id(string(id)) FROM range(0, 20, 1, 20)`,
  );
  expect(new Set(threads).size).toBeLessThanOrEqual(10);
  await using other = await connect(server.url);
  await other.register(FIXTURE);
  expect(threads).not.toContain((await collectFirstColumn(other.sql`SELECT get_thread_id('')`))[0]);
  expect(await selectValue("get_environment('')")).not.toContain(server.url.split('token=')[1]);
});

test('a killed JVM leaves no process and no file behind', async () => {
  const processes = listChildProcessIds(server.pid).flatMap((child) => [
    child,
    ...listChildProcessIds(child),
  ]);
  const [, argv] = JSON.parse(await selectValue("get_environment('')"));
  expect(processes).toContain(await getProcessId());
  process.kill(server.pid, 'SIGKILL');
  await expect.poll(() => processes.filter(isRunning), { timeout: 20_000 }).toEqual([]);
  expect(existsSync(dirname(argv[1]))).toBe(false);
});
