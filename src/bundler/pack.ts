// Packs a source file and all that it reaches into a bundle of format 2. It runs none of the code.
import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import {
  type Archive,
  ArchiveSchema,
  type ModuleDescription,
  ModuleDescriptionSchema,
} from '../generated/tsudf/module_pb.ts';
import {
  type ArchiveInput,
  computeHash,
  findMissingChunks,
  readCacheFile,
  writeArchive,
  writeCacheFile,
} from '../modules/index.ts';
import { ArchiveLayout } from './archive-layout.ts';
import { findPackageRoot, getRelativePath, readProjectSettings } from './manifest.ts';
import { findFilesToWatch, type Problem, toBuildError } from './messages.ts';
import { PackageGraph } from './packages/package-graph.ts';
import { ModuleLinker } from './project/link-module.ts';
import { ProjectGraph } from './project/project-graph.ts';
import { createResolver } from './project/resolver.ts';
import { type BuildReport, checkLimits, createReport, sumSizes } from './report.ts';

export interface PackOptions {
  /** Receives the project's input files, and after an error also those whose change could fix it. */
  onInputs?: ((paths: string[]) => void) | undefined;
  onReport?: ((report: BuildReport) => void) | undefined;
  onProgress?: ((doneBytes: number, totalBytes: number) => void) | undefined;
}

/** Returns a description that lists no functions yet. Its chunks are in the cache. */
export async function packModule(
  entryPath: string,
  options: PackOptions,
): Promise<ModuleDescription> {
  // Names are relative to the project, so that they do not depend on where the command runs.
  const root = findPackageRoot(entryPath) ?? dirname(entryPath);
  const { project, codeByPath, external } = await traceProject(entryPath, root, options);
  const packages = new PackageGraph(root, external, project.packageFiles);
  const sortedPackages = [...project.packages.values()].sort((a, b) =>
    a.location < b.location ? -1 : 1,
  );
  for (const installed of sortedPackages) packages.addPackage(installed);
  const layout = new ArchiveLayout(root, project, packages);
  const inputs = [
    layout.listCodeInputs(codeByPath),
    layout.listDataInputs(),
    layout.listPackageInputs(),
  ] as const;
  const report = createReport(root, project, packages, inputs[0]);
  checkLimits(report, inputs.flat());
  const totalBytes = sumSizes(inputs.flat());
  let doneBytes = 0;
  const onProgress = (byteCount: number): void =>
    options.onProgress?.(Math.min((doneBytes += byteCount), totalBytes), totalBytes);
  const fingerprints = packages.nodes.values().map(({ fingerprint }) => fingerprint);
  const contents = {
    code: await writeArchive(inputs[0], onProgress),
    data: await writeArchiveOnce(
      inputs[1],
      inputs[1].map(({ source }) => getFileStamp(source as string)),
      onProgress,
    ),
    packages: await writeArchiveOnce(
      inputs[2],
      [layout.baseDirectory, ...fingerprints],
      onProgress,
    ),
    projectPath: layout.getArchivePath(root),
    externalPackages: report.externalPackages,
    nativePackages: report.nativePackages,
    buildDirectory: report.externalPackages.length > 0 ? root : '',
  };
  options.onReport?.(report);
  return create(ModuleDescriptionSchema, {
    sourceName: getRelativePath(root, entryPath),
    contents,
  });
}

async function traceProject(
  entryPath: string,
  root: string,
  { onInputs }: PackOptions,
): Promise<{ project: ProjectGraph; codeByPath: Map<string, string>; external: string[] }> {
  const manifestPath = join(root, 'package.json');
  const inputPaths = new Set([entryPath]);
  try {
    const settings = readProjectSettings(root);
    await using resolver = await createResolver(root);
    const project = new ProjectGraph(entryPath, root, settings, resolver);
    await project.trace().finally(() => {
      for (const path of [...project.modules.keys(), ...project.dataFiles]) inputPaths.add(path);
    });
    const linker = new ModuleLinker(project.modules);
    const codeByPath = new Map(
      project.modules.values().map((module) => [module.path, linker.generateCode(module)]),
    );
    const errors = [...project.problems, ...linker.problems].sort(compareProblems);
    for (const path of findFilesToWatch({ errors }, root)) inputPaths.add(path);
    if (errors.length > 0) throw toBuildError({ errors });
    return { project, codeByPath, external: settings.external };
  } finally {
    onInputs?.([...inputPaths, ...[manifestPath, join(root, 'tsconfig.json')].filter(existsSync)]);
  }
}

function compareProblems({ location: a }: Problem, { location: b }: Problem): number {
  return (a?.file ?? '').localeCompare(b?.file ?? '') || (a?.line ?? 0) - (b?.line ?? 0);
}

/** Reuses the archive of an earlier build with the same entries and `stamps`, so an edit is quick. */
async function writeArchiveOnce(
  inputs: readonly ArchiveInput[],
  stamps: string[],
  onProgress: (byteCount: number) => void,
): Promise<Archive | undefined> {
  if (inputs.length === 0) return undefined;
  const paths = inputs.map(({ entry }) => `${entry.path}\0${entry.target ?? ''}`);
  const cacheName = `${computeHash([process.versions.zstd, ...stamps.sort(), ...paths.sort()].join('\0'))}.archive`;
  const cachedBytes = readCacheFile(cacheName);
  const cached = cachedBytes && fromBinary(ArchiveSchema, cachedBytes);
  if (cached && findMissingChunks(cached.chunks).length === 0) {
    onProgress(Number(cached.size));
    return cached;
  }
  const archive = await writeArchive(inputs, onProgress);
  writeCacheFile(cacheName, toBinary(ArchiveSchema, archive));
  return archive;
}

function getFileStamp(path: string): string {
  const { size, mode, mtimeMs, ctimeMs } = statSync(path);
  return [path, size, mode, mtimeMs, ctimeMs].join(' ');
}
