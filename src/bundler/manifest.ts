// Reads package.json files, and finds packages as Node does.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { createUserError } from '../common/index.ts';
import { decodeText } from '../modules/index.ts';

type DependencyField =
  | `${'dev' | 'optional' | 'peer'}Dependencies`
  | 'dependencies'
  | 'peerDependenciesMeta';

export interface Manifest extends Partial<Record<DependencyField, object>> {
  name?: string;
  version?: string;
  type?: string;
  main?: string;
  exports?: unknown;
  imports?: unknown;
  os?: string | string[];
  cpu?: string | string[];
  libc?: string | string[];
  tsudf?: Record<string, unknown>;
}

/** The `tsudf` field of the project's package.json. */
export interface ProjectSettings {
  external: string[];
  include: string[];
}

/** `location` is the path in a node_modules directory, which may be a link to `directory`. */
export interface InstalledPackage {
  name: string;
  location: string;
  directory: string;
}

export function readManifest(directory: string): Manifest {
  const path = join(directory, 'package.json');
  try {
    return existsSync(path) ? Object(JSON.parse(decodeText(readFileSync(path)))) : {};
  } catch (error) {
    throw createUserError(`Cannot read ${path}: ${(error as Error).message}`);
  }
}

export function readProjectSettings(root: string, manifestName = 'package.json'): ProjectSettings {
  const { external = [], include = [], ...others } = readManifest(root).tsudf ?? {};
  const [unknownKey] = Object.keys(others);
  if (unknownKey)
    throw createUserError(
      `In ${manifestName}, tsudf.${unknownKey} is not a setting. Use external or include.`,
    );
  const checkStrings = (value: unknown, key: string, noun: string): string[] => {
    if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value;
    throw createUserError(`In ${manifestName}, tsudf.${key} must be an array of ${noun}.`);
  };
  return {
    external: checkStrings(external, 'external', 'package names'),
    include: checkStrings(include, 'include', 'glob patterns'),
  };
}

export function listDependencies(manifest: Manifest, ...fields: DependencyField[]): string[] {
  return fields.flatMap((field) => Object.keys(manifest[field] ?? {}));
}

/** Returns `directory` and each directory above it. */
export function listAncestors(directory: string): string[] {
  return dirname(directory) === directory
    ? [directory]
    : [directory, ...listAncestors(dirname(directory))];
}

/** Returns the nearest directory above the file at `path` that has a package.json. */
export function findPackageRoot(path: string): string | undefined {
  return listAncestors(dirname(path)).find((directory) =>
    existsSync(join(directory, 'package.json')),
  );
}

/** Returns the package that the specifier `name` refers to in `fromDirectory`. */
export function findPackage(name: string, fromDirectory: string): InstalledPackage | undefined {
  const location = listAncestors(fromDirectory)
    .filter((directory) => basename(directory) !== 'node_modules')
    .map((directory) => join(directory, 'node_modules', name))
    .find((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  return location ? { name, location, directory: realpathSync(location) } : undefined;
}

/** Returns the package that contains `path`, or that is at `path`, if it is under node_modules. */
export function findContainingPackage(path: string): InstalledPackage | undefined {
  const segments = path.split(sep);
  const start = segments.lastIndexOf('node_modules') + 1;
  const end = start + (segments[start]?.startsWith('@') ? 2 : 1);
  if (start === 0 || end > segments.length) return undefined;
  const location = segments.slice(0, end).join(sep);
  return {
    name: segments.slice(start, end).join('/'),
    location,
    directory: realpathSync(location),
  };
}

export function isInNodeModules(path: string): boolean {
  return path.split(sep).includes('node_modules');
}

/** Also true if the two are equal. */
export function isInside(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}

/** Returns the path from `directory` to `path`, with "/" on every platform. */
export function getRelativePath(directory: string, path: string): string {
  return relative(directory, path).replaceAll(sep, '/');
}
