// Finds the file references that nft misses, since it evaluates one expression of one module: a path
// from an imported constant, and a relative path that is passed to a function of the project.
import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join, sep } from 'node:path';
import type { AnyNode, CallExpression, NewExpression } from 'acorn';
import { listBindings } from '../import-editor.ts';
import { isInNodeModules, isInside } from '../manifest.ts';
import { listDeclaredNames } from '../module-syntax.ts';
import { isFile, listFiles } from './private-files.ts';
import type { SourceModule } from './source-module.ts';

/** In a value, this stands for a part that is only known at run time. */
const UNKNOWN = '\0';
/** This precedes a path that is derived from a module's location. A URL evaluates to its path. */
const LOCATION = '\x01';
const LOCATION_HINT = /\bimport\.meta\.(?:url|dirname|filename)\b|\b__(?:dir|file)name\b/;
const MAX_DEPTH = 32;
const MAX_PATH_LENGTH = 1024;

interface Declaration {
  module: SourceModule;
  /** The initializer of a variable, or a function. */
  node: AnyNode;
}

export class IndirectReferenceFinder {
  readonly #modules: ReadonlyMap<string, SourceModule>;
  readonly #valuesByNode = new Map<AnyNode, string>();
  readonly #declarationsByKey = new Map<string, Declaration | undefined>();
  readonly #locationUsers: ReadonlySet<SourceModule>;

  constructor(modules: ReadonlyMap<string, SourceModule>) {
    this.#modules = modules;
    this.#locationUsers = new Set(modules.values().filter(({ code }) => LOCATION_HINT.test(code)));
  }

  /** Returns the existing files that `module` may refer to. */
  findPaths(module: SourceModule): string[] {
    if (this.#locationUsers.size === 0) return [];
    const values = new Set<string>();
    const pending: AnyNode[] = [module.syntax.program];
    for (let node; (node = pending.pop());) {
      if (node.type === 'CallExpression' || node.type === 'NewExpression') {
        // Only whole arguments count, since a part of a path would match more files.
        const directory = this.#findCalleeDirectory(node, module);
        for (const argument of node.arguments) {
          const value = this.#evaluate(argument, module, 0);
          const isRelative = directory && !value.startsWith(LOCATION) && !isAbsolute(value);
          values.add(isRelative ? join(LOCATION + directory, value) : value);
        }
        values.add(this.#evaluate(node, module, 0));
      }
      for (const child of Object.values(node).flat())
        if (typeof child?.type === 'string') pending.push(child);
    }
    return [...values]
      .filter((value) => value.startsWith(LOCATION))
      .flatMap((value) => this.#listMatchingFiles(value.slice(1), module));
  }

  #listMatchingFiles(pattern: string, module: SourceModule): string[] {
    if (isInNodeModules(pattern) && !isInNodeModules(module.path)) return [];
    const parts = pattern.split(UNKNOWN);
    if (parts.length === 1)
      return existsSync(pattern) && isFile(pattern) && !this.#modules.has(pattern) ? [pattern] : [];
    const directory = dirname(`${parts[0]}_`);
    const containsModule = [module, ...this.#locationUsers].some(({ path }) =>
      isInside(directory, path),
    );
    if (containsModule || !existsSync(directory + sep)) return [];
    const expression = new RegExp(`^${parts.map((part) => RegExp.escape(part)).join('[^/]*')}$`);
    return listFiles(directory).filter((path) => expression.test(path));
  }

  /** Returns the directory of the module that declares the callee, if it uses its own location. */
  #findCalleeDirectory(
    { callee }: CallExpression | NewExpression,
    module: SourceModule,
  ): string | undefined {
    const owner = callee.type === 'Identifier' && this.#findDeclaration(callee.name, module);
    if (!owner || !this.#locationUsers.has(owner.module)) return undefined;
    const text = owner.module.code.slice(owner.node.start, owner.node.end);
    const isLocation = (name: string): boolean => {
      const constant = this.#findDeclaration(name, owner.module);
      return !!constant && this.#evaluate(constant.node, constant.module, 0).startsWith(LOCATION);
    };
    const usesLocation = LOCATION_HINT.test(text) || text.match(/[\w$]+/g)?.some(isLocation);
    return usesLocation ? dirname(owner.module.path) : undefined;
  }

  /** Follows named imports to a top-level declaration. */
  #findDeclaration(name: string, module: SourceModule): Declaration | undefined {
    const key = `${name} ${module.path}`;
    if (!this.#declarationsByKey.has(key)) {
      // The placeholder ends a cycle of imports.
      this.#declarationsByKey.set(key, undefined);
      this.#declarationsByKey.set(key, this.#searchDeclaration(name, module));
    }
    return this.#declarationsByKey.get(key);
  }

  #searchDeclaration(name: string, module: SourceModule): Declaration | undefined {
    for (const site of module.syntax.imports) {
      const target = this.#modules.get(module.targets.get(site)?.path ?? '');
      if (site.kind !== 'static' || !target) continue;
      const imported = listBindings(site.node).find(
        ({ local, exported }) => (local ?? exported) === name,
      )?.imported;
      if (imported) return this.#findDeclaration(imported, target);
    }
    for (const statement of module.syntax.program.body) {
      const node = statement.type === 'ExportNamedDeclaration' ? statement.declaration : statement;
      if (!listDeclaredNames(node).includes(name)) continue;
      if (node?.type === 'FunctionDeclaration') return { module, node };
      if (node?.type !== 'VariableDeclaration') continue;
      const init = node.declarations.find(({ id }) => 'name' in id && id.name === name)?.init;
      return init ? { module, node: init } : undefined;
    }
    return undefined;
  }

  #evaluate(node: AnyNode, module: SourceModule, depth: number): string {
    if (depth > MAX_DEPTH) return UNKNOWN;
    return this.#valuesByNode.getOrInsertComputed(node, () => {
      const value = this.#computeValue(node, module, depth + 1);
      return value.length > MAX_PATH_LENGTH ? UNKNOWN : value;
    });
  }

  #computeValue(node: AnyNode, module: SourceModule, depth: number): string {
    const evaluate = (child: AnyNode): string => this.#evaluate(child, module, depth);
    switch (node.type) {
      case 'Literal':
        return typeof node.value === 'string' ? node.value : UNKNOWN;
      case 'TemplateLiteral':
        return String.raw(
          { raw: node.quasis.map(({ value }) => value.cooked ?? '') },
          ...node.expressions.map(evaluate),
        );
      case 'BinaryExpression':
        return node.operator === '+' ? evaluate(node.left) + evaluate(node.right) : UNKNOWN;
      case 'Identifier': {
        const constant = this.#findDeclaration(node.name, module);
        if (constant) return this.#evaluate(constant.node, constant.module, depth);
        return node.name === '__dirname' ? LOCATION + dirname(module.path) : UNKNOWN;
      }
      case 'MemberExpression': {
        const name = node.object.type === 'MetaProperty' && getLastName(node);
        if (name === 'dirname') return LOCATION + dirname(module.path);
        return name === 'url' || name === 'filename' ? LOCATION + module.path : UNKNOWN;
      }
      case 'CallExpression':
      case 'NewExpression':
        return evaluateCall(getLastName(node.callee), node.arguments.map(evaluate));
      default:
        return UNKNOWN;
    }
  }
}

function evaluateCall(name: string | undefined, [first = UNKNOWN, ...rest]: string[]): string {
  const [base] = rest;
  if (name === 'URL' && base?.startsWith(LOCATION) && !isAbsolute(first))
    return join(dirname(`${base}_`), first, /(?:^|\/)\.\.?$/.test(first) ? sep : '');
  if (!first.startsWith(LOCATION)) return UNKNOWN;
  if (name === 'join' || (name === 'resolve' && !rest.some(isAbsolute)))
    return join(first, ...rest);
  if (name === 'dirname') return dirname(first);
  return name === 'fileURLToPath' ? first : UNKNOWN;
}

/** Returns "b" for the expressions `b` and `a.b`. */
function getLastName(node: AnyNode): string | undefined {
  const last = node.type === 'MemberExpression' ? node.property : node;
  return last.type === 'Identifier' ? last.name : undefined;
}
