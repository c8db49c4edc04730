// V8 samples allocations by function, never by line. So each line's expression is wrapped in an
// immediately invoked function, called a site. An arrow function keeps `this`, `arguments` and `super`.
import type { AnyNode, Function as FunctionNode } from 'acorn';
import { getChildren, isFunction, mayShortCircuit, BundleEditor } from './bundle-editor.ts';
import type { SourceLocation, MappedBundle } from './mapped-bundle.ts';

export interface AllocationSite {
  location: SourceLocation;
  bundle: MappedBundle;
  /** If true, it allocates the closures of nested sites, which are not a cost of its line. */
  hasNestedSites: boolean;
}

/** The global that counts bytes outside the heap: `(site, bytesPerElement, source) => source`. */
export const COUNT_BYTES_GLOBAL = '$tsudfCountBytes';
// A function's source text may be evaluated in another context, which lacks that global.
const COUNT_BYTES_EXPRESSION = `(typeof ${COUNT_BYTES_GLOBAL}==='function'?${COUNT_BYTES_GLOBAL}:(_,__,source)=>source)`;

// Dead code that makes a function too large to inline. V8's samples omit inlined functions.
const PADDING = `typeof $tsudf==='object'&&$tsudf${'.a'.repeat(300)}`;
const SITE_MARK = /^\(\)=>\(\/\*site (\d+)\*\//;

const MAY_ALLOCATE = new Set([
  'ArrayExpression',
  'ObjectExpression',
  'CallExpression',
  'NewExpression',
  'ChainExpression',
  'TemplateLiteral',
  'TaggedTemplateExpression',
  'BinaryExpression',
  'AssignmentExpression',
]);

/** Returns the index of the site whose function starts `text`, if any. */
export function readSiteIndex(text: string): number | undefined {
  const [, index] = SITE_MARK.exec(text) ?? [];
  return index === undefined ? undefined : Number(index);
}

/** Returns the text of `bundle` with sites inserted, and appends those sites to `sites`. */
export function insertAllocationSites(bundle: MappedBundle, sites: AllocationSite[]): string {
  const editor = new BundleEditor(bundle);
  const wrapNode = (node: AnyNode, before: string, after: string): void => {
    editor.text.appendRight(node.start, before).prependLeft(node.end, after);
  };

  function visit(
    node: AnyNode,
    parent: AnyNode,
    outerSite: AllocationSite | undefined,
    isTopLevel: boolean,
  ): void {
    if (isFunction(node)) {
      if (editor.getUserLocation(node)) insertPadding(node);
      outerSite = undefined;
      isTopLevel = false;
    }
    const location = MAY_ALLOCATE.has(node.type)
      ? editor.getUserLocation(getAnchorNode(node))
      : undefined;
    // A table of data may have a million lines, so at the top level an expression is one site.
    const needsSite = outerSite ? !isTopLevel && location?.line !== outerSite.location.line : true;
    if (location && needsSite && canWrap(node, parent)) {
      if (outerSite) outerSite.hasNestedSites = true;
      outerSite = { location, bundle, hasNestedSites: false };
      wrapNode(node, `((()=>(/*site ${sites.push(outerSite) - 1}*/${PADDING},`, '))())');
    }
    const offHeap = location && outerSite && findOffHeapSource(node);
    if (offHeap) {
      wrapNode(
        offHeap.source,
        `${COUNT_BYTES_EXPRESSION}(${sites.lastIndexOf(outerSite!)},${offHeap.bytesPerElement},(`,
        '))',
      );
    }
    for (const child of getChildren(node)) visit(child, node, outerSite, isTopLevel);
  }

  function insertPadding({ body }: FunctionNode): void {
    if (body.type !== 'BlockStatement') return wrapNode(body, `(${PADDING},`, ')');
    // "use strict" has an effect only before the other statements.
    const lastDirective = body.body.findLast((statement) => 'directive' in statement);
    editor.text.appendLeft(lastDirective?.end ?? body.start + 1, `${PADDING};`);
  }

  visit(editor.program, editor.program, undefined, true);
  return editor.generateBundle();
}

/** Returns the node that determines the line. For a method call, that is the method's name. */
function getAnchorNode(node: AnyNode): AnyNode {
  if (node.type === 'ChainExpression') return getAnchorNode(node.expression);
  const isMethodCall = node.type === 'CallExpression' && node.callee.type === 'MemberExpression';
  return isMethodCall ? (node.callee as AnyNode & { property: AnyNode }).property : node;
}

function canWrap(node: AnyNode, parent: AnyNode): boolean {
  if (parent.type === 'TaggedTemplateExpression') return false;
  // `delete a?.b` and `(a?.b)()` need the reference, and not only its value.
  if (node.type === 'ChainExpression' && node.expression.type === 'MemberExpression') return false;
  return !hasAwaitOrYield(node) && !mayShortCircuit(node);
}

function hasAwaitOrYield(node: AnyNode): boolean {
  if (node.type === 'AwaitExpression' || node.type === 'YieldExpression') return true;
  return !isFunction(node) && getChildren(node).some(hasAwaitOrYield);
}

const OFF_HEAP_TYPE =
  /^(?:ArrayBuffer|Buffer|(?:Big)?(?:Int|Uint|Float)(8|16|32|64)(?:Clamped)?Array)$/;
const OFF_HEAP_FACTORIES = new Set(['alloc', 'allocUnsafe', 'from']);

/** Returns the argument that sizes a new typed array or buffer, whose bytes V8 does not sample. */
function findOffHeapSource(
  node: AnyNode,
): { source: AnyNode; bytesPerElement: number } | undefined {
  if (node.type !== 'NewExpression' && node.type !== 'CallExpression') return undefined;
  const {
    callee,
    arguments: [source],
  } = node;
  const isFactory =
    callee.type === 'MemberExpression' &&
    callee.property.type === 'Identifier' &&
    OFF_HEAP_FACTORIES.has(callee.property.name);
  const type = isFactory ? callee.object : callee;
  const match = type.type === 'Identifier' && OFF_HEAP_TYPE.exec(type.name);
  if (!match || !source || source.type === 'SpreadElement') return undefined;
  return { source, bytesPerElement: Number(match[1] ?? 8) / 8 };
}
