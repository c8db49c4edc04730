// Edits a module's imports, so that Node links what TypeScript and bundlers accept. No edit moves a
// line, so the module's source map stays valid.
import type { AnyNode } from 'acorn';
import MagicString from 'magic-string';
import {
  getName,
  type ImportSite,
  listDeclaredNames,
  type ModuleSyntax,
  type StaticImportNode,
} from './module-syntax.ts';

/** The kinds of import target whose exports Node does not provide by itself. */
export type AdaptedKind = 'commonjs' | 'json' | 'text' | 'bytes';

/** A name that a statement imports, and the variable or the export that receives it. */
export interface ImportBinding {
  /** An export's name, or `undefined` for the namespace. */
  imported: string | undefined;
  local?: string;
  exported?: string;
  node: AnyNode;
}

// The module may declare variables with the names of globals.
const GET_BUILTIN = 'globalThis.process.getBuiltinModule';
const COMMONJS_VARIABLES = {
  require: `${GET_BUILTIN}('node:module').createRequire(import.meta.url)`,
  __dirname: 'import.meta.dirname',
  __filename: 'import.meta.filename',
};
/** Node finds a CommonJS module's named exports by a scan, which misses many. This inherits them. */
const ADAPT_FUNCTION =
  'function __tsudfAdapt(m, unwrap) { const { Object } = globalThis; return Object.setPrototypeOf(' +
  '{ ...m, default: unwrap && m.default?.__esModule ? m.default.default : m.default }, Object(m.default)); }';

const quote = JSON.stringify;

export function listBindings(node: StaticImportNode): ImportBinding[] {
  if (node.type === 'ExportAllDeclaration')
    return [
      { imported: undefined, ...(node.exported && { exported: getName(node.exported) }), node },
    ];
  return node.specifiers.map((item) => {
    if (item.type === 'ExportSpecifier')
      return { imported: getName(item.local), exported: getName(item.exported), node: item };
    const wholeName = item.type === 'ImportDefaultSpecifier' ? 'default' : undefined;
    const imported = item.type === 'ImportSpecifier' ? getName(item.imported) : wholeName;
    return { imported, local: item.local.name, node: item };
  });
}

export class ImportEditor {
  readonly #syntax: ModuleSyntax;
  readonly #text: MagicString;
  /** Statements for the start of the first line. Imports are hoisted above them. */
  readonly #prelude = new Set<string>();
  #variableCount = 0;

  constructor(code: string, syntax: ModuleSyntax) {
    this.#syntax = syntax;
    this.#text = new MagicString(code);
  }

  /** Declares the CommonJS variables that an ES module mentions. */
  declareCommonJsVariables(expressions: Record<string, string> = COMMONJS_VARIABLES): void {
    const { isEsm, identifiers, program } = this.#syntax;
    const declaredNames = program.body.flatMap(listDeclaredNames);
    for (const [name, expression] of Object.entries(expressions)) {
      if (isEsm && identifiers.has(name) && !declaredNames.includes(name))
        this.#prelude.add(`var ${name} = ${expression};`);
    }
  }

  replaceSpecifier(site: ImportSite, specifier: string): void {
    if (specifier !== site.specifier) this.#replace(site.literal, quote(specifier));
  }

  /** Removes one name from the braces of an import or an export statement. */
  removeBinding({ start, end }: AnyNode): void {
    const comma = /^\s*,/.exec(this.#text.original.slice(end, end + 100))?.[0] ?? '';
    this.#replace({ start, end: end + comma.length }, ' ');
  }

  /** With `unwrapsDefault`, a module that was compiled to CommonJS gives its own default export. */
  adaptImport(
    site: ImportSite,
    specifier: string,
    kind: AdaptedKind,
    unwrapsDefault: boolean,
  ): void {
    this.#prelude.add(ADAPT_FUNCTION);
    const attributes = kind === 'json' ? '{ type: "json" }' : '{}';
    const bytes = `${GET_BUILTIN}('node:fs').readFileSync(new globalThis.URL(${quote(specifier)}, import.meta.url))`;
    const content =
      kind === 'text'
        ? `new globalThis.TextDecoder().decode(${bytes})`
        : `new globalThis.Uint8Array(${bytes})`;
    const isFile = kind === 'text' || kind === 'bytes';
    if (site.kind !== 'static') {
      const expression = isFile
        ? `globalThis.Promise.try(() => ({ default: ${content} }))`
        : `import(${quote(specifier)}, { with: ${attributes} }).then((m) => __tsudfAdapt(m, ${unwrapsDefault}))`;
      return this.#replace(site.node, expression);
    }
    const [raw, adapted] = [this.#createVariable(), this.#createVariable()];
    const value = isFile ? `{ default: ${content} }` : `__tsudfAdapt(${raw}, ${unwrapsDefault})`;
    this.#prelude.add(`const ${adapted} = ${value};`);
    const statements = isFile
      ? [';']
      : [`import * as ${raw} from ${quote(specifier)} with ${attributes};`];
    for (const { imported, local = this.#createVariable(), exported } of listBindings(site.node)) {
      this.#prelude.add(`const ${local} = ${adapted}${imported ? `[${quote(imported)}]` : ''};`);
      if (exported) statements.push(`export { ${local} as ${quote(exported)} };`);
    }
    this.#replace(site.node, statements.join(' '));
  }

  generateCode(): string {
    const code = this.#text.toString();
    if (this.#prelude.size === 0) return code;
    const prelude = [...this.#prelude].join(' ');
    // A function declaration is hoisted, and "use strict" must stay the first statement.
    if (!this.#syntax.isEsm) return `${code.replace(/\n?$/, '\n')}${prelude}\n`;
    return `${prelude} ${code.replace(/^#!/, '//')}`;
  }

  #createVariable(): string {
    return `__tsudfImport${this.#variableCount++}`;
  }

  #replace({ start, end }: Pick<AnyNode, 'start' | 'end'>, replacement: string): void {
    const lineBreaks = this.#text.original.slice(start, end).replace(/[^\n]/g, '');
    this.#text.overwrite(start, end, replacement + lineBreaks);
  }
}
