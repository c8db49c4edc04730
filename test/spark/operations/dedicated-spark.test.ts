// The tests that need the static settings of server.ts. They share its one startSpark() call, and run
// in the order of these imports, since the last test of faults.ts kills that Spark.
// oxlint-disable import/no-unassigned-import
import './timeouts-and-secrets.ts';
import './faults.ts';
import { globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directory, server } from './server.ts';

test('no secret is in the event log, the log or the history', async () => {
  await server.stop();
  const historyPath = join(directory, 'cache/prompt/history');
  const eventLogs = globSync('events/*/events_*', { cwd: directory }).map((name) =>
    join(directory, name),
  );
  const text = [...eventLogs, server.logPath, historyPath]
    .map((path) => readFileSync(path))
    .join('\n');
  expect(text.includes('SparkListenerSQLExecutionStart')).toBe(true);
  expect(readFileSync(historyPath, 'utf8')).toContain('SELECT 1;');
  expect(text.match(/.{0,80}s3cr.{0,20}/g)).toBeNull();
  expect(statSync(historyPath).mode & 0o077).toBe(0);
});
