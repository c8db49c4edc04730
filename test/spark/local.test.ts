import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { findSpark } from '../../src/local-spark/index.ts';
import {
  listChildProcessIds,
  createDirectoryWith,
  isRunning,
  ROOT,
  startTsudf,
  runOrThrow,
  runTsudf,
} from '../support/process.ts';
import { LIGHT_JVM } from '../support/servers.ts';
import { startSpark } from '../support/spark.ts';
import { getPythonEnv } from '../support/startup-cache.ts';

test('tsudf spark serves only its directory, and leaves no process or file if it is killed', async () => {
  using directory = createDirectoryWith({
    'data.json': '{"n": 21}',
    'twice.ts': `import { t, udf } from 'tsudf';
      export const twice = udf.scalar({ args: [t.long], returns: t.long, run: (n) => 2n * n });`,
  });
  const cwd = directory.path;
  const settings = [
    `spark.driver.extraJavaOptions=${LIGHT_JVM}`,
    'spark.tsudf.secret.a=s3cr3t',
    'spark.mark=é = \\n',
  ];
  const { home } = await findSpark();
  const env = { SPARK_HOME: home, ...(await getPythonEnv(home)) };
  using sparkCommand = startTsudf(['spark', ...settings.flatMap((pair) => ['-c', pair])], {
    cwd,
    env,
  });
  await expect
    .poll(() => sparkCommand.output.stdout + sparkCommand.output.stderr)
    .toContain('SPARK_REMOTE');

  // Without Java, the command can succeed only by using the running server.
  const envWithoutJava = { JAVA_HOME: join(cwd, 'none') };
  const script = 'SELECT twice(n) AS n FROM json.`data.json`; SET spark.mark; SET spark.local.dir';
  const args = ['sql', 'twice.ts', '--format', 'json', '-e', script];
  const { stdout, stderr } = await runTsudf(args, { cwd, env: envWithoutJava });
  expect(stderr + stdout).toContain('{"n":42}\n{"key":"spark.mark","value":"é = \\\\n"}\n');
  expect((await runTsudf(['sql', '-e', 'SELECT 1'], { env: envWithoutJava })).stderr).toContain(
    'needs Java',
  );
  expect((await runTsudf(['spark'], { cwd })).stderr).toContain(
    'already running for this directory',
  );

  const program = `import { connect } from '${pathToFileURL(join(ROOT, 'dist/connect.js'))}';
    await using spark = await connect();
    console.log(await spark.sql\`FROM \${await spark.read({ format: 'json', path: 'data.json' })}\`);`;
  const programOptions = { input: program, cwd, env: envWithoutJava };
  expect(await runOrThrow(process.execPath, ['--input-type=module'], programOptions)).toBe(
    '[ { n: 21n } ]\n',
  );

  const [driver] = listChildProcessIds(sparkCommand.child.pid);
  const processes = [driver, ...listChildProcessIds(driver)];
  const token = /token=(\w+)/.exec(sparkCommand.output.stdout)[1];
  const log = readFileSync(/Its log is (.+)/.exec(sparkCommand.output.stderr)[1], 'utf8');
  const commands = await runOrThrow('ps', ['-ww', '-o', 'args=', '-p', processes.join()]);
  expect(log).toContain('started at: 127.0.0.1:');
  expect(commands + log).not.toMatch(new RegExp(`s3cr3t|${token}`));

  const temporaryDirectory = /"spark.local.dir","value":"(.+)"/.exec(stdout)[1];
  expect(existsSync(temporaryDirectory)).toBe(true);
  sparkCommand.child.kill('SIGKILL');
  await expect.poll(() => processes.filter(isRunning)).toEqual([]);
  expect(existsSync(temporaryDirectory)).toBe(false);
  expect((await runTsudf(args, { cwd, env: envWithoutJava })).stderr).toContain('needs Java');
});

test('a Spark that cannot start reports the reason', async () => {
  await expect(startSpark({ settings: { 'spark.master': 'nonsense' } })).rejects.toThrow(
    /^Spark did not start: Master must .*\nIts log is .*\.log$/,
  );
});
