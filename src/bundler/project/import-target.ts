// Classifies the file that an import has resolved to, and finds a specifier that leads Node to it.
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { createUserError } from '../../common/index.ts';
import { getPackageName } from '../../modules/index.ts';
import { type FileKind, needsTranspiling } from '../extensions.ts';
import {
  findContainingPackage,
  findPackage,
  getRelativePath,
  type InstalledPackage,
  isInNodeModules,
  isInside,
  readManifest,
} from '../manifest.ts';

export interface ImportTarget {
  /** The specifier that leads Node to the same file. */
  specifier: string;
  /** Absent for an external package. */
  path?: string;
  kind?: FileKind | undefined;
  /** The package that has the file, if that package goes into the bundle whole. */
  installedPackage?: InstalledPackage;
  /** The package that has the file, if its files are treated as the project's own. */
  workspace?: InstalledPackage;
}

/** `specifier`, in the module at `importer`, has resolved to the real path `path`. */
export function createImportTarget(
  importer: string,
  specifier: string,
  path: string,
  isRequire: boolean,
): ImportTarget {
  if (!existsSync(path))
    throw createUserError(
      `Cannot read ${path}. With Yarn, set nodeLinker: node-modules in .yarnrc.yml.`,
    );
  const suffix = /(?<=.)[?#].*/.exec(specifier)?.[0] ?? '';
  const relativeTarget = {
    path,
    specifier: toRelativeSpecifier(importer, path, isRequire) + suffix,
  };
  const name = getPackageName(specifier);
  const named = name ? findPackage(name, dirname(importer)) : undefined;
  const owner = named && isInside(named.directory, path) ? named : findContainingPackage(path);
  if (!owner) return relativeTarget;
  // Node strips no types under node_modules, so such a package is treated as part of the project.
  if (!isInNodeModules(path) || needsTranspiling(path) || isInside(owner.directory, importer))
    return { ...relativeTarget, workspace: owner };
  if (owner !== named) return { ...relativeTarget, installedPackage: owner };
  const isExact = specifier === name || readManifest(owner.directory).exports != null;
  const exactSpecifier = isExact ? specifier : `${name}/${getRelativePath(owner.directory, path)}`;
  return { path, specifier: exactSpecifier, installedPackage: owner };
}

/** `import` takes a URL, and `require` a path. */
function toRelativeSpecifier(importer: string, path: string, isRequire: boolean): string {
  const relativePath = getRelativePath(dirname(importer), path).replace(/^(?!\.\.\/)/, './');
  return isRequire ? relativePath : relativePath.replace(/[%?#]/g, encodeURIComponent);
}
