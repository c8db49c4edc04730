import { existsSync } from 'node:fs';
import { glob, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { installSpark } from './install.ts';
import {
  DEFAULT_SPARK_VERSION,
  matchesVersion,
  resolveRelease,
  toSupportedMinor,
} from './versions.ts';

export interface SparkInstallation {
  home: string;
  version: string;
}

/** Returns the Spark in SPARK_HOME if it matches `requestedVersion`, or else installs one. */
export async function findSpark(requestedVersion?: string): Promise<SparkInstallation> {
  const installation = await findSparkInEnvironment();
  if (
    installation &&
    (!requestedVersion || matchesVersion(installation.version, requestedVersion))
  ) {
    toSupportedMinor(installation.version);
    return installation;
  }
  const version = resolveRelease(requestedVersion ?? DEFAULT_SPARK_VERSION);
  return { home: await installSpark(version), version };
}

export async function findSparkInEnvironment(): Promise<SparkInstallation | undefined> {
  const home = process.env.SPARK_HOME;
  if (!home) return undefined;
  const [coreJar] = await Array.fromAsync(glob('spark-core_*.jar', { cwd: join(home, 'jars') }));
  const version = /^spark-core_[\d.]+-(.+)\.jar$/.exec(coreJar ?? '')?.[1];
  if (version && existsSync(join(home, 'bin', 'spark-submit'))) {
    return { home: await realpath(home), version };
  }
  throw new Error(
    `SPARK_HOME is ${home}, which has no bin/spark-submit and jars/spark-core. ` +
      'Set it to a Spark installation, or unset it so that tsudf installs one.',
  );
}
