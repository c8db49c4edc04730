// Runs the suite in python/tests. pyspark/job.py uses the package on the other two combinations of
// Spark's version and mode.
import { existsSync, globSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, runCommand, runOrThrow } from '../support/process.ts';
import { prepareTestPySpark } from '../support/python.ts';
import { TEST_SETTINGS } from '../support/servers.ts';
import { createTestDirectory, sparkUrl } from '../support/spark.ts';
import { PYTHON_PACKAGE_SOURCE } from '../support/startup-cache.ts';

/** The oldest Python that Spark 4.2 supports. */
const OLDEST_PYTHON_VERSION = '3.10';
const cwd = createTestDirectory();

async function expectSuiteToPass(python, env) {
  const args = ['-m', 'unittest', 'discover', '--start-directory', join(ROOT, 'python', 'tests')];
  const options = { cwd, env: { ...env, TZ: 'America/New_York' } };
  const { code, stderr } = await runCommand(python, args, options);
  expect(code, stderr).toBe(0);
}

/** Returns the interpreter from the PATH or from pyenv, or else installs one with micromamba. */
async function findOldestPython() {
  const printPath = ['-c', 'import sys; print(sys.executable, end="")'];
  const env = { PYENV_VERSION: OLDEST_PYTHON_VERSION };
  const found = await runOrThrow(`python${OLDEST_PYTHON_VERSION}`, printPath, { env }).catch(
    () => undefined,
  );
  if (found) return found;
  const prefix = join(ROOT, '.cache', `python-${OLDEST_PYTHON_VERSION}`);
  const python = join(prefix, 'bin', 'python');
  const args = ['create', '-y', '-p', prefix, '-c', 'conda-forge'];
  if (!existsSync(python))
    await runOrThrow('micromamba', [...args, `python=${OLDEST_PYTHON_VERSION}`]);
  return python;
}

test('the source passes the suite over Spark Connect', async () => {
  const { python, env } = await prepareTestPySpark();
  await expectSuiteToPass(python, { ...env, SPARK_REMOTE: sparkUrl });
});

test(
  'the installed wheel passes the suite on classic Spark 4.2 and the oldest Python',
  { tags: 'extended' },
  async () => {
    const { python, env } = await prepareTestPySpark('4.2');
    const environment = join(cwd, 'venv');
    const oldestPython = join(environment, 'bin', 'python');
    await runOrThrow(await findOldestPython(), ['-m', 'venv', '--without-pip', environment]);
    await runOrThrow(python, ['-m', 'pip', 'wheel', '--no-deps', join(ROOT, 'python')], { cwd });
    const [wheel] = globSync('tsudf-*-py3-none-any.whl', { cwd });
    const install = ['--python', oldestPython, 'install', '--no-deps', wheel];
    await runOrThrow(python, ['-m', 'pip', ...install], { cwd });

    // PySpark has 450 MB, so it is imported from the tests' Spark. Nothing else is installed.
    const paths = env.PYTHONPATH.split(delimiter).filter((path) => path !== PYTHON_PACKAGE_SOURCE);
    const settings = { ...TEST_SETTINGS, 'spark.ui.enabled': false, 'spark.log.level': 'ERROR' };
    const wheelEnv = {
      ...env,
      PYSPARK_PYTHON: oldestPython,
      PYTHONPATH: paths.join(delimiter),
      TSUDF_TEST_SETTINGS: JSON.stringify(settings),
    };
    const jarPath = await runOrThrow(oldestPython, ['-m', 'tsudf'], { cwd, env: wheelEnv });
    expect(jarPath).toMatch(/\/venv\/.*\/site-packages\/tsudf\/jars\/tsudf-spark-4\.2\.jar\n$/);
    await expectSuiteToPass(oldestPython, wheelEnv);
  },
);
