// Runs the Scala suites on the classes that scripts/build.ts has compiled. Arguments go to Maven,
// such as -Dsuites=tsudf.spark.parser.TokenizerSuite.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { DEFAULT_SPARK_VERSION, SPARK_VERSIONS } from '../src/local-spark/versions.ts';
import { getMavenArguments } from './steps.ts';

const GOALS = ['resources:testResources', 'scala:testCompile', 'scalatest:test'];
/** The planner is what depends on Spark's internals, so only its suites run on every version. */
const PLANNER_SUITES = '-DwildcardSuites=tsudf.spark.optimizer';
const FEW_QUERIES = { TSUDF_TEST_QUERY_COUNT: '6' };

async function runSuites(version: string): Promise<void> {
  const userArgs = process.argv.slice(2);
  const selection =
    userArgs.length > 0 || version === DEFAULT_SPARK_VERSION ? userArgs : [PLANNER_SUITES];
  const args = [...getMavenArguments(version), '-Dmaven.test.skip=false', ...selection, ...GOALS];
  const env = version === DEFAULT_SPARK_VERSION ? process.env : { ...FEW_QUERIES, ...process.env };
  const maven = spawn('mvn', args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [exitCode]] = await Promise.all([text(maven.stdout), once(maven, 'exit')]);
  console.log(`Scala suites on Spark ${version}\n${output}`);
  if (exitCode !== 0) process.exitCode = 1;
}

await Promise.all(SPARK_VERSIONS.map(runSuites));
