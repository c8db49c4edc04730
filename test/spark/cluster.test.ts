// Two PySpark jobs under one spark-submit, with two executors.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { isRunning } from '../support/process.ts';
import { runSparkSubmit } from '../support/python.ts';
import { CLUSTER_SETTINGS } from '../support/servers.ts';
import { createTestDirectory } from '../support/spark.ts';
import { loadFixture } from '../telemetry/fixtures.ts';
import { defineJobTests } from './pyspark/job-tests.ts';

const costs = loadFixture('costs.ts');
const discoveryScript = join(createTestDirectory(), 'discover-gpus.sh');
const [jobResults, telemetryResults] = [{}, {}];

beforeAll(async () => {
  writeFileSync(discoveryScript, `#!/bin/sh\necho '{"name": "gpu", "addresses": ["7"]}'`, {
    mode: 0o755,
  });
  const stdout = await runSparkSubmit(join(import.meta.dirname, 'pyspark', 'cluster_jobs.py'), {
    args: [costs.path, loadFixture('logging.ts').path],
    settings: {
      ...CLUSTER_SETTINGS,
      'spark.ui.enabled': true,
      'spark.ui.port': 0,
      'spark.task.maxFailures': 2,
      'spark.worker.resource.gpu.discoveryScript': discoveryScript,
      ...Object.fromEntries(
        ['worker', 'executor', 'task'].map((owner) => [`spark.${owner}.resource.gpu.amount`, 1]),
      ),
    },
  });
  const { job, cluster } = JSON.parse(stdout);
  Object.assign(jobResults, job);
  Object.assign(telemetryResults, cluster);
});

describe('a job', () => {
  const results = jobResults;
  defineJobTests(results, { gpu: ['7'] });

  test('each executor has one worker, which exits with it', async () => {
    const [[pids]] = results.workers;
    expect(pids).toHaveLength(2);
    await expect.poll(() => pids.filter(isRunning), { timeout: 30_000 }).toEqual([]);
  });

  test('the logs of both executors reach the driver', () => {
    const [[count, executors]] = results.logs;
    expect([count, executors.sort()]).toEqual([16, ['0', '1']]);
  });
});

describe('telemetry', () => {
  const results = telemetryResults;

  test('records of all executors are on the driver when the query returns, and are summed', () => {
    expect(results).toMatchObject({
      logs: [[4, ['0', '1']]],
      stats: [
        ['as_scalar', 80_000],
        ['log_info', 4],
      ],
      hot_lines: [[costs.findLine('hot').line]],
    });
  });

  test("each failed attempt's records arrive", () => expect(results.failed).toEqual([[0], [1]]));

  test("the plan node shows the metrics in Spark's UI", () => {
    expect(results.ui).toMatchObject({
      'rows given to functions': '80,004',
      'function errors': '0',
      'time in functions': expect.stringMatching(/\n[1-9][\d.]* m?s /),
      'worker CPU time': expect.stringMatching(/\n[1-9][\d.]* m?s /),
      'worker peak memory': expect.stringContaining('MiB'),
    });
  });

  test("a session has its streaming queries' records, and another session has none", () => {
    expect(results.streamed).toEqual([
      ['0', 1],
      ['1', 1],
    ]);
    expect(results.new_session).toEqual([]);
  });
});
