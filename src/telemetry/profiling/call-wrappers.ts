// V8's CPU samples have a line only for the innermost frame. So each call in the user's functions
// goes through a function of its own, called a site, whose frame identifies the calling line:
//
//   parser.parse(text)   becomes   ((parser, $arg0) => parser.parse($arg0))(parser, text)
//
// A site captures no variable, so V8 inlines it and keeps the caller's variables in registers.
import type { AnyNode, CallExpression, NewExpression } from 'acorn';
import { BundleEditor, getChildren, isFunction, mayShortCircuit } from './bundle-editor.ts';
import type { MappedBundle } from './mapped-bundle.ts';

const SITE_START = '(/*call site*/';

/** Returns true if the function that starts `text` is a site. */
export function isCallSite(text: string): boolean {
  return text.startsWith(SITE_START);
}

/** Returns the rewritten bundle, or `undefined` if it has no call to wrap. */
export function wrapCalls(bundle: MappedBundle): string | undefined {
  const editor = new BundleEditor(bundle);
  // An outer call is wrapped first, so that its site precedes those of the calls in its callee.
  const pending: [node: AnyNode, isInFunction: boolean][] = [[editor.program, false]];
  for (let next; (next = pending.pop());) {
    const [node, isInFunction] = next;
    const isCall = node.type === 'CallExpression' || node.type === 'NewExpression';
    // The top level runs once, and a table of data there may have a million calls.
    if (isCall && isInFunction && editor.getUserLocation(node)) wrapCall(editor, bundle.code, node);
    for (const child of getChildren(node)) pending.push([child, isInFunction || isFunction(node)]);
  }
  return editor.text.hasChanged() ? editor.generateBundle() : undefined;
}

/** A site replaces the callee's name, so that the source map gives it the line of that name. */
function wrapCall(
  { text }: BundleEditor,
  code: string,
  call: CallExpression | NewExpression,
): void {
  const { callee } = call;
  if (code[callee.end] !== '(' || mayShortCircuit(call)) return;
  const hasSpread = call.arguments.some(({ type }) => type === 'SpreadElement');
  const args = hasSpread ? '...$args' : call.arguments.map((_, i) => `$arg${i}`).join();
  const formatSite = (parameter: string, target: string): string =>
    `(${SITE_START}${parameter},${args})=>${target}(${args}))(`;
  if (call.type === 'NewExpression') {
    const name = getParameterName(callee);
    text.overwrite(call.start, callee.start, formatSite(name, `new ${name}`));
  } else if (callee.type === 'Identifier' && callee.name === getParameterName(callee)) {
    text.overwrite(callee.start, callee.end, formatSite(callee.name, callee.name) + callee.name);
  } else if (callee.type === 'MemberExpression' && code[callee.property.start - 1] === '.') {
    const { object, property } = callee;
    const name = getParameterName(object);
    // The methods of Math call no other code, and are frequent in the hottest loops.
    if (callee.computed || object.type === 'Super' || name === 'Math') return;
    const site = formatSite(name, `${name}.${code.slice(property.start, property.end)}`);
    text.remove(property.start - 1, property.start);
    text.overwrite(property.start, property.end, site);
    text.move(property.start, property.end, call.start);
  } else return;
  text.overwrite(callee.end, callee.end + 1, ',');
}

/** Keeps an identifier's name, which V8 quotes in a TypeError. */
function getParameterName(node: AnyNode): string {
  const isUsable = node.type === 'Identifier' && !['eval', 'arguments'].includes(node.name);
  return isUsable ? node.name : '$target';
}
