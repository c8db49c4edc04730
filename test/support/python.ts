// PySpark for tests and benchmarks. This file does not import Vitest, so scripts can use it too.
import { existsSync } from 'node:fs';
import { copyFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findSpark, getPluginJar, type Settings } from '../../src/local-spark/index.ts';
import { ROOT, type RunOptions, runOrThrow } from './process.ts';
import { LIGHT_JVM, TEST_SETTINGS } from './servers.ts';
import { findClassArchiveOptions, getPythonEnv } from './startup-cache.ts';

const VENV = join(ROOT, '.cache', 'python');
const PYTHON = join(VENV, 'bin', 'python');
const REQUIREMENTS = join(import.meta.dirname, 'requirements.txt');

/** Installs Spark and PySpark's requirements, and returns the Python and its environment. */
export async function preparePySpark(sparkVersion?: string) {
  const [{ home, version }] = await Promise.all([findSpark(sparkVersion), installRequirements()]);
  const env = {
    SPARK_HOME: home,
    SPARK_SCALA_VERSION: '2.13',
    SPARK_LOCAL_IP: '127.0.0.1',
    PYSPARK_PYTHON: PYTHON,
    ...(await getPythonEnv(home)),
  };
  return { python: PYTHON, home, version, env };
}

/** As `preparePySpark`, with JVM options for a fast start. Benchmarks must not use them. */
export async function prepareTestPySpark(sparkVersion?: string) {
  const pySpark = await preparePySpark(sparkVersion);
  const archiveOptions = (await findClassArchiveOptions(pySpark.home)) ?? [];
  // Unlike a setting, this variable also reaches the launcher, executors and spark-pipelines.
  const JAVA_TOOL_OPTIONS = [LIGHT_JVM, ...archiveOptions.map((option) => `"${option}"`)].join(' ');
  return { ...pySpark, env: { ...pySpark.env, JAVA_TOOL_OPTIONS } };
}

interface PythonOptions extends RunOptions {
  /** The Spark version. */
  version?: string;
}

/** Runs a script that starts Spark itself or is a Connect client, and returns its stdout. */
export async function runPython(script: string, args: string[] = [], options: PythonOptions = {}) {
  const { python, env } = await prepareTestPySpark(options.version);
  return runOrThrow(python, [script, ...args], { ...options, env: { ...env, ...options.env } });
}

interface SubmitOptions extends PythonOptions {
  args?: string[];
  settings?: Settings;
}

/**
 * Runs a script under spark-submit with the plugin and the tests' settings. Returns the last line
 * that it prints, since spark-submit sends Python's warnings to stdout too.
 */
export async function runSparkSubmit(script: string, options: SubmitOptions = {}) {
  const { home, version, env } = await prepareTestPySpark(options.version);
  const quietSettings = { 'spark.ui.enabled': false, 'spark.log.level': 'WARN' };
  const settings = { ...TEST_SETTINGS, ...quietSettings, ...options.settings };
  const flags = [
    ['--jars', getPluginJar(version)],
    ['--conf', 'spark.plugins=tsudf.spark.TsudfPlugin'],
    ...Object.entries(settings).map(([key, value]) => ['--conf', `${key}=${value}`]),
  ].flat();
  const stdout = await runOrThrow(
    join(home, 'bin', 'spark-submit'),
    [...flags, script, ...(options.args ?? [])],
    { ...options, env: { ...env, ...options.env } },
  );
  return stdout.trimEnd().split('\n').at(-1);
}

async function installRequirements() {
  const installedPath = join(VENV, 'requirements.txt');
  const requirements = await readFile(REQUIREMENTS, 'utf8');
  if (existsSync(installedPath) && (await readFile(installedPath, 'utf8')) === requirements) return;
  await runOrThrow('python3', ['-m', 'venv', '--clear', VENV]);
  await runOrThrow(PYTHON, ['-m', 'pip', 'install', '--no-compile', '--requirement', REQUIREMENTS]);
  await copyFile(REQUIREMENTS, installedPath);
}
