// Unpacks a bundle of format 2 into two directories of the cache: one for its packages, which other
// bundles share, and one for its code and data, whose node_modules has links to the first.
import * as fs from 'node:fs';
import { posix } from 'node:path';
import {
  type Archive,
  type ArchiveEntry,
  type BundleContents,
  EntryKind,
} from '../generated/tsudf/module_pb.ts';
import { CachedTree } from './cached-tree.ts';
import { ArchiveReader, checkEntries, checkPath, isLink } from './format/archive-reader.ts';
import { formatDirectoryName } from './format/cache.ts';
import type { ReadChunk } from './format/chunks.ts';
import { computeHash, createFormatError } from './format/header.ts';

export interface UnpackedBundle {
  readonly contents: BundleContents;
  readonly codeTree: CachedTree;
  readonly packageTree: CachedTree | undefined;
  /** The project's modules, by their path in `codeTree`. */
  readonly modules: ReadonlyMap<string, ArchiveEntry>;
}

/** How often this thread has unpacked each set of packages, or each bundle that has none. */
const unpackCounts = new Map<string, number>();

/** Returns a hash of the files in `archives`. */
export function computeArchiveKey(...archives: (Archive | undefined)[]): string {
  const hashes = archives.map((archive) => archive?.chunks.map(({ hash }) => hash));
  return computeHash(JSON.stringify(hashes)).slice(0, 32);
}

/**
 * Node caches a module, and a failed import, by its path. So each call in a thread returns other
 * paths: a retry loads the code again, and two bundles never share the state of a package.
 */
export function unpackBundle(contents: BundleContents, readChunk: ReadChunk): UnpackedBundle {
  const { code, data, packages, projectPath } = contents;
  checkPath(projectPath);
  const key = computeArchiveKey(code, data, packages);
  const countKey = packages ? computeArchiveKey(packages) : key;
  const copyIndex = unpackCounts.get(countKey) ?? 0;
  unpackCounts.set(countKey, copyIndex + 1);
  const packageTree = packages && createPackageTree(packages, readChunk, copyIndex);
  const dataArchive = data && openArchiveTree(data, readChunk);
  const codeEntries = new ArchiveReader(code!, readChunk).entries;
  const dataEntries = dataArchive?.entries ?? [];
  if (dataEntries.some(isLink)) throw createFormatError("The bundle's data has a link.");
  const entries = [...codeEntries, ...dataEntries];
  const directories = checkEntries(entries);
  const codeTree = new CachedTree(
    formatDirectoryName(`${key}-${copyIndex}`, Number(code!.size + (data?.size ?? 0n))),
    [...entries.map(({ path }) => path), 'package.json'],
    (directory, reportProgress) => {
      createDirectories(directory, directories);
      if (dataArchive) linkFiles(dataArchive, directory, reportProgress);
      extractFiles(new ArchiveReader(code!, readChunk), directory, reportProgress);
      createLinks(codeEntries, directory, packageTree?.name);
      createPackageScope(directory);
    },
  );
  packageTree?.ensureComplete();
  codeTree.ensureComplete();
  const modules = new Map(codeEntries.filter(isModule).map((entry) => [entry.path, entry]));
  return { contents, codeTree, packageTree, modules };
}

/**
 * Returns the code of a bundle that is one transpiled module, and so starts sooner from memory. The
 * bundle of a module that may use its own path always has further entries.
 */
export function readStandaloneModule(
  contents: BundleContents,
  readChunk: ReadChunk,
): string | undefined {
  const { code, data, packages, externalPackages } = contents;
  if (data || packages || externalPackages.length > 0 || code!.chunks.length > 1) return undefined;
  const reader = new ArchiveReader(code!, readChunk);
  const files = reader.entries
    .map((entry) => ({ entry, bytes: reader.readBytes(entry.size) }))
    .filter(({ entry }) => entry.path !== posix.join(contents.projectPath, 'package.json'));
  const [{ entry, bytes } = {}, ...others] = files;
  const isStandalone =
    others.length === 0 && entry?.kind === EntryKind.ES_MODULE && entry.hasSourceMap;
  return isStandalone ? bytes!.toString() : undefined;
}

export function isModule({ kind }: ArchiveEntry): boolean {
  return kind === EntryKind.ES_MODULE || kind === EntryKind.COMMONJS_MODULE;
}

interface ArchiveTree extends Pick<ArchiveReader, 'entries' | 'directories'> {
  tree: CachedTree;
}

function openArchiveTree(archive: Archive, readChunk: ReadChunk): ArchiveTree {
  const { entries, directories } = new ArchiveReader(archive, readChunk);
  const tree = new CachedTree(
    formatDirectoryName(computeArchiveKey(archive), Number(archive.size)),
    entries.map(({ path }) => path),
    (directory, reportProgress) => {
      createDirectories(directory, directories);
      extractFiles(new ArchiveReader(archive, readChunk), directory, reportProgress);
      createLinks(entries, directory);
    },
  );
  return { tree, entries, directories };
}

/** Every copy but the first consists of hard links to the first. */
function createPackageTree(archive: Archive, readChunk: ReadChunk, copyIndex: number): CachedTree {
  const original = openArchiveTree(archive, readChunk);
  if (copyIndex === 0) return original.tree;
  return new CachedTree(
    `${copyIndex}-${original.tree.name}`,
    original.entries.map(({ path }) => path),
    (directory, reportProgress) => {
      createDirectories(directory, original.directories);
      linkFiles(original, directory, reportProgress);
      createLinks(original.entries, directory);
    },
  );
}

/** Keeps Node from applying the `type` or the `imports` of a package.json above the cache. */
function createPackageScope(root: string): void {
  const path = `${root}/package.json`;
  if (!fs.lstatSync(path, { throwIfNoEntry: false })) fs.writeFileSync(path, '{}', { flag: 'wx' });
}

function createDirectories(root: string, directories: ReadonlySet<string>): void {
  for (const path of directories) fs.mkdirSync(`${root}/${path}`);
}

function extractFiles(reader: ArchiveReader, root: string, reportProgress: () => void): void {
  for (const entry of reader.entries) {
    if (isLink(entry)) continue;
    const mode = entry.kind === EntryKind.EXECUTABLE ? 0o755 : 0o644;
    const descriptor = fs.openSync(`${root}/${entry.path}`, 'wx', mode);
    try {
      for (const piece of reader.readPieces(entry.size)) {
        fs.writeFileSync(descriptor, piece);
        reportProgress();
      }
    } finally {
      fs.closeSync(descriptor);
    }
  }
}

function linkFiles({ tree, entries }: ArchiveTree, root: string, reportProgress: () => void): void {
  tree.ensureComplete(reportProgress);
  for (const entry of entries) {
    if (!isLink(entry)) fs.linkSync(`${tree.directory}/${entry.path}`, `${root}/${entry.path}`);
    reportProgress();
  }
}

/** The links are relative, because `root` is renamed once it is complete. */
function createLinks(
  entries: readonly ArchiveEntry[],
  root: string,
  packageTreeName?: string,
): void {
  for (const { path, kind, target } of entries.filter(isLink)) {
    const isPackageLink = kind === EntryKind.PACKAGE_LINK && packageTreeName !== undefined;
    const toRoot = '../'.repeat(path.split('/').length - 1);
    const fromRoot = isPackageLink ? `../${packageTreeName}/${target}` : target;
    fs.symlinkSync(posix.normalize(toRoot + fromRoot), `${root}/${path}`);
  }
}
