// A Spark with short timeouts, an event log, task retries and a small worker.
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { createTestDirectory, startSpark } from '../../support/spark.ts';

export const SOURCE = `import { t, task, udf } from 'tsudf';
  export const secret_length = udf.scalar({
    args: [t.string], returns: t.int, run: (name) => task().secret(name).length });`;
export const directory = createTestDirectory({ 'udfs.ts': SOURCE, 'events/.keep': '' });
/** A client's heartbeat thread must start within this time, also on a loaded host. */
export const TIMEOUT_MS = 5000;
export const server = await startSpark({
  env: { SERVER_SIDE_VALUE: 'four' },
  settings: {
    'spark.master': 'local[2,2]',
    'spark.tsudf.worker.memory': '400m',
    'spark.connect.session.manager.defaultSessionTimeout': `${TIMEOUT_MS / 1000}s`,
    'spark.connect.session.manager.maintenanceInterval': '100ms',
    'spark.connect.execute.manager.detachedTimeout': `${TIMEOUT_MS}ms`,
    'spark.connect.execute.manager.maintenanceInterval': '100ms',
    // Longer than the heartbeat's interval, so that a heartbeat also displaces an attached reader.
    'spark.connect.execute.reattachable.senderMaxStreamDuration': '1500ms',
    'spark.eventLog.enabled': true,
    'spark.eventLog.compress': false,
    'spark.eventLog.dir': join(directory, 'events'),
    'spark.tsudf.secret.static': 's3cr-static',
  },
});
afterAll(() => server.stop());
