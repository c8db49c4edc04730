// V8 counts CPU time by line of the bundle, but the bundler joins an expression that spans several
// source lines. This file restores those line breaks, only where they cannot change the meaning.
import type { AnyNode } from 'acorn';
import { getChildren, BundleEditor } from './bundle-editor.ts';
import type { MappedBundle } from './mapped-bundle.ts';

/** Returns the rewritten bundle, or `undefined` if no line needs a break. */
export function insertLineBreaks(bundle: MappedBundle): string | undefined {
  const editor = new BundleEditor(bundle);
  const candidates: AnyNode[] = [];
  const pending: AnyNode[] = [editor.program];
  for (let node; (node = pending.pop());) {
    candidates.push(...getBreakableChildren(node).filter((child) => editor.getUserLocation(child)));
    for (const child of getChildren(node)) pending.push(child);
  }
  let previous = { bundleLine: 0, sourceLine: 0 };
  for (const node of candidates.sort((a, b) => a.start - b.start)) {
    const bundleLine = node.loc!.start.line;
    const sourceLine = editor.getUserLocation(node)!.line;
    const currentSourceLine =
      bundleLine === previous.bundleLine
        ? previous.sourceLine
        : bundle.locateLine(bundleLine)?.line;
    if (sourceLine !== currentSourceLine) editor.text.appendLeft(node.start, '\n');
    previous = { bundleLine, sourceLine };
  }
  return editor.text.hasChanged() ? editor.generateBundle() : undefined;
}

/** Returns the children of `node` before which a line break is safe. */
function getBreakableChildren(node: AnyNode): AnyNode[] {
  switch (node.type) {
    case 'MemberExpression':
      return [node.property];
    case 'CallExpression':
    case 'NewExpression':
      return node.arguments;
    case 'BinaryExpression':
    case 'LogicalExpression':
    case 'AssignmentExpression':
      return [node.right];
    case 'ConditionalExpression':
      return [node.consequent, node.alternate];
    case 'VariableDeclaration':
      // A line break after `using` would make it a variable.
      return node.declarations.flatMap(({ id, init }) =>
        init ? (node.kind.endsWith('using') ? [init] : [id, init]) : [],
      );
    case 'ArrowFunctionExpression':
    case 'ForStatement':
    case 'ForOfStatement':
    case 'ForInStatement':
    case 'WhileStatement':
      return [node.body];
    case 'IfStatement':
      return [node.consequent];
    default:
      return [];
  }
}
