// Starts Spark servers for tests. This file does not import Vitest, so scripts can use it too.
import { findSpark, type LocalSparkOptions, startLocalSpark } from '../../src/local-spark/index.ts';
import { getPythonEnv } from './startup-cache.ts';

/** Tests run small queries once, so startup time matters more than peak speed. */
export const LIGHT_JVM = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  // With the defaults, each growth of the code cache or the metaspace forces a full collection.
  '-XX:ReservedCodeCacheSize=256m',
  '-XX:MetaspaceSize=512m',
  // Verifying the classes of Spark's jars takes a tenth of a short run.
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
  // This avoids a third of the page faults. The option exists only on Linux.
  ...(process.platform === 'linux' ? ['-XX:+UseTransparentHugePages'] : []),
].join(' ');

export const TEST_SETTINGS = {
  'spark.master': 'local[2]',
  'spark.driver.memory': '2g',
  'spark.driver.extraJavaOptions': LIGHT_JVM,
  'spark.sql.shuffle.partitions': 2,
  // Each sort and hash aggregate allocates and clears a page, which is otherwise 32 MB.
  'spark.buffer.pageSize': '1m',
  'spark.sql.codegen.cache.maxEntries': 2000,
  // Without Hadoop's native library, the default manager starts several processes for each rename.
  'spark.sql.streaming.checkpointFileManagerClass':
    'org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager',
  'spark.sql.session.timeZone': 'UTC',
  'spark.sql.timeType.enabled': true,
};

/** Without this, all Sparks of the tests would share the tables of this repository. */
const IN_MEMORY_CATALOG = { 'spark.sql.catalogImplementation': 'in-memory' };

/** Starts a separate Spark, for static settings. Open sessions with `connect(server.url)`. */
export async function startSpark(options: LocalSparkOptions = {}) {
  const settings = { ...TEST_SETTINGS, ...IN_MEMORY_CATALOG, ...options.settings };
  // Spark starts Python to list its data sources, even if no query has a Python function.
  const pythonEnv = await getPythonEnv((await findSpark(options.version)).home);
  return startLocalSpark({ ...options, settings, env: { ...pythonEnv, ...options.env } });
}

/** Two single-core executors, each in a separate process. */
export const CLUSTER_SETTINGS = {
  'spark.master': 'local-cluster[2,1,1024]',
  'spark.executor.extraJavaOptions': LIGHT_JVM,
  'spark.scheduler.minRegisteredResourcesRatio': 1,
  'spark.cores.max': 2,
};

export function startCluster(options: LocalSparkOptions = {}) {
  return startSpark({ ...options, settings: { ...CLUSTER_SETTINGS, ...options.settings } });
}
