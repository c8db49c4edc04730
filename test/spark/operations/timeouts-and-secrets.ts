// Tests that need a server with short timeouts or with an event log.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { parseAddress } from '../../../src/client/rpc/address.ts';
import { connect } from '../../../src/client/index.ts';
import { methods, Transport } from '../../../src/client/rpc/transport.ts';
import {
  listChildProcessIds,
  ROOT,
  runCommand,
  startTsudf,
  runOrThrow,
  runTsudf,
} from '../../support/process.ts';
import { collectFirstColumn, registerSource } from '../../support/spark.ts';
import { startOnTerminal } from '../../support/terminal.ts';
import { directory, server, SOURCE, TIMEOUT_MS } from './server.ts';

/**
 * These tests must stay idle for a fixed time, since any request would reset the timeout. The
 * margin lets the server's maintenance task find the expired session.
 */
const IDLE_MS = TIMEOUT_MS + 1500;
const env = { SPARK_REMOTE: server.url, TSUDF_CACHE_DIR: join(directory, 'cache') };

async function openWithFunction(settings?) {
  const session = await connect(server.url, { settings });
  await registerSource(session, SOURCE);
  return session;
}

describe('secrets', () => {
  test('reach functions from every form of SET, and from settings', async () => {
    await using spark = await openWithFunction({ 'spark.tsudf.secret.a': 's3cr1' });
    await spark.settings.set('spark.tsudf.secret.b', 's3cr12');
    expect(await spark.query("/* c */ set spark.tsudf.secret.c = s3cr'/* ;")).toEqual([
      { key: 'spark.tsudf.secret.c', value: '*********(redacted)' },
    ]);
    await spark.query('SET `spark.tsudf.secret.d-1` = `s3cr; ``x`');
    await spark.sql`SET spark.tsudf.secret.e = ${' s3cr${a};'}`;
    await spark.query('SET spark.tsudf.secret.f = ${env:SERVER_SIDE_VALUE}');
    await spark.query('SET fs.s3a.secret.key = s3cr');
    const lengths = spark.sql`SELECT secret_length(name)
      FROM VALUES ('a'), ('b'), ('c'), ('d-1'), ('e'), ('f'), ('static') AS t(name)`;
    expect(await collectFirstColumn(lengths)).toEqual([5, 6, 7, 8, 10, 4, 11]);
  });

  test('from the command line are not in its process arguments', async () => {
    const script = `SET spark.tsudf.secret.c = s3cr123;
      SELECT secret_length('a') + secret_length('b') + secret_length('c') AS n`;
    const flags = ['-c', 'spark.tsudf.secret.a=s3cr1', '--secret', 'b=KEY', '--format', 'json'];
    using cli = startTsudf(['sql', 'udfs.ts', ...flags, '--watch', '-e', script], {
      cwd: directory,
      env: { ...env, KEY: 's3cr12' },
    });
    await expect.poll(() => cli.output.stderr).toContain('Waiting');
    expect(cli.output.stdout).toBe('{"n":18}\n');
    const processIds = [cli.child.pid, ...listChildProcessIds(cli.child.pid)];
    const commands = await runOrThrow('ps', ['-ww', '-o', 'args=', '-p', processIds.join()]);
    expect(commands).toContain('tsudf sql');
    expect(commands).not.toMatch(/s3cr/);
  });

  test('in the options of a read or a write reach Spark, which does not record them', async () => {
    await using spark = await connect(server.url);
    const options = { 'api.key': 's3cr-key', url: 'https://ann:s3cr-password@localhost/' };
    const path = join(directory, 'written');
    await spark.sql`SELECT 7 AS n`.write({ format: 'json', path, options });
    const view = await spark.read({ format: 'json', path, options: { token: 's3cr-token' } });
    expect(await spark.sql`FROM ${view}`).toEqual([{ n: 7n }]);
  });

  test('in a malformed statement are not in its error', async () => {
    const input = 'SELECT 1\nSET spark.tsudf.secret.a = s3cr;';
    const { code, stderr } = await runTsudf(['sql'], { env, input });
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/^tsudf: stdin:1: Set spark.*a in a separate/),
    ]);
    expect(stderr).not.toContain('s3cr');
  });
});

describe.concurrent("after the server's timeouts", () => {
  test('a client that sends no heartbeat loses its session', async () => {
    const transport = new Transport(parseAddress(server.url));
    const operation = { opType: { case: 'getOption', value: { keys: [] } } };
    await transport.call(methods.config, { operation });
    await sleep(IDLE_MS);
    await expect(transport.call(methods.config, { operation })).rejects.toThrow('SESSION_CLOSED');
    transport.close();
  });

  test('an idle session and a slow reader continue, even if the event loop is blocked', async () => {
    const program = `import { connect } from 'tsudf/connect';
      const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${IDLE_MS});
      const [idle, reader] = [await connect(), await connect()];
      await idle.sql\`CREATE TEMPORARY VIEW idle_view AS SELECT 7 AS n\`;
      let next = 0n;
      for await (const { id } of reader.sql\`SELECT id, repeat('x', 200) FROM range(0, 300000, 1, 6)\`) {
        if (id !== next++) throw new Error('Unexpected id ' + id);
        if (id === 1n) await new Promise((resolve) => setTimeout(resolve, ${IDLE_MS}));
        if (id === 100000n) block();
      }
      console.log(next, await idle.sql\`FROM idle_view\`);`;
    const result = await runCommand(process.execPath, ['--input-type=module'], {
      input: program,
      cwd: ROOT,
      env,
    });
    expect(result).toMatchObject({ stderr: '', stdout: '300000n [ { n: 7 } ]\n', code: 0 });
  });

  test('a statement that sends no response continues', async () => {
    await using spark = await connect(server.url, { reconnectTimeoutMs: 0 });
    await spark.settings.set('spark.sql.session.timeZone', 'Asia/Tokyo');
    await spark.sql`SELECT reflect('java.lang.Thread', 'sleep', ${BigInt(IDLE_MS)})`;
    expect(await collectFirstColumn(spark.sql`SELECT current_timezone()`)).toEqual(['Asia/Tokyo']);
  });

  test('the prompt continues, and opens a new session if its process was suspended', async () => {
    using terminal = await startOnTerminal([join(directory, 'udfs.ts')], env);
    await terminal.type('', 'tsudf> ');
    await terminal.type('SET spark.tsudf.secret.typed =\r', '-> ');
    await terminal.type('s3cr-typed;\r', 'tsudf> ');
    await sleep(IDLE_MS);
    await terminal.type("SELECT 100 * secret_length('typed');\r", /1000.*tsudf> /s);
    const [processId] = listChildProcessIds(terminal.child.pid);
    process.kill(processId, 'SIGSTOP');
    await sleep(IDLE_MS);
    process.kill(processId, 'SIGCONT');
    await terminal.type('SELECT 1;\r', /A new session is open.*tsudf> /s);
    await terminal.type("SELECT 100 * secret_length('static');\r", /1100.*tsudf> /s);
    await terminal.type('\x04', '');
    expect((await terminal.exited).code).toBe(0);
  });
});
