// Places the project's files and its packages in the three archives of a bundle.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { EntryKind } from '../generated/tsudf/module_pb.ts';
import { type ArchiveInput, SDK_URL_VARIABLE } from '../modules/index.ts';
import * as sdk from '../sdk/index.ts';
import { listBindings } from './import-editor.ts';
import {
  findPackageRoot,
  getRelativePath,
  isInNodeModules,
  isInside,
  readManifest,
} from './manifest.ts';
import type { PackageGraph } from './packages/package-graph.ts';
import { mayHaveFileReferences } from './project/file-references.ts';
import type { ProjectGraph } from './project/project-graph.ts';
import type { SourceModule } from './project/source-module.ts';

/**
 * Stands in for `tsudf` in a thread or a process that a function starts, which has no hooks. Its
 * entries also keep `readStandaloneModule` from loading a module that uses its path from memory.
 */
const SDK_PROXY = {
  'package.json': '{ "type": "module", "exports": "./index.js" }',
  'index.js': `import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
const url = process.env.${SDK_URL_VARIABLE};
export const { ${Object.keys(sdk).sort().join(', ')} } = createRequire(url)(fileURLToPath(url));
`,
};

export class ArchiveLayout {
  /** The deepest directory that contains all files. The paths in the archives are relative to it. */
  readonly baseDirectory: string;
  readonly #project: ProjectGraph;
  readonly #packages: PackageGraph;
  readonly #manifestPaths: string[];

  constructor(root: string, project: ProjectGraph, packages: PackageGraph) {
    this.#project = project;
    this.#packages = packages;
    const packageRoots = [
      ...project.modules.keys().map(findPackageRoot),
      ...project.workspaces.values().map(({ directory }) => directory),
    ];
    this.#manifestPaths = [...new Set(packageRoots)]
      .flatMap((directory) => (directory ? join(directory, 'package.json') : []))
      .filter((path) => existsSync(path) && !project.dataFiles.has(path));
    const paths = [
      ...project.modules.keys(),
      ...project.dataFiles,
      ...this.#manifestPaths,
      ...project.workspaces.keys(),
      ...packages.directoriesByLocation.entries().flatMap((pair) => pair),
    ];
    let base = root;
    for (const path of paths)
      while (!isInside(base, dirname(path)) && dirname(base) !== base) base = dirname(base);
    this.baseDirectory = base;
  }

  getArchivePath(path: string): string {
    return getRelativePath(this.baseDirectory, path);
  }

  /** `codeByPath` has the final code of each module. */
  listCodeInputs(codeByPath: ReadonlyMap<string, string>): ArchiveInput[] {
    const modules = [...this.#project.modules.values()];
    const files = modules.map((module) =>
      createTextInput(codeByPath.get(module.path)!, {
        path: this.getArchivePath(module.path),
        kind: module.syntax.isEsm ? EntryKind.ES_MODULE : EntryKind.COMMONJS_MODULE,
        hasSourceMap: module.map !== undefined,
        fallibleImports: this.#listFallibleImports(module),
      }),
    );
    for (const path of this.#manifestPaths) {
      // Node needs only these fields, and the others may have private URLs.
      const { name, version, type, main, exports, imports } = readManifest(dirname(path));
      const text = JSON.stringify({ name, version, type, main, exports, imports });
      files.push(createTextInput(text, { path: this.getArchivePath(path) }));
    }
    const inputs = [...files, ...this.#listCodeLinks()];
    const isProxyNeeded =
      modules.some(mayHaveFileReferences) &&
      !inputs.some(({ entry }) => /^node_modules\/tsudf(?:\/|$)/.test(entry.path));
    for (const [name, text] of isProxyNeeded ? Object.entries(SDK_PROXY) : [])
      inputs.push(createTextInput(text, { path: `node_modules/tsudf/${name}` }));
    return inputs;
  }

  listDataInputs(): ArchiveInput[] {
    return Array.from(this.#project.dataFiles, (path) => {
      const { size, mode } = statSync(path);
      const kind = mode & 0o100 ? EntryKind.EXECUTABLE : EntryKind.FILE;
      return { entry: { path: this.getArchivePath(path), kind, size }, source: path };
    });
  }

  listPackageInputs(): ArchiveInput[] {
    const inputsByPath = new Map<string, ArchiveInput>();
    for (const { directory, files } of this.#packages.nodes.values()) {
      const prefix = this.getArchivePath(directory);
      for (const { path: source, size, isExecutable, target } of files) {
        const path = `${prefix}${source.slice(directory.length).replaceAll(sep, '/')}`.replace(
          /^\//,
          '',
        );
        const entry = { path, size, kind: isExecutable ? EntryKind.EXECUTABLE : EntryKind.FILE };
        inputsByPath.set(
          path,
          target ? this.#createLink(source, target, EntryKind.LINK) : { entry, source },
        );
      }
    }
    const links = [...this.#packages.directoriesByLocation]
      .filter(([location, directory]) => location !== directory)
      .map(([location, directory]) => this.#createLink(location, directory, EntryKind.LINK));
    return [...inputsByPath.values(), ...links];
  }

  /** The project's code can resolve each package that it uses, and each one that is hoisted. */
  #listCodeLinks(): ArchiveInput[] {
    const { packages, workspaces, modules, dataFiles } = this.#project;
    const isHoisted = (location: string): boolean =>
      !isInNodeModules(location.slice(0, location.lastIndexOf(`${sep}node_modules${sep}`)));
    const links = new Map<string, ArchiveInput>();
    for (const [location, directory] of this.#packages.directoriesByLocation) {
      if (packages.has(location) || isHoisted(location))
        links.set(location, this.#createLink(location, directory, EntryKind.PACKAGE_LINK));
    }
    for (const { location, directory } of workspaces.values())
      links.set(location, this.#createLink(location, directory, EntryKind.LINK));
    // No path may lead through a link. A package that is TypeScript source has its files here.
    const paths = [...modules.keys(), ...dataFiles, ...this.#manifestPaths].filter(isInNodeModules);
    const isEnclosing = (location: string): boolean =>
      paths.some((path) => path.startsWith(location + sep));
    const locations = [...links.keys()].filter((location) => !isEnclosing(location));
    return locations
      .filter((location) => !locations.some((other) => location.startsWith(other + sep)))
      .map((location) => links.get(location)!);
  }

  #listFallibleImports({
    syntax,
    targets,
  }: SourceModule): { specifier: string; names: string[] }[] {
    const namesBySpecifier = new Map<string, (string | undefined)[]>();
    for (const site of syntax.imports) {
      const target = targets.get(site);
      if (site.kind !== 'static' || !target) continue;
      const { path, kind, installedPackage, specifier } = target;
      if (
        path &&
        !(
          kind === 'module' &&
          installedPackage &&
          this.#packages.isFallible(installedPackage.directory)
        )
      )
        continue;
      const names = listBindings(site.node).map(({ imported }) => imported);
      // An import with no names is there for its effects, which must not be skipped silently.
      namesBySpecifier.getOrInsert(specifier, []).push(...(names.length > 0 ? names : [undefined]));
    }
    return [...namesBySpecifier]
      .filter(([, names]) => !names.includes(undefined))
      .map(([specifier, names]) => ({ specifier, names: [...new Set(names as string[])] }));
  }

  #createLink(path: string, target: string, kind: EntryKind): ArchiveInput {
    return {
      entry: { path: this.getArchivePath(path), kind, target: this.getArchivePath(target) },
    };
  }
}

function createTextInput(text: string, entry: ArchiveInput['entry']): ArchiveInput {
  const source = Buffer.from(text);
  return { entry: { ...entry, size: source.length }, source };
}
