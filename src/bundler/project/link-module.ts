// Generates the final code of a module, whose imports Node can resolve and link without help.
import { readFileSync } from 'node:fs';
import { compileFunction } from 'node:vm';
import type { AnyNode } from 'acorn';
import { decodeText } from '../../modules/index.ts';
import { needsTranspiling } from '../extensions.ts';
import {
  type AdaptedKind,
  type ImportBinding,
  ImportEditor,
  listBindings,
} from '../import-editor.ts';
import { createProblem, formatMissingExport, type Problem } from '../messages.ts';
import { getName, type ImportSite, listDeclaredNames } from '../module-syntax.ts';
import { appendSourceMap } from '../transpile.ts';
import type { ImportTarget } from './import-target.ts';
import { isDeclaredEsm, type SourceModule } from './source-module.ts';

export class ModuleLinker {
  readonly problems: Problem[] = [];
  readonly #modules: ReadonlyMap<string, SourceModule>;
  readonly #isCommonJsByPath = new Map<string, boolean>();

  constructor(modules: ReadonlyMap<string, SourceModule>) {
    this.#modules = modules;
  }

  generateCode(module: SourceModule): string {
    const editor = new ImportEditor(module.code, module.syntax);
    editor.declareCommonJsVariables();
    // In a package without "type": "module", TypeScript gives a default import this meaning.
    const unwrapsDefault = needsTranspiling(module.path) && !module.isDeclaredEsm;
    for (const site of module.syntax.imports) {
      const target = module.targets.get(site);
      if (!target?.path) continue;
      const kind = this.#getAdaptedKind(site, target, unwrapsDefault);
      if (site.kind === 'static') this.#checkBindings(module, site, editor);
      if (kind)
        editor.adaptImport(site, target.specifier, kind, unwrapsDefault && kind === 'commonjs');
      else editor.replaceSpecifier(site, target.specifier);
    }
    return appendSourceMap({ code: editor.generateCode(), map: module.map });
  }

  #getAdaptedKind(
    site: ImportSite,
    { kind, path }: ImportTarget,
    unwrapsDefault: boolean,
  ): AdaptedKind | undefined {
    if (site.kind === 'require' || kind === 'binary module') return undefined;
    const bindings = site.kind === 'static' ? listBindings(site.node) : undefined;
    if (bindings?.some(({ local, exported }) => !local && !exported)) return undefined;
    const isPlain = bindings?.every(({ imported }) => imported === 'default');
    if (kind === 'json') return isPlain && site.type === 'json' ? undefined : kind;
    if (kind !== 'module') return kind;
    if (isPlain && (!unwrapsDefault || bindings!.length === 0)) return undefined;
    return this.#isCommonJs(path!) ? 'commonjs' : undefined;
  }

  /** Reports the names that the target lacks, except for types that TypeScript code re-exports. */
  #checkBindings(
    module: SourceModule,
    site: ImportSite & { kind: 'static' },
    editor: ImportEditor,
  ): void {
    for (const binding of listBindings(site.node)) {
      if (this.#isProvided(module.targets.get(site), binding, new Set())) continue;
      const exportNodes = findLocalExports(module, binding.local);
      const mayBeType =
        needsTranspiling(module.path) &&
        module.targets.get(site)!.kind === 'module' &&
        binding.imported !== 'default' &&
        (binding.exported || exportNodes.length > 0);
      if (mayBeType) for (const node of [binding.node, ...exportNodes]) editor.removeBinding(node);
      else
        this.problems.push(
          createProblem(
            module,
            binding.node,
            formatMissingExport(site.specifier, binding.imported!),
          ),
        );
    }
  }

  /** Returns false only if the target is known to lack the name. `visited` ends a cycle. */
  #isProvided(
    target: ImportTarget | undefined,
    { imported }: Pick<ImportBinding, 'imported'>,
    visited: Set<string>,
  ): boolean {
    if (!imported || !target?.path) return true;
    if (target.kind === 'text' || target.kind === 'bytes') return imported === 'default';
    if (target.kind === 'json') return imported === 'default' || hasJsonKey(target.path, imported);
    const module = this.#modules.get(target.path);
    if (!module) return true;
    // A TypeScript file with only types is empty, which parses as CommonJS.
    if (!module.syntax.isEsm) return this.#hasStatements(module);
    const key = `${imported} ${module.path}`;
    if (visited.has(key)) return false;
    return this.#hasExport(module, imported, visited.add(key));
  }

  #hasStatements({ syntax }: SourceModule): boolean {
    return syntax.program.body.some((statement) => !('directive' in statement));
  }

  #hasExport(module: SourceModule, name: string, visited: Set<string>): boolean {
    const imports = module.syntax.imports.flatMap((site) =>
      site.kind === 'static' ? listBindings(site.node).map((binding) => ({ site, binding })) : [],
    );
    const isProvided = (site: ImportSite, imported: string | undefined): boolean =>
      this.#isProvided(module.targets.get(site), { imported }, visited);
    for (const node of module.syntax.program.body) {
      if (node.type === 'ExportDefaultDeclaration' && name === 'default') return true;
      if (node.type !== 'ExportNamedDeclaration' || node.source) continue;
      if (listDeclaredNames(node).includes(name)) return true;
      const local = node.specifiers.find(({ exported }) => getName(exported) === name)?.local;
      const origin = local && imports.find(({ binding }) => binding.local === getName(local));
      if (local) return !origin || isProvided(origin.site, origin.binding.imported);
    }
    return imports.some(({ site, binding: { imported, local, exported } }) => {
      if (exported) return exported === name && isProvided(site, imported);
      return !local && name !== 'default' && isProvided(site, name);
    });
  }

  #isCommonJs(path: string): boolean {
    const module = this.#modules.get(path);
    if (module) return !module.syntax.isEsm && this.#hasStatements(module);
    return this.#isCommonJsByPath.getOrInsertComputed(path, () => {
      const isEsm = isDeclaredEsm(path);
      return isEsm === undefined ? compilesAsFunction(readFileSync(path, 'utf8')) : !isEsm;
    });
  }
}

/** Returns the specifiers in `export { … }` that export the variable `local`. */
function findLocalExports({ syntax }: SourceModule, local: string | undefined): AnyNode[] {
  return syntax.program.body
    .flatMap((node) =>
      node.type === 'ExportNamedDeclaration' && !node.source ? node.specifiers : [],
    )
    .filter((specifier) => getName(specifier.local) === local);
}

function hasJsonKey(path: string, key: string): boolean {
  try {
    return Object.hasOwn(Object(JSON.parse(decodeText(readFileSync(path)))), key);
  } catch {
    // Loading the module reports the syntax error.
    return true;
  }
}

function compilesAsFunction(code: string): boolean {
  try {
    return Boolean(compileFunction(code.replace(/^#!/, '//')));
  } catch {
    return false;
  }
}
