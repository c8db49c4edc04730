import { existsSync } from 'node:fs';
import { realpath, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/**
 * Returns the directory whose `.tsudf` stores the tables: the nearest one, from `workingDirectory`
 * up, that has a package.json. It is `workingDirectory` if that has `.tsudf`, or if there is none.
 */
export async function findProjectDirectory(workingDirectory: string): Promise<string> {
  const start = await realpath(workingDirectory);
  if (existsSync(join(start, '.tsudf'))) return start;
  for (let directory = start; ; directory = dirname(directory)) {
    if (existsSync(join(directory, 'package.json'))) return directory;
    if (dirname(directory) === directory) return start;
  }
}

/**
 * Spark reads a table's location as a glob pattern, and would find no table in `data [2027]`.
 * Returns `directory` if it has no such character, or else a link to it in `temporaryDirectory`.
 */
export async function escapeGlobPath(
  directory: string,
  temporaryDirectory: string,
): Promise<string> {
  if (!/[[\]{}*?\\]/.test(directory)) return directory;
  const link = join(temporaryDirectory, 'project');
  await symlink(directory, link);
  return link;
}
