// V8 reports a line only for the innermost frame. A call that call-wrappers.ts cannot wrap is
// attributed to a line of the caller if exactly one of its lines names the callee.
import type { AnyNode, Position, Program } from 'acorn';
import type { CallFrame } from './profiler.ts';
import { getChildren, isFunction, parseBundle } from './bundle-editor.ts';
import type { MappedBundle } from './mapped-bundle.ts';

export const REGEXP_PREFIX = 'RegExp: ';
const REGEXP_METHODS = /^(exec|test|match|matchAll|replace|replaceAll|search|split)$/;

const programs = new WeakMap<MappedBundle, Program>();

/** Returns the line of `bundle` on which `caller` names `callee`, if there is exactly one. */
export function findCallLine(
  bundle: MappedBundle,
  caller: CallFrame,
  callee: string,
): number | undefined {
  const program = programs.getOrInsertComputed(bundle, () => parseBundle(bundle.code));
  const nodes = listOwnNodes(findFunction(program, caller) ?? program);
  if (!callee.startsWith(REGEXP_PREFIX)) {
    // An accessor is "get href", a method may be "Hash.update", and esbuild numbers duplicate names.
    const name = new RegExp(`^${RegExp.escape(callee.split(/[ .]/).at(-1)!)}\\d*$`);
    return getUniqueLine(nodes.filter((node) => name.test(getNodeName(node))));
  }
  const isPattern = (node?: AnyNode | null): boolean =>
    node?.type === 'Literal' && REGEXP_PREFIX + node.regex?.pattern === callee;
  const constants = program.body
    .flatMap((node) => (node.type === 'VariableDeclaration' ? node.declarations : []))
    .filter(({ init }) => isPattern(init))
    .map(({ id }) => getNodeName(id));
  return (
    getUniqueLine(
      nodes.filter((node) => isPattern(node) || constants.includes(getNodeName(node))),
    ) ?? getUniqueLine(nodes.filter((node) => REGEXP_METHODS.test(getNodeName(node))))
  );
}

function getNodeName(node: AnyNode): string {
  return node.type === 'Identifier' ? node.name : node.type;
}

function getUniqueLine(nodes: AnyNode[]): number | undefined {
  const [line, ...others] = new Set(nodes.map(({ loc }) => loc!.start.line));
  return others.length === 0 ? line : undefined;
}

/** Returns the descendants of `root`, except those inside its nested functions. */
function listOwnNodes(root: AnyNode): AnyNode[] {
  const nodes = getChildren(root);
  for (const node of nodes) {
    if (!isFunction(node)) for (const child of getChildren(node)) nodes.push(child);
  }
  return nodes;
}

function findFunction(node: AnyNode, frame: CallFrame): AnyNode | undefined {
  const child = getChildren(node).find((candidate) => containsPosition(candidate, frame));
  return (child && findFunction(child, frame)) ?? (isFunction(node) ? node : undefined);
}

function containsPosition({ loc }: AnyNode, { lineNumber, columnNumber }: CallFrame): boolean {
  const compare = ({ line, column }: Position): number =>
    line - 1 - lineNumber || column - columnNumber;
  return compare(loc!.start) <= 0 && compare(loc!.end) > 0;
}
