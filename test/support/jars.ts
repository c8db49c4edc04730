// The libraries that tests add to Spark's class path. Maven downloads each once.
import { existsSync, globSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { computeCacheKey } from '../../src/local-spark/cache.ts';
import { ROOT, runOrThrow } from './process.ts';

export function fetchDeltaJars() {
  const pomPath = join(ROOT, 'test', 'spark', 'classic', 'pom.xml');
  return fetchJars(['-f', pomPath, 'dependency:copy-dependencies'], readFileSync(pomPath, 'utf8'));
}

/** These contain a catalog whose tables use Spark's MERGE operator, unlike Delta's. */
export function fetchTestCatalogJars() {
  const artifact = 'org.apache.spark:spark-catalyst_2.13:4.2.0:jar:tests';
  return fetchJars(['dependency:copy', `-Dartifact=${artifact}`], artifact);
}

/** Returns the paths of the jars that `mavenArgs` copies. They are cached by `versionText`. */
async function fetchJars(mavenArgs: string[], versionText: string) {
  const directory = join(ROOT, '.cache', 'jars', computeCacheKey(versionText));
  if (!existsSync(directory)) {
    await runOrThrow('mvn', ['-q', '-B', ...mavenArgs, `-DoutputDirectory=${directory}.partial`]);
    renameSync(`${directory}.partial`, directory);
  }
  return globSync('*.jar', { cwd: directory }).map((name) => join(directory, name));
}
