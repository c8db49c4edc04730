// What a build has packed, and the limits on it.
import { statSync } from 'node:fs';
import { createUserError } from '../common/index.ts';
import { type ArchiveInput, MAX_ARCHIVE_ENTRIES, MAX_BUNDLE_BYTES } from '../modules/index.ts';
import { getRelativePath } from './manifest.ts';
import type { PackageGraph } from './packages/package-graph.ts';
import { readAddonPlatforms } from './packages/platforms.ts';
import type { ProjectGraph } from './project/project-graph.ts';

/** `size` is in bytes, before compression. */
export interface SizedItem {
  name: string;
  size: number;
}

/** Each list of sizes starts with the largest. File names are relative to the project. */
export interface BuildReport {
  moduleCount: number;
  codeSize: number;
  dataFiles: SizedItem[];
  /** Each name includes the version. */
  packages: SizedItem[];
  nativePackages: { name: string; platforms: string[] }[];
  /** The addons among `dataFiles`. */
  nativeFiles: { name: string; platforms: string[] }[];
  externalPackages: string[];
  /** The files that the code or a wildcard refers to, but that `tsudf.include` must name. */
  withheldFiles: { name: string; reason: string }[];
  unresolvedSpecifiers: string[];
}

export function createReport(
  root: string,
  project: ProjectGraph,
  packages: PackageGraph,
  codeInputs: readonly ArchiveInput[],
): BuildReport {
  const nodes = [...packages.nodes.values()];
  const compareNames = (a: { name: string }, b: { name: string }): number =>
    a.name < b.name ? -1 : Number(a.name > b.name);
  const sortBySize = (items: SizedItem[]): SizedItem[] =>
    items.sort((a, b) => b.size - a.size || compareNames(a, b));
  return {
    moduleCount: project.modules.size,
    codeSize: sumSizes(codeInputs),
    dataFiles: sortBySize(
      Array.from(project.dataFiles, (path) => ({
        name: getRelativePath(root, path),
        size: statSync(path).size,
      })),
    ),
    packages: sortBySize(
      nodes.map(({ name, manifest: { version }, files }) => ({
        name: version ? `${name}@${version}` : name,
        size: files.reduce((sum, { size }) => sum + size, 0),
      })),
    ),
    nativePackages: nodes
      .flatMap(({ name, platforms }) => (platforms ? { name, platforms } : []))
      .sort(compareNames),
    nativeFiles: [...project.dataFiles]
      .filter((path) => /\.node$/i.test(path))
      .map((path) => ({ name: getRelativePath(root, path), platforms: readAddonPlatforms(path) }))
      .sort(compareNames),
    externalPackages: [...project.externalNames.union(packages.externalNames)].sort(),
    withheldFiles: Array.from(project.withheldFiles, ([path, reason]) => ({
      name: getRelativePath(root, path),
      reason,
    })).sort(compareNames),
    unresolvedSpecifiers: [...project.unresolvedSpecifiers].sort(),
  };
}

export function sumSizes(inputs: readonly ArchiveInput[]): number {
  return inputs.reduce((sum, { entry }) => sum + (entry.size ?? 0), 0);
}

/** This runs before any content is read, so that the refusal is quick. */
export function checkLimits(
  { dataFiles, packages }: BuildReport,
  inputs: readonly ArchiveInput[],
): void {
  const byteCount = sumSizes(inputs);
  if (byteCount <= MAX_BUNDLE_BYTES && inputs.length <= MAX_ARCHIVE_ENTRIES) return;
  const largest = [...dataFiles, ...packages]
    .sort((a, b) => b.size - a.size)
    .slice(0, 3)
    .map(({ name, size }) => `${name} (${size} bytes)`);
  throw createUserError(
    `The bundle would have ${byteCount} bytes in ${inputs.length} files, and the limits are ${MAX_BUNDLE_BYTES} bytes (1 GiB) ` +
      `and ${MAX_ARCHIVE_ENTRIES} files. The largest parts are ${largest.join(', ')}. Load large data in setup from ` +
      `shared storage, or list a package in package.json: "tsudf": { "external": ["NAME"] }.`,
  );
}
