// Lists the files of one installed package, and finds what they import and which addons they have.
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { computeHash, getPackageName, readCacheFile, writeCacheFile } from '../../modules/index.ts';
import { isInNodeModules, isInside } from '../manifest.ts';
import { getPrivateKind } from '../project/private-files.ts';
import { readAddonPlatforms } from './platforms.ts';

/** `target` is set for a link to another path in the same package. */
export interface PackageFile {
  path: string;
  size: number;
  isExecutable: boolean;
  target?: string;
  /** Changes whenever the content does. */
  stamp: string;
}

export interface PackageScan {
  /** The names of the packages that its code imports, declared or not. */
  importedNames: string[];
  /** Set if it has an addon, or a binding.gyp that builds one. */
  addonPlatforms?: string[] | undefined;
}

/** No program loads these. TypeScript's compiler does read its lib.*.d.ts. */
const OMITTED_FILE =
  /^(?!lib\.).*\.d\.[cm]?ts$|\.[cm]?[jt]sx?\.map$|^\.(?:env(?:\..*)?|npmrc|git)$/;
const OMITTED_TOP_LEVEL_FILE = /^(?:node_modules|(?:readme|changelog|history|changes)\.md)$/i;
const UNSCANNED_PATH =
  /(?:^|[\\/])(?:tests?|__tests__|spec|examples?|bench(?:marks?)?|scripts|bin)[\\/]|\.(?:test|spec|config)\.[cm]?js$/;
const MAX_SCANNED_BYTES = 16 * 2 ** 20;
/** The first alternative skips a line of a comment, where imports are examples or types. */
const IMPORT =
  /^[ \t]*(?:\*|\/\/|\/\*\*).*|\b(?:require(?:\.resolve)?\(|import\(?|from) ?['"]([\w@.][\w@./-]{0,213})['"]/gm;
/** Increment this when the scan changes, since its results are cached. */
const SCAN_VERSION = 1;

/** `namedPaths` are included even if such files are normally omitted. */
export function listPackageFiles(
  directory: string,
  namedPaths: ReadonlySet<string>,
): PackageFile[] {
  const files: PackageFile[] = [];
  // A package that is a link to a working copy has not been filtered by publishing.
  const isWorkingCopy = !isInNodeModules(directory);
  const visit = (parent: string): void => {
    for (const entry of readdirSync(parent, { withFileTypes: true })) {
      const path = parent + sep + entry.name;
      const isOmitted =
        OMITTED_FILE.test(entry.name) ||
        (parent === directory && OMITTED_TOP_LEVEL_FILE.test(entry.name));
      if (isOmitted && !(namedPaths.has(path) && entry.isFile())) continue;
      if (entry.isDirectory()) {
        visit(path);
        continue;
      }
      const stats = statSync(path, { throwIfNoEntry: false });
      const target = stats && entry.isSymbolicLink() ? realpathSync(path) : undefined;
      const isUnpublished = isWorkingCopy || (target && !isInNodeModules(target));
      if (target && isInside(directory, target))
        files.push({ path, size: 0, isExecutable: false, target, stamp: target });
      else if (stats?.isFile() && !(isUnpublished && getPrivateKind(path, directory))) {
        const { size, mode, mtimeMs, ctimeMs } = stats;
        files.push({
          path,
          size,
          isExecutable: (mode & 0o100) !== 0,
          stamp: `${size} ${mode} ${mtimeMs} ${ctimeMs}`,
        });
      }
    }
  };
  visit(directory);
  return files;
}

/** Returns a hash that changes whenever one of `files` does. */
export function computeFingerprint(files: readonly PackageFile[]): string {
  return computeHash(files.map(({ path, stamp }) => `${path}\0${stamp}`).join('\0'));
}

export function scanPackage(
  directory: string,
  files: readonly PackageFile[],
  fingerprint: string,
): PackageScan {
  const cacheName = `${fingerprint}.scan${SCAN_VERSION}`;
  const cached = readCacheFile(cacheName);
  if (cached) return JSON.parse(cached.toString());
  const importedNames = new Set<string>();
  for (const { path, size } of files) {
    const isScanned = /\.[cm]?js$/.test(path) && !UNSCANNED_PATH.test(path.slice(directory.length));
    if (!isScanned || size === 0 || size > MAX_SCANNED_BYTES) continue;
    for (const [, specifier] of readFileSync(path, 'latin1').matchAll(IMPORT)) {
      const name = specifier && getPackageName(specifier);
      if (name && !name.split('/').includes('..')) importedNames.add(name);
    }
  }
  const addons = files.filter(({ path, size }) => path.endsWith('.node') && size > 0);
  const isNative =
    addons.length > 0 || files.some(({ path }) => path === join(directory, 'binding.gyp'));
  const addonPlatforms = isNative
    ? addons.flatMap(({ path }) => readAddonPlatforms(path))
    : undefined;
  const scan = { importedNames: [...importedNames], addonPlatforms };
  writeCacheFile(cacheName, JSON.stringify(scan));
  return scan;
}
