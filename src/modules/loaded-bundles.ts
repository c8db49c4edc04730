// The bundles of format 2 that this thread has unpacked, and the names of their files.
import { posix, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { ArchiveEntry } from '../generated/tsudf/module_pb.ts';
import { getCacheDirectory } from './format/index.ts';
import type { UnpackedBundle } from './unpack.ts';

export interface BundleFile {
  readonly bundle: UnpackedBundle;
  /** The path relative to the project, which errors and profiles show. */
  readonly name: string;
  /** Set for one of the project's modules. */
  readonly module: ArchiveEntry | undefined;
  readonly isInPackageTree: boolean;
}

const bundlesByTreeName = new Map<string, UnpackedBundle>();
let cacheUrl: string | undefined;

export function registerBundle(bundle: UnpackedBundle): void {
  cacheUrl ??= `${pathToFileURL(getCacheDirectory())}/`;
  for (const tree of [bundle.codeTree, bundle.packageTree])
    if (tree) bundlesByTreeName.set(tree.name, bundle);
}

export function listLoadedBundles(): UnpackedBundle[] {
  return [...new Set(bundlesByTreeName.values())];
}

/** Returns the bundle that contains the file at `url`. Unlike `findFile`, this does no parsing. */
export function findBundle(url: string | undefined): UnpackedBundle | undefined {
  if (!cacheUrl || !url?.startsWith(cacheUrl)) return undefined;
  return bundlesByTreeName.get(url.slice(cacheUrl.length, url.indexOf('/', cacheUrl.length)));
}

export function findFile(url: string | undefined): BundleFile | undefined {
  const bundle = findBundle(url);
  if (!bundle) return undefined;
  const [treeName, ...segments] = fileURLToPath(url!)
    .slice(getCacheDirectory().length + 1)
    .split(sep);
  const path = segments.join('/');
  const isInPackageTree = treeName !== bundle.codeTree.name;
  const module = isInPackageTree ? undefined : bundle.modules.get(path);
  return {
    bundle,
    name: getProjectName(bundle.contents.projectPath, path),
    module,
    isInPackageTree,
  };
}

/** Converts a path in an archive to a path relative to the project. */
export function getProjectName(projectPath: string, path: string): string {
  return posix.relative(`/${projectPath}`, `/${path}`);
}

/** Returns a pattern whose group is the path or URL of a file in the cache, followed by `suffix`. */
export function createCachePathPattern(suffix: string): RegExp | undefined {
  if (!cacheUrl) return undefined;
  const prefixes = [cacheUrl, getCacheDirectory() + sep].map((prefix) => RegExp.escape(prefix));
  return new RegExp(`((?:${prefixes.join('|')})[^\\n]{1,1024}?)${suffix}`, 'g');
}

export function toUrl(pathOrUrl: string): string {
  return pathOrUrl.startsWith('file:') ? pathOrUrl : pathToFileURL(pathOrUrl).href;
}

/** Writes each file again that a cleaner has removed, and keeps the others from being evicted. */
export function restoreLoadedBundles(): void {
  for (const { codeTree, packageTree } of listLoadedBundles()) {
    try {
      packageTree?.ensureComplete();
      codeTree.ensureComplete();
    } catch {
      // Its chunks are gone too. The server process fetches them before a stream uses this bundle.
    }
  }
}
