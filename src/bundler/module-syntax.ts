// Parses a JavaScript module, and lists what it imports and names.
import {
  type AnyNode,
  type ExportAllDeclaration,
  type ExportNamedDeclaration,
  type Identifier,
  type ImportDeclaration,
  type Literal,
  parse,
  type Program,
} from 'acorn';

export type StaticImportNode = ImportDeclaration | ExportNamedDeclaration | ExportAllDeclaration;

/** An import whose specifier is a constant. */
export type ImportSite = {
  specifier: string;
  /** The node of the specifier. */
  literal: AnyNode;
  /** The value of the import attribute `type`. */
  type?: string | undefined;
} & ({ kind: 'static'; node: StaticImportNode } | { kind: 'dynamic' | 'require'; node: AnyNode });

export interface ModuleSyntax {
  program: Program;
  isEsm: boolean;
  imports: ImportSite[];
  /** The constant start of each computed specifier, such as "dayjs/locale/". */
  specifierPrefixes: string[];
  /** The string literals and the parts of templates, except for the specifiers of `imports`. */
  strings: Set<string>;
  identifiers: Set<string>;
}

/** As in Node, code that can be either kind is CommonJS, unless `isEsm` is true. */
export function parseModuleSyntax(code: string, isEsm: boolean | undefined): ModuleSyntax {
  const parseAs = (sourceType: 'module' | 'commonjs'): ModuleSyntax =>
    collectSyntax(parse(code, { ecmaVersion: 'latest', sourceType }), sourceType === 'module');
  try {
    return parseAs(isEsm ? 'module' : 'commonjs');
  } catch (error) {
    if (isEsm !== undefined) throw error;
    return parseAs('module');
  }
}

export function getName(node: Identifier | Literal): string {
  return node.type === 'Identifier' ? node.name : String(node.value);
}

/** Returns the variables that `node`, a top-level statement or a pattern, declares. */
export function listDeclaredNames(node: AnyNode | null | undefined): string[] {
  switch (node?.type) {
    case 'Identifier':
      return [node.name];
    case 'ImportDeclaration':
      return node.specifiers.map(({ local }) => local.name);
    case 'ExportNamedDeclaration':
      return listDeclaredNames(node.declaration);
    case 'VariableDeclaration':
      return node.declarations.flatMap(({ id }) => listDeclaredNames(id));
    case 'FunctionDeclaration':
    case 'ClassDeclaration':
      return listDeclaredNames(node.id);
    case 'ObjectPattern':
      return node.properties.flatMap((item) =>
        listDeclaredNames('value' in item ? item.value : item),
      );
    case 'ArrayPattern':
      return node.elements.flatMap(listDeclaredNames);
    case 'AssignmentPattern':
      return listDeclaredNames(node.left);
    case 'RestElement':
      return listDeclaredNames(node.argument);
    default:
      return [];
  }
}

function collectSyntax(program: Program, isEsm: boolean): ModuleSyntax {
  const syntax: ModuleSyntax = {
    program,
    isEsm,
    imports: [],
    specifierPrefixes: [],
    strings: new Set(),
    identifiers: new Set(),
  };
  const pending: AnyNode[] = [program];
  for (let node; (node = pending.pop());) {
    if (node.type === 'Identifier') syntax.identifiers.add(node.name);
    else if (node.type === 'TemplateElement') syntax.strings.add(node.value.cooked ?? '');
    else if (node.type === 'Literal' && typeof node.value === 'string')
      syntax.strings.add(node.value);
    const specifierNode = collectImport(node, syntax);
    for (const child of Object.values(node).flat())
      if (typeof child?.type === 'string' && child !== specifierNode) pending.push(child);
  }
  syntax.imports.sort((a, b) => a.node.start - b.node.start);
  return syntax;
}

/** Returns the node of the specifier, if `node` is an import of a constant one. */
function collectImport(
  node: AnyNode,
  { imports, specifierPrefixes }: ModuleSyntax,
): AnyNode | undefined {
  if ('attributes' in node && node.source) {
    const type = node.attributes.find(({ key }) => getName(key) === 'type')?.value.value as string;
    imports.push({
      kind: 'static',
      node,
      literal: node.source,
      specifier: getName(node.source),
      type,
    });
    return node.source;
  }
  const isRequire =
    node.type === 'CallExpression' &&
    node.callee.type === 'Identifier' &&
    node.callee.name === 'require';
  const literal = node.type === 'ImportExpression' ? node.source : isRequire && node.arguments[0];
  if (!literal) return undefined;
  const specifier = getConstant(literal);
  if (specifier === undefined) return void specifierPrefixes.push(getConstantPrefix(literal));
  const options = node.type === 'ImportExpression' ? node.options : undefined;
  const type = getConstant(getProperty(getProperty(options, 'with'), 'type'));
  imports.push({ kind: isRequire ? 'require' : 'dynamic', node, literal, specifier, type });
  return literal;
}

function getConstant(node: AnyNode | undefined): string | undefined {
  if (node?.type === 'Literal' && typeof node.value === 'string') return node.value;
  const isConstant = node?.type === 'TemplateLiteral' && node.expressions.length === 0;
  return isConstant ? getConstantPrefix(node) : undefined;
}

function getConstantPrefix(node: AnyNode): string {
  if (node.type === 'TemplateLiteral') return node.quasis[0]!.value.cooked ?? '';
  return node.type === 'BinaryExpression'
    ? getConstantPrefix(node.left)
    : (getConstant(node) ?? '');
}

function getProperty(node: AnyNode | null | undefined, name: string): AnyNode | undefined {
  if (node?.type !== 'ObjectExpression') return undefined;
  return node.properties
    .filter((property) => property.type === 'Property')
    .find(({ key }) => getName(key as Identifier) === name)?.value;
}
