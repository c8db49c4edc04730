// Analyzes the syntax tree of an inline function's body, to determine how it produces a result.
import { type AnyNode, type Expression, type MemberExpression, parse, type Statement } from 'acorn';
import { transform } from 'esbuild';
import { createUserError } from '../common/index.ts';

export interface BodyAnalysis {
  readonly statements: readonly Statement[];
  readonly awaits: boolean;
  readonly yields: boolean;
  /** The argument of each `return` that has one. */
  readonly returned: readonly Expression[];
  readonly returnCount: number;
  /** A `return` with no argument precedes an expression, as when a line break follows it. */
  readonly hasDetachedReturn: boolean;
}

const LOOP_NODE = /^(?:For|While|DoWhile)/;

/** Returns `undefined` unless `body` is a valid TypeScript function body. */
export async function analyzeBody(body: string): Promise<BodyAnalysis | undefined> {
  const source = `export default async function* () { ${body}\n}`;
  const output = await transform(source, {
    loader: 'ts',
    target: 'node26',
    logLevel: 'silent',
  }).catch((failure: { errors?: unknown[] }) =>
    failure.errors?.length ? undefined : Promise.reject(failure),
  );
  const program = output && parseModule(output.code);
  // esbuild may put helper functions before the export, but a statement after it escapes the body.
  const exported = program?.at(-1);
  if (exported?.type !== 'ExportDefaultDeclaration') return undefined;
  if (exported.declaration.type !== 'FunctionDeclaration') return undefined;
  const nodes = [...walk(exported.declaration.body)];
  return {
    statements: exported.declaration.body.body.filter(({ type }) => type !== 'EmptyStatement'),
    awaits: nodes.some(isAwait),
    yields: nodes.some(({ type }) => type === 'YieldExpression'),
    returned: nodes.flatMap((node) => (node.type === 'ReturnStatement' && node.argument) || []),
    returnCount: nodes.filter(({ type }) => type === 'ReturnStatement').length,
    hasDetachedReturn: nodes.some(hasDetachedReturn),
  };
}

function parseModule(code: string): AnyNode[] | undefined {
  try {
    return parse(code, { ecmaVersion: 'latest', sourceType: 'module' }).body;
  } catch (error) {
    // Any other error is one that loading the module reports too.
    if (!/stack space|call stack/.test((error as Error).message)) return undefined;
    throw createUserError(
      'An expression in the body nests too deeply. Split it into several statements.',
    );
  }
}

/** Yields `root` and its descendants, except those inside a nested function. */
function* walk(root: AnyNode): Generator<AnyNode> {
  const pending = [root];
  for (let node; (node = pending.pop());) {
    yield node;
    if (node.type.includes('Function')) continue;
    for (const child of Object.values(node).flat())
      if (typeof child?.type === 'string') pending.push(child);
  }
}

function isAwait(node: AnyNode): boolean {
  return (
    node.type === 'AwaitExpression' ||
    (node.type === 'ForOfStatement' && node.await) ||
    (node.type === 'VariableDeclaration' && node.kind === 'await using')
  );
}

function hasDetachedReturn(node: AnyNode): boolean {
  if (node.type !== 'BlockStatement' && node.type !== 'SwitchCase') return false;
  const statements = node.type === 'SwitchCase' ? node.consequent : node.body;
  const index = statements.findIndex(
    (statement) => statement.type === 'ReturnStatement' && !statement.argument,
  );
  return index >= 0 && /^(?:Expression|Block)Statement$/.test(statements[index + 1]?.type ?? '');
}

/** Returns true if execution can reach the end of `statements`. */
export function canComplete(statements: readonly Statement[]): boolean {
  return statements.every(canStatementComplete);
}

function canStatementComplete(node: Statement): boolean {
  switch (node.type) {
    case 'ReturnStatement':
    case 'ThrowStatement':
      return false;
    case 'BlockStatement':
      return canComplete(node.body);
    case 'IfStatement':
      return !node.alternate || [node.consequent, node.alternate].some(canStatementComplete);
    case 'TryStatement': {
      const branches = [node.block, ...(node.handler ? [node.handler.body] : [])];
      return branches.some(canStatementComplete) && canComplete(node.finalizer?.body ?? []);
    }
    case 'SwitchStatement':
      return (
        node.cases.every(({ test }) => test) ||
        hasBreak(node) ||
        canComplete(node.cases.at(-1)!.consequent)
      );
    default:
      return !isInfiniteLoop(node);
  }
}

function isInfiniteLoop(node: Statement): boolean {
  if (!LOOP_NODE.test(node.type) || !('test' in node) || hasBreak(node)) return false;
  return !node.test || (node.test.type === 'Literal' && Boolean(node.test.value));
}

function hasBreak(node: Statement): boolean {
  return walk(node).some(({ type }) => type === 'BreakStatement');
}

/**
 * Returns true if a path through `statements` ends with a computation whose value is discarded. A
 * path that ends after a conditional `return` or a log message returns NULL intentionally.
 */
export function discardsFinalValue(statements: readonly Statement[]): boolean {
  const last = statements.findLast(
    ({ type }) => !/^(?:Break|Empty)Statement$|^FunctionDeclaration$/.test(type),
  );
  if (!last || !canComplete(statements)) return false;
  switch (last.type) {
    case 'ExpressionStatement':
      return !isMethodCall(last.expression, ({ object }) => isIdentifier(object, 'console'));
    case 'BlockStatement':
      return discardsFinalValue(last.body);
    case 'IfStatement':
      return [last.consequent, last.alternate].some(
        (branch) => branch && discardsFinalValue([branch]),
      );
    case 'TryStatement':
      return [last.block, last.handler?.body].some(
        (block) => block && discardsFinalValue(block.body),
      );
    case 'SwitchStatement':
      return last.cases.some(
        (branch) =>
          (branch === last.cases.at(-1) || branch.consequent.at(-1)?.type === 'BreakStatement') &&
          discardsFinalValue(branch.consequent),
      );
    default:
      return !walk(last).some(
        ({ type }) => type === 'ReturnStatement' || type === 'ThrowStatement',
      );
  }
}

/** Returns true for `undefined`, `void x`, a call of `console` and a call of `forEach`. */
export function isUndefined(node: Expression): boolean {
  if (node.type === 'AwaitExpression') return isUndefined(node.argument);
  if (node.type === 'ChainExpression') return isUndefined(node.expression);
  if (node.type === 'UnaryExpression') return node.operator === 'void';
  return (
    isIdentifier(node, 'undefined') ||
    isMethodCall(
      node,
      ({ object, property }) =>
        isIdentifier(object, 'console') || isIdentifier(property, 'forEach'),
    )
  );
}

function isMethodCall(node: Expression, matches: (callee: MemberExpression) => boolean): boolean {
  return (
    node.type === 'CallExpression' &&
    node.callee.type === 'MemberExpression' &&
    matches(node.callee)
  );
}

function isIdentifier(node: AnyNode, name: string): boolean {
  return node.type === 'Identifier' && node.name === name;
}
