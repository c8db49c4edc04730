// Wraps the body of a `CREATE FUNCTION` statement into a module, without moving its lines.
import { Script } from 'node:vm';
import { toBinary } from '@bufbuild/protobuf';
import { decodeSchema } from '../arrow/index.ts';
import { RUNTIME_MODULE } from '../modules/index.ts';
import { FunctionKind, type Signature, SignatureSchema } from '../generated/tsudf/module_pb.ts';
import { compileText } from './text.ts';
import {
  analyzeBody,
  type BodyAnalysis,
  canComplete,
  discardsFinalValue,
  isUndefined,
} from './inline-analysis.ts';
import { createUserError } from '../common/index.ts';

const IDENTIFIER = /^[$_\p{ID_Start}][$\p{ID_Continue}]*$/u;

export async function compileInline(
  body: string,
  sourceName: string,
  signature: Signature,
): Promise<string> {
  const names = decodeSchema(signature.arguments).map(({ name }) => name);
  const invalidName = names.find((name) => !isParameterName(name));
  if (invalidName !== undefined) {
    throw createUserError(
      `${sourceName}: The argument "${invalidName}" needs another name, as a JavaScript variable cannot have this one.`,
    );
  }
  const { statements, analysis } = await interpretBody(body);
  // An async function allocates a promise per row, so only a body with `await` is async. A body
  // that does not parse gets the most permissive function, for the compiler to report its actual
  // error.
  const { awaits = true, yields = true } = analysis ?? {};
  const isTable = signature.kind === FunctionKind.TABLE;
  const problem = analysis && findResultProblem(analysis, signature, statements !== body);
  if (problem) throw createUserError(`${sourceName}: ${problem}`);
  const keyword = `${awaits ? 'async ' : ''}function${yields && isTable ? '*' : ''}`;
  return compileText(generateModule(keyword, names, statements, signature), sourceName, body);
}

/** Returns the function's statements: `body`, or a `return` of it if it is a single expression. */
async function interpretBody(
  body: string,
): Promise<{ statements: string; analysis: BodyAnalysis | undefined }> {
  const analysis = await analyzeBody(body);
  if (!analysis?.yields && !analysis?.returned.length) {
    // Unlike parentheses, the comma allows a semicolon and comments after the expression.
    const statements = `return 0, ${body}`;
    const returnAnalysis = await analyzeBody(statements);
    if (returnAnalysis?.statements.length === 1) return { statements, analysis: returnAnalysis };
  }
  return { statements: body, analysis };
}

/** Returns the reason that the body would produce NULL or no rows where a result is intended. */
function findResultProblem(
  analysis: BodyAnalysis,
  signature: Signature,
  isExpression: boolean,
): string | undefined {
  const { statements, yields, returned, hasDetachedReturn } = analysis;
  const isTable = signature.kind === FunctionKind.TABLE;
  if (yields) return isTable ? undefined : 'The body uses yield, which needs RETURNS TABLE.';
  if (!isTable && decodeSchema(signature.results)[0]?.type.kind === 'void') return undefined;
  const results = returned.map((node) =>
    node.type === 'SequenceExpression' ? node.expressions.at(-1)! : node,
  );
  if (isExpression && /Function|Class/.test(results[0]!.type)) {
    return 'The body defines a function and does not call it. Write only the statements inside that function.';
  }
  if (hasDetachedReturn)
    return 'A return has no value, because its expression is on the next line. Join the two lines.';
  const values = results.filter((node) => !isUndefined(node));
  const hasValue = values.some((node) => !(node.type === 'Literal' && node.raw === 'null'));
  const isExplicit = !canComplete(statements) && (values.length > 0 || analysis.returnCount === 0);
  if (!hasValue && !isExplicit) {
    return isTable
      ? 'The body never yields or returns rows. Add yield or return.'
      : 'The body never returns a value. Add return, or write the body as one expression.';
  }
  if (!discardsFinalValue(statements)) return undefined;
  return `The body ends with a statement whose outcome is discarded. Return the result, or add return ${isTable ? '[]' : 'null'} after that statement.`;
}

function generateModule(
  keyword: string,
  names: string[],
  body: string,
  signature: Signature,
): string {
  const encodedSignature = toBinary(SignatureSchema, signature).toBase64();
  return [
    `export default __define(${keyword} (${names.join(', ')}) { ${body}`,
    `}, '${encodedSignature}');`,
    `import { defineInline as __define } from '${RUNTIME_MODULE}';`,
    `import { Decimal, task } from 'tsudf';`,
  ].join('\n');
}

function isParameterName(name: string): boolean {
  if (!IDENTIFIER.test(name)) return false;
  try {
    return Boolean(new Script(`'use strict'; async function* f(${name}) {}`));
  } catch {
    return false;
  }
}
