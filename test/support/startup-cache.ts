// A short Python or JVM process spends most of its time compiling and loading code. Tests cache both.
import { existsSync, globSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { computeCacheKey } from '../../src/local-spark/cache.ts';
import { prepareClassArchive } from '../../src/local-spark/class-archive.ts';
import { checkJava } from '../../src/local-spark/java.ts';
import { ROOT } from './process.ts';

export const PYTHON_PACKAGE_SOURCE = join(ROOT, 'python', 'src');

/** Returns the variables with which Python imports tsudf and the Spark in `home`, and caches bytecode. */
export async function getPythonEnv(home: string) {
  const libDirectory = join(home, 'python', 'lib');
  const paths = [
    join(import.meta.dirname, 'python-site'),
    PYTHON_PACKAGE_SOURCE,
    await prepareImportRoot(home),
    ...globSync('py4j-*.zip', { cwd: libDirectory }).map((name) => join(libDirectory, name)),
  ];
  return {
    PYTHONDONTWRITEBYTECODE: '',
    PYTHONPYCACHEPREFIX: join(ROOT, '.cache', 'bytecode'),
    PYTHONPATH: paths.join(delimiter),
  };
}

/** Returns the JVM options that map the class archive of the Spark in `home`, if it exists. */
export async function findClassArchiveOptions(home: string) {
  const { javaOptions } = await prepareClassArchive(home, await checkJava(process.env));
  return javaOptions.some((option) => option.startsWith('-XX:SharedArchiveFile'))
    ? javaOptions
    : undefined;
}

/**
 * Returns the PYTHONPATH entry for the Spark in `home`. If pip installed it, `home` is the package
 * itself, so this links to it from a directory that contains no other package.
 */
async function prepareImportRoot(home: string) {
  if (!existsSync(join(home, '__init__.py'))) return join(home, 'python');
  const root = join(ROOT, '.cache', 'pyspark', computeCacheKey(home));
  await mkdir(root, { recursive: true });
  await symlink(home, join(root, 'pyspark')).catch((error) => {
    if (error.code !== 'EEXIST') throw error;
  });
  return root;
}
