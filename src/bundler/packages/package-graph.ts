// Follows dependencies from the packages that the project uses, in any node_modules layout.
import { existsSync, realpathSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import {
  findPackage,
  type InstalledPackage,
  isInside,
  listAncestors,
  listDependencies,
  type Manifest,
  readManifest,
} from '../manifest.ts';
import {
  computeFingerprint,
  listPackageFiles,
  type PackageFile,
  scanPackage,
} from './package-files.ts';
import { listDeclaredPlatforms } from './platforms.ts';

export interface PackageNode {
  /** The name that it was first imported by. */
  name: string;
  directory: string;
  manifest: Manifest;
  files: PackageFile[];
  fingerprint: string;
  dependencies: PackageNode[];
  hasExternalDependency: boolean;
  /** Set if it has native code, in itself or in an optional dependency for each platform. */
  platforms: string[] | undefined;
}

export class PackageGraph {
  /** By real directory. */
  readonly nodes: Map<string, PackageNode> = new Map();
  /** The real directory of each path at which a package was found. */
  readonly directoriesByLocation: Map<string, string> = new Map();
  /** The external packages that a package depends on. */
  readonly externalNames: Set<string> = new Set();
  readonly #declaredExternals: readonly string[];
  readonly #namedPaths: ReadonlySet<string>;
  readonly #developmentNames: ReadonlySet<string>;

  constructor(root: string, declaredExternals: readonly string[], namedPaths: ReadonlySet<string>) {
    this.#declaredExternals = declaredExternals;
    this.#namedPaths = namedPaths;
    const manifests = listAncestors(root).map(readManifest);
    const listNames = (field: 'dependencies' | 'devDependencies'): Set<string> =>
      new Set(manifests.flatMap((manifest) => listDependencies(manifest, field)));
    this.#developmentNames = listNames('devDependencies').difference(listNames('dependencies'));
  }

  /** Adds the package and all that it depends on. */
  addPackage({ name, location, directory }: InstalledPackage): PackageNode {
    this.directoriesByLocation.set(location, directory);
    if (this.nodes.has(directory)) return this.nodes.get(directory)!;
    const manifest = readManifest(directory);
    const files = listPackageFiles(directory, this.#namedPaths);
    const fingerprint = computeFingerprint(files);
    const { importedNames, addonPlatforms } = scanPackage(directory, files, fingerprint);
    const node: PackageNode = {
      name,
      directory,
      manifest,
      files,
      fingerprint,
      dependencies: [],
      hasExternalDependency: false,
      platforms: undefined,
    };
    this.nodes.set(directory, node);
    this.#addHoistedLocations(node);
    const optionalNames = listDependencies(manifest, 'optionalDependencies');
    const platforms = [...(addonPlatforms ?? [])];
    for (const dependencyName of this.#listDependencyNames(manifest, importedNames)) {
      if (this.#declaredExternals.includes(dependencyName)) {
        this.externalNames.add(dependencyName);
        node.hasExternalDependency = true;
        continue;
      }
      const installed = findPackage(dependencyName, directory);
      if (!installed) continue;
      const dependency = this.addPackage(installed);
      node.dependencies.push(dependency);
      const declaredPlatforms = listDeclaredPlatforms(dependency.manifest);
      if (!optionalNames.includes(dependencyName) || declaredPlatforms.length === 0) continue;
      // The package that selects among binaries for each platform is the one that a worker replaces.
      platforms.push(...declaredPlatforms);
      dependency.platforms = undefined;
    }
    if (addonPlatforms || platforms.length > 0) node.platforms = [...new Set(platforms)].sort();
    return node;
  }

  /** Returns true if the package at `directory` may be unusable on some worker. */
  isFallible(directory: string): boolean {
    const reached = new Set([this.nodes.get(directory)!]);
    for (const node of reached) {
      if (node.platforms || node.hasExternalDependency) return true;
      for (const dependency of node.dependencies) reached.add(dependency);
    }
    return false;
  }

  /**
   * pnpm links each package into a directory above all packages. One that loads another by a computed
   * name relies on that link, as protobufjs does for 64-bit integers.
   */
  #addHoistedLocations({ name, directory }: PackageNode): void {
    for (const ancestor of listAncestors(directory)) {
      const location = join(ancestor, 'node_modules', name);
      if (isInside(directory, location) || !existsSync(location)) continue;
      if (realpathSync(location) === directory) this.directoriesByLocation.set(location, directory);
    }
  }

  #listDependencyNames(manifest: Manifest, importedNames: string[]): string[] {
    const names = [
      ...listDependencies(manifest, 'dependencies', 'optionalDependencies'),
      // Many packages list TypeScript as a peer only to state which versions can read their types.
      ...listDependencies(manifest, 'peerDependencies', 'peerDependenciesMeta').filter(
        (name) => name !== 'typescript' || importedNames.includes(name),
      ),
      // Hoisting lets a package import what it does not declare. The project's tools are not that.
      ...importedNames.filter(
        (name) => !isBuiltin(name) && !this.#developmentNames.has(name) && name !== manifest.name,
      ),
    ];
    return [...new Set(names)].filter((name) => name !== 'tsudf' && !name.startsWith('@types/'));
  }
}
