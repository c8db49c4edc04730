// These tests use fake `java` and `python3` scripts, to simulate versions and failures.
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { findSpark, startLocalSpark } from '../../src/local-spark/index.ts';
import { createDirectoryWith } from '../support/process.ts';

afterEach(() => vi.unstubAllEnvs());

function installFakeProgram(name, script) {
  const directory = createDirectoryWith({ [`bin/${name}`]: `#!/bin/sh\n${script}` });
  chmodSync(join(directory.path, 'bin', name), 0o755);
  vi.stubEnv('PATH', join(directory.path, 'bin') + delimiter + process.env.PATH);
  vi.stubEnv('TSUDF_CACHE_DIR', directory.path);
  vi.stubEnv('SPARK_HOME', undefined);
  vi.stubEnv('JAVA_HOME', undefined);
  return directory;
}

test.each([
  ['echo \'openjdk version "11.0.2" 2019-01-15\' >&2', 'is Java 11, which is too old'],
  ['echo \'java version "1.8.0_402"\' >&2', 'is Java 8, which is too old'],
  ['exit 1', "'java' does not run"],
])('an unusable java is reported: %s', async (script, message) => {
  using _directory = installFakeProgram('java', script);
  await expect(startLocalSpark()).rejects.toThrow(message);
});

test('a missing java is reported', async () => {
  await expect(startLocalSpark({ env: { JAVA_HOME: '/nowhere' } })).rejects.toThrow(
    '/nowhere/bin/java, from JAVA_HOME, was not found. Install Java 17 or later',
  );
});

test('SPARK_HOME must contain a supported Spark', async () => {
  using oldSparkHome = createDirectoryWith({
    'bin/spark-submit': '',
    'jars/spark-core_2.12-3.5.1.jar': '',
  });
  vi.stubEnv('SPARK_HOME', oldSparkHome.path);
  await expect(findSpark()).rejects.toThrow('Spark 3.5.1 is not supported');
  vi.stubEnv('SPARK_HOME', join(oldSparkHome.path, 'bin'));
  await expect(findSpark()).rejects.toThrow('has no bin/spark-submit');
});

const FAKE_PIP_SCRIPT =
  'while [ "$1" != --target ]; do shift; done; mkdir "$2/pyspark"; echo run >> "$0.log"';

test('concurrent first runs install Spark once', async () => {
  using directory = installFakeProgram(
    'python3',
    `${FAKE_PIP_SCRIPT}; touch "$2/pyspark/complete"`,
  );
  const homes = await Promise.all([1, 2, 3].map(async () => readdirSync((await findSpark()).home)));
  expect(homes).toEqual([['complete'], ['complete'], ['complete']]);
  expect(readFileSync(join(directory.path, 'bin/python3.log'), 'utf8')).toBe('run\n');
});

test('a failed install leaves nothing that a later run would use', async () => {
  using directory = installFakeProgram('python3', `${FAKE_PIP_SCRIPT}; exit 1`);
  await expect(findSpark()).rejects.toThrow('pip could not install pyspark==4.3.0');
  expect(readdirSync(join(directory.path, 'spark'))).toEqual([]);
});
