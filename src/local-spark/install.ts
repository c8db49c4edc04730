import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureCacheDirectory } from './cache.ts';

const MANUAL_INSTALL_HINT =
  'Or unpack Spark from https://spark.apache.org/downloads and set SPARK_HOME.';

/**
 * Returns the home directory of the Spark `release` in the user's cache, installing it if needed.
 * The `pyspark` package contains a complete Spark, and pip is already configured with the user's
 * mirrors, proxies and certificates.
 */
export async function installSpark(release: string): Promise<string> {
  const target = join(ensureCacheDirectory('spark'), release);
  if (!existsSync(target)) {
    const unlock = await lockInstallation(target);
    try {
      if (!existsSync(target)) await installAtomically(release, target);
    } finally {
      await unlock();
    }
  }
  return join(target, 'pyspark');
}

async function lockInstallation(target: string): Promise<() => Promise<void>> {
  const { lock } = await import('proper-lockfile');
  const options = { realpath: false, stale: 30_000 };
  try {
    return await lock(target, options);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
    console.error('Waiting for another process that is installing Spark…');
    return lock(target, { ...options, retries: { retries: 7200, factor: 1, minTimeout: 500 } });
  }
}

/** Installs into a staging directory and renames it, so a partial installation is never used. */
async function installAtomically(release: string, target: string): Promise<void> {
  console.error(`Installing Spark ${release} (about 450 MB) in ${target}. This happens once.`);
  const stagingRoot = `${target}.partial`;
  await rm(stagingRoot, { recursive: true, force: true });
  await mkdir(stagingRoot);
  try {
    const stagingDirectory = await mkdtemp(join(stagingRoot, 'pip-'));
    await runPipInstall(`pyspark==${release}`, stagingDirectory);
    await rename(stagingDirectory, target);
  } finally {
    await rm(stagingRoot, { recursive: true, force: true });
  }
}

async function runPipInstall(requirement: string, directory: string): Promise<void> {
  // Spark's server runs no Python, so the version of Python and the dependencies do not matter.
  const flags = ['--no-deps', '--no-compile', '--ignore-requires-python'];
  const pip = spawn(
    'python3',
    ['-m', 'pip', 'install', ...flags, '--target', directory, requirement],
    {
      // Progress goes to stderr, since stdout may be a pipe that expects rows.
      stdio: ['ignore', 2, 2],
      env: { ...process.env, PIP_ROOT_USER_ACTION: 'ignore', PIP_DISABLE_PIP_VERSION_CHECK: '1' },
    },
  );
  const [code] = await once(pip, 'exit').catch((cause) => {
    throw new Error(`Installing Spark needs python3 with pip on the PATH. ${MANUAL_INSTALL_HINT}`, {
      cause,
    });
  });
  if (code === 0) return;
  throw new Error(
    `pip could not install ${requirement}: see its output above. ${MANUAL_INSTALL_HINT}`,
  );
}
