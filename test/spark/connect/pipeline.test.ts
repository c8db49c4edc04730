import { describe, expect, test } from 'vitest';
import { connect } from '../../../src/client/index.ts';
import { ROOT, startCommand } from '../../support/process.ts';
import { openSession, sparkUrl } from '../../support/spark.ts';
import { definePipelineTests } from './pipeline-tests.ts';

describe('a pipeline', () => definePipelineTests(() => sparkUrl));

describe('a stream is stopped on the server', () => {
  const createSharedUrl = () => `${sparkUrl};session_id=${crypto.randomUUID()}`;
  /** Spark refuses to start a query while another of the same name is running. */
  async function startTicks(session, options = {}, signal = undefined) {
    const ticks = await session.readStream({ format: 'rate' });
    const query = session.sql`FROM ${ticks}`.with({ signal });
    return query.writeStream({ format: 'noop', name: 'ticks', ...options });
  }

  test('by a signal, by onProgress, and by the close of a shared session', async () => {
    const url = createSharedUrl();
    await using session = await connect(url);
    const controller = new AbortController();
    const aborted = await startTicks(session, {}, controller.signal);
    await expect(startTicks(session)).rejects.toThrow('already active');
    controller.abort(new Error('no longer needed'));
    await expect(aborted.awaitTermination()).rejects.toThrow('no longer needed');

    const onProgress = () => Promise.reject(new Error('bad callback'));
    const failing = await startTicks(session, { onProgress });
    await expect(failing.awaitTermination()).rejects.toThrow('bad callback');

    const stopping = await startTicks(session, { onProgress: async () => await stopping.stop() });
    await stopping.awaitTermination();

    const last = await startTicks(session);
    await session.close();
    await last.awaitTermination();
    await using other = await connect(url);
    expect((await startTicks(other)).isActive).toBe(true);
  });

  test('by Ctrl-C', async () => {
    const url = createSharedUrl();
    const input = `import { connect } from 'tsudf/connect';
      const ticks = await (await connect()).readStream({ format: 'rate' });
      const stream = await ticks.writeStream({ format: 'noop', name: 'ticks' });
      console.log('started');
      await stream.awaitTermination();
      console.log('finished');`;
    const env = { SPARK_REMOTE: url };
    using program = startCommand(process.execPath, ['--input-type=module'], {
      input,
      cwd: ROOT,
      env,
    });
    await expect.poll(() => program.output.stdout + program.output.stderr).toBe('started\n');
    program.child.kill('SIGINT');
    expect(await program.exited).toMatchObject({
      signal: 'SIGINT',
      stdout: 'started\n',
      stderr: '',
    });
    await using session = await connect(url);
    expect((await startTicks(session)).isActive).toBe(true);
  });
});

test('what cannot be nested is refused before it is sent', async () => {
  await using spark = await openSession();
  await using other = await openSession();
  const secret = spark.query('SET spark.tsudf.secret.a = s3cr3t');
  const pendingView = spark.readStream({ format: 'rate' });
  for (const [value, message] of [
    [other.sql`SELECT 1`, 'it belongs to another session'],
    [secret, 'SET is not a query'],
    [spark.query("SELECT 'a"), 'a quote or a comment that is not closed'],
    [[spark.sql`SELECT 1`], 'cannot be inside a value'],
    [pendingView, 'await it first'],
  ]) {
    expect(() => spark.sql`FROM ${value}`).toThrow(message);
  }
  await expect(secret.write({ format: 'noop' })).rejects.toThrow('SET is not a query');
  await pendingView;
});
