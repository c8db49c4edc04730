import { afterEach, expect, test, vi } from 'vitest';
import { SharedStateIndex } from '../../src/common/index.ts';
import { runWithRetry, t, task, udf } from '../../src/sdk/index.ts';
import { fromColumn, openStage, runStage } from './support.ts';

const createError = (fields) => Object.assign(new Error('rejected'), fields);
const createTableStage = (run) => ({
  calls: [
    { fn: udf.table({ args: [t.int], returns: { x: t.int }, run }), inputs: [fromColumn(0)] },
  ],
  input: [t.int],
  output: [t.int, t.int],
});

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** Runs `runWithRetry` on a fake clock without jitter, and returns the time of each attempt. */
async function recordAttempts(action, options?) {
  vi.useFakeTimers({ now: 0 });
  vi.spyOn(Math, 'random').mockReturnValue(1);
  const startTimes = [];
  const outcome = Promise.allSettled([
    runWithRetry((attempt) => (startTimes.push(Date.now()), action(attempt)), options),
  ]);
  await vi.runAllTimersAsync();
  return { startTimes, ...(await outcome)[0] };
}

test('the backoff doubles up to 30 s, and the last failure is rethrown', async () => {
  const fail = ({ attempt }) => Promise.reject(attempt);
  expect(await recordAttempts(fail)).toMatchObject({ startTimes: [0, 200, 600, 1400], reason: 3 });
  const { startTimes } = await recordAttempts(fail, { retries: 10 });
  expect(startTimes.slice(-3)).toEqual([51_000, 81_000, 111_000]);
});

test.each([
  [{ status: 404 }, [0]],
  [{ retryable: false }, [0]],
  [{ status: 404, retryable: true }, [0, 200]],
  [{ status: 429, headers: { 'retry-after': '7' } }, [0, 7200]],
  [{ status: 429, headers: { 'retry-after': '901' } }, [0]],
])('after an error with %j, attempts start at %j', async (fields, expected) => {
  const { startTimes, value } = await recordAttempts(({ attempt }) => {
    if (attempt === 0) throw createError(fields);
    return 'done';
  });
  expect([startTimes, value]).toEqual([expected, expected.length > 1 ? 'done' : undefined]);
});

test('timeoutMs aborts the signal, and ends an attempt that ignores it', async () => {
  const signals = [];
  const outcome = await recordAttempts(({ signal }) => new Promise(() => signals.push(signal)), {
    retries: 1,
    timeoutMs: 1000,
  });
  expect(outcome).toMatchObject({ startTimes: [0, 1200], reason: { name: 'TimeoutError' } });
  expect(signals.map(({ reason }) => reason.code)).toEqual(['ETIMEDOUT', 'ETIMEDOUT']);
});

test('options.signal ends a backoff, and prevents the first attempt', async () => {
  const controller = new AbortController();
  const action = () => {
    setTimeout(() => controller.abort('stopped'), 10);
    throw new Error('transient');
  };
  const options = { signal: controller.signal };
  expect(await recordAttempts(action, options)).toMatchObject({
    startTimes: [0],
    reason: 'stopped',
  });
  expect(await recordAttempts(action, options)).toMatchObject({ startTimes: [] });
});

test.each([
  [[Promise.resolve()], 'runWithRetry takes a function'],
  [[() => 1, 5], 'runWithRetry takes a function'],
  [[() => 1, { attempts: 5 }], 'There is no option attempts'],
  [[() => 1, { retries: -1 }], 'retries must be an integer from 0'],
  [[() => 1, { timeoutMs: 0 }], 'timeoutMs must be an integer from 1'],
])('the arguments %j are refused', async (args, message) => {
  await expect(runWithRetry(...args)).rejects.toThrow(message);
});

test('in a task, a retry is counted, reports progress, and sets task().signal', async () => {
  const progressCounts = [];
  const stage = await openStage(
    createTableStage(async function* (x) {
      const action = ({ attempt, signal }) => {
        progressCounts.push(stage.state[SharedStateIndex.progress]);
        if (attempt === 0) throw new Error('transient');
        return { x: task().signal === signal ? x : -1 };
      };
      yield await runWithRetry(action, { timeoutMs: 60_000 });
    }),
  );
  const { rows, getStatistic } = await stage.runToEnd([[[7]]]);
  expect([rows, getStatistic('f0', 'retries')]).toEqual([[[0, 7]], 1]);
  expect(progressCounts[1]).toBeGreaterThan(progressCounts[0]);
});

test("a Retry-After delays the task's other actions", async () => {
  const before = performance.now();
  const { rows } = await runStage(
    createTableStage(async function* () {
      const reject = () => Promise.reject(createError({ retryAfterMs: 100 }));
      await runWithRetry(reject, { retries: 0 }).catch(() => {});
      yield { x: await runWithRetry(() => Math.ceil(performance.now() - before)) };
    }),
    [[[0]]],
  );
  expect(rows[0][1]).toBeGreaterThanOrEqual(100);
});

test('the end of the task ends a backoff', async () => {
  const action = vi.fn().mockRejectedValue(createError({ retryAfterMs: 600_000 }));
  const stage = await openStage(
    createTableStage(async function* (x) {
      yield { x };
      yield await runWithRetry(action);
    }),
  );
  for await (const _ of stage.streamResponses([[[1]]])) break;
  expect(action).toHaveBeenCalledOnce();
});
