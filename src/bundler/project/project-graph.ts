// Follows imports and file references from the entry module, through the project's own modules, and
// stops at installed packages. It runs none of the code.
import { realpathSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { getPackageName } from '../../modules/index.ts';
import { getFileKind } from '../extensions.ts';
import { isBuildOutput } from '../files.ts';
import {
  findContainingPackage,
  findPackage,
  findPackageRoot,
  getRelativePath,
  type InstalledPackage,
  isInNodeModules,
  isInside,
  listDependencies,
  type ProjectSettings,
  readManifest,
  readProjectSettings,
} from '../manifest.ts';
import { createProblem, findSdkProblems, type Problem } from '../messages.ts';
import type { ImportSite } from '../module-syntax.ts';
import { findFileReferences } from './file-references.ts';
import {
  expandIncludePatterns,
  getDotFileKind,
  getPrivateKind,
  type PrivateKind,
} from './private-files.ts';
import { createImportTarget, type ImportTarget } from './import-target.ts';
import { IndirectReferenceFinder } from './indirect-references.ts';
import type { Resolver } from './resolver.ts';
import { readSourceModule, type SourceModule } from './source-module.ts';

/** All paths are absolute. */
export class ProjectGraph {
  readonly modules: Map<string, SourceModule> = new Map();
  readonly dataFiles: Set<string> = new Set();
  /** The installed packages that the modules use, by location. */
  readonly packages: Map<string, InstalledPackage> = new Map();
  /** The workspace packages that they use, by location. Their files are among the project's. */
  readonly workspaces: Map<string, InstalledPackage> = new Map();
  /** The files in packages that are named by a path, and that their package may otherwise omit. */
  readonly packageFiles: Set<string> = new Set();
  readonly withheldFiles: Map<string, PrivateKind> = new Map();
  readonly externalNames: Set<string> = new Set();
  /** The specifiers that match nothing, of imports that may never run. */
  readonly unresolvedSpecifiers: Set<string> = new Set();
  readonly problems: Problem[] = [];
  readonly #root: string;
  readonly #entryPath: string;
  readonly #settings: ProjectSettings;
  readonly #resolver: Resolver;
  readonly #includedPaths = new Set<string>();
  /** The directories whose `tsudf.include` has been expanded. */
  readonly #packageRoots = new Set<string>();
  readonly #visitedPaths = new Set<string>();
  /** The files that may be modules, such as a thread's script, and may also be mere data. */
  readonly #possibleModules = new Set<string>();

  constructor(entryPath: string, root: string, settings: ProjectSettings, resolver: Resolver) {
    this.#entryPath = entryPath;
    this.#root = root;
    this.#settings = settings;
    this.#resolver = resolver;
  }

  async trace(): Promise<void> {
    await this.#addModule(this.#entryPath, true);
    // A referenced file may be a module, which has further references.
    for (let visitedCount = 0; visitedCount < this.#visitedPaths.size;) {
      visitedCount = this.#visitedPaths.size;
      const finder = new IndirectReferenceFinder(this.modules);
      const indirectPaths = this.modules.values().flatMap((module) => finder.findPaths(module));
      for (const path of new Set([...this.#includedPaths, ...indirectPaths]))
        this.#addReferencedFile(path);
      // These come last, so that an error in a module that is also imported statically is reported.
      for (const path of this.#possibleModules) await this.#addModule(path, false);
    }
    for (const path of [...this.modules.keys(), ...this.dataFiles]) this.withheldFiles.delete(path);
    for (const path of this.modules.keys()) this.dataFiles.delete(path);
  }

  /** Expands the `tsudf.include` of the project or of a workspace package at `directory`. */
  #addIncludedPaths(directory: string): void {
    if (this.#packageRoots.has(directory)) return;
    this.#packageRoots.add(directory);
    const manifestName = getRelativePath(this.#root, join(directory, 'package.json'));
    const { include } = readProjectSettings(directory, manifestName);
    const { paths, withheldFiles } = expandIncludePatterns(include, directory, manifestName);
    // An installed package that is TypeScript source may name only its own files.
    const isConfined = directory !== this.#root && isInNodeModules(directory);
    for (const path of paths)
      if (!isConfined || isInside(directory, realpathSync(path))) this.#includedPaths.add(path);
    for (const [path, privateKind] of withheldFiles) this.withheldFiles.set(path, privateKind);
  }

  #addWorkspace(workspace: InstalledPackage): void {
    this.workspaces.set(workspace.location, workspace);
    this.#addIncludedPaths(workspace.directory);
  }

  /** If `isRequired` is false, an error in the module is left for the code that loads it. */
  async #addModule(path: string, isRequired: boolean): Promise<void> {
    if (this.#visitedPaths.has(path)) return;
    this.#visitedPaths.add(path);
    this.#addIncludedPaths(findPackageRoot(path) ?? this.#root);
    const module = await readSourceModule(path, this.#root).catch((failure) => {
      if (!isRequired) return void this.dataFiles.add(path);
      if (!failure.errors?.length) throw failure;
      this.problems.push(...failure.errors);
    });
    if (!module) return;
    this.modules.set(path, module);
    const imports = module.syntax.imports.map((site) => this.#addImport(module, site, isRequired));
    await Promise.all([...imports, this.#addReferences(module)]);
  }

  async #addImport(module: SourceModule, site: ImportSite, isRequired: boolean): Promise<void> {
    const { specifier, kind } = site;
    const report = (text: string): void => {
      if (isRequired) this.problems.push(createProblem(module, site.literal, text));
    };
    if (isBuiltin(specifier) || specifier.startsWith('data:')) return;
    if (specifier === 'tsudf') return void this.problems.push(...findSdkProblems(module, site));
    const target = await this.#resolve(module, specifier, kind === 'require');
    if (!target && kind === 'static' && isRequired)
      return report(`Could not resolve "${specifier}"`);
    if (!target) return void this.unresolvedSpecifiers.add(specifier);
    module.targets.set(site, target);
    const { path } = target;
    if (!path) return;
    // `require` reads any other extension as JavaScript, and a package's entry may have none.
    target.kind =
      getFileKind(path, site.type) ??
      (kind === 'require' || target.installedPackage ? 'module' : undefined);
    if (target.installedPackage) return;
    if (!target.kind)
      return report(
        `Cannot import "${specifier}". Import it with { type: 'text' } or { type: 'bytes' }.`,
      );
    const isModule = getFileKind(path) === 'module' && target.kind === 'module';
    const privateKind = isModule
      ? this.#withholdIfPrivate(path, getDotFileKind)
      : this.#addDataFile(path);
    if (isModule && !privateKind) return this.#addModule(path, isRequired);
    if (privateKind)
      report(
        `"${specifier}" is a ${privateKind}. To put it in the bundle, list it in package.json: "tsudf": { "include": […] }.`,
      );
  }

  async #addReferences(module: SourceModule): Promise<void> {
    const { paths, specifiers } = await findFileReferences(module);
    for (const path of paths) this.#addReferencedFile(path);
    for (const { specifier, isRequire } of specifiers) {
      const isHandled = module.syntax.imports.some((site) => site.specifier === specifier);
      if (isHandled || isBuiltin(specifier) || specifier === 'tsudf') continue;
      const target = await this.#resolve(module, specifier, isRequire);
      if (!target) this.#addPackageByName(getPackageName(specifier), module);
      else if (target.path && !target.installedPackage) this.#addReferencedFile(target.path);
    }
    // Code often passes a package's name to another package, as a plugin or a driver, to be loaded.
    const manifest = readManifest(findPackageRoot(module.path) ?? this.#root);
    const declaredNames = listDependencies(manifest, 'dependencies', 'optionalDependencies');
    const mentionedNames = [...module.syntax.strings]
      .map(getPackageName)
      .filter((name) => declaredNames.includes(name!));
    for (const name of [
      ...mentionedNames,
      ...module.syntax.specifierPrefixes.map(getPackageName),
    ]) {
      const entryPath =
        this.#addPackageByName(name, module) &&
        (await this.#resolver.resolve(name!, module.path, false));
      if (entryPath && !isInNodeModules(entryPath)) this.#addReferencedFile(entryPath);
    }
  }

  /** Also adds the package that the specifier leads to. */
  async #resolve(
    module: SourceModule,
    specifier: string,
    isRequire: boolean,
  ): Promise<ImportTarget | undefined> {
    const name = getPackageName(specifier);
    if (name && this.#settings.external.includes(name)) {
      this.externalNames.add(name);
      return { specifier };
    }
    const path = await this.#resolver.resolve(specifier, module.path, isRequire);
    if (!path) return undefined;
    const target = createImportTarget(module.path, specifier, path, isRequire);
    const { installedPackage, workspace } = target;
    if (workspace) this.#addWorkspace(workspace);
    if (installedPackage) {
      this.packages.set(installedPackage.location, installedPackage);
      this.packageFiles.add(path);
    }
    return target;
  }

  /** Returns true if the package is installed. */
  #addPackageByName(name: string | undefined, { path }: SourceModule): boolean {
    if (!name || name === 'tsudf') return false;
    if (this.#settings.external.includes(name)) {
      this.externalNames.add(name);
      return false;
    }
    const installed = findPackage(name, dirname(path));
    if (!installed) return false;
    if (isInNodeModules(installed.directory)) this.packages.set(installed.location, installed);
    else this.#addWorkspace(installed);
    return true;
  }

  #addReferencedFile(path: string): void {
    const installed = findContainingPackage(path);
    const isOwn =
      !installed ||
      isInside(installed.directory, this.#root) ||
      this.workspaces.values().some(({ directory }) => isInside(directory, path));
    if (!isOwn) {
      if (!statSync(installed.directory).isDirectory()) return;
      this.packages.set(installed.location, installed);
      this.packageFiles.add(join(installed.directory, path.slice(installed.location.length)));
    } else if (statSync(path).isFile() && !isBuildOutput(path)) {
      // An earlier output is skipped, since it would make each build differ from the one before.
      const isAdded = this.#addDataFile(path) === undefined;
      if (isAdded && getFileKind(path) === 'module') this.#possibleModules.add(path);
    }
  }

  /** Returns the reason if the file is withheld. */
  #addDataFile(path: string): PrivateKind | undefined {
    const privateKind = this.#withholdIfPrivate(path, getPrivateKind);
    if (!privateKind) this.dataFiles.add(path);
    return privateKind;
  }

  #withholdIfPrivate(path: string, classify: typeof getPrivateKind): PrivateKind | undefined {
    if (this.#includedPaths.has(path) || path === this.#entryPath) return undefined;
    // The directories above the entry module or a package may have any name, such as ".pnpm".
    const base = (isInNodeModules(path) && findPackageRoot(path)) || dirname(this.#entryPath);
    const privateKind = classify(path, base);
    if (privateKind) this.withheldFiles.set(path, privateKind);
    return privateKind;
  }
}
