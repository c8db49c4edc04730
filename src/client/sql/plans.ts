import type { MessageInitShape } from '@bufbuild/protobuf';
import type {
  CommandSchema,
  PlanSchema,
  RelationSchema,
  SQLSchema,
} from '../../generated/spark/connect_pb.ts';
import { ParameterBindings, type SqlValue } from './parameters.ts';
import { findFirstQuotedIndex, replaceMarkers, tokenizeCode } from './tokenizer.ts';

export type Plan = MessageInitShape<typeof PlanSchema>;
export type Relation = MessageInitShape<typeof RelationSchema>;
type Command = MessageInitShape<typeof CommandSchema>;

/** Values for `?` markers, or for `:name` markers. */
export type Parameters = readonly SqlValue[] | Readonly<Record<string, SqlValue>>;

export function createSqlPlan(text: string, parameters: Parameters = [], sessionId?: string): Plan {
  const bindings = new ParameterBindings(sessionId);
  const isPositional = Array.isArray(parameters);
  const values = new Map(Object.entries(parameters));
  if (values.size === 0) return toPlan(text, bindings);
  let markerCount = 0;
  const query = replaceMarkers(text, (marker) => {
    if ((marker === '?') !== isPositional) return marker;
    const key = isPositional ? String(markerCount++) : marker.slice(1);
    const label = isPositional ? `value ${markerCount}` : marker;
    if (!values.has(key)) return marker;
    return ` ${bindings.add(values.get(key), label)} `;
  });
  if (isPositional && markerCount !== values.size) {
    throw new TypeError(
      `The SQL has ${markerCount} ? marker(s), but there are ${values.size} value(s).`,
    );
  }
  return toPlan(query, bindings);
}

function toPlan(query: string, bindings: ParameterBindings): Plan {
  const relType = { case: 'sql', value: { query, namedArguments: bindings.values } } as const;
  return { opType: { case: 'root', value: { relType } } };
}

/** Returns the text and the parameters of `plan`, or `undefined` if it is not a SQL relation. */
export function getSql({ opType }: Plan): MessageInitShape<typeof SQLSchema> | undefined {
  const relation = opType?.case === 'root' ? opType.value.relType : undefined;
  return relation?.case === 'sql' ? relation.value : undefined;
}

/**
 * Returns `plan` as a SqlCommand if it may read a stream, or else `undefined`.
 *
 * Spark analyzes a relation that reads a stream a second time, to describe it in the UI, and so runs
 * a command in it twice. A SqlCommand runs once. Other statements stay relations, since a
 * SqlCommand costs a query a second request, and limits a script's result to one batch.
 */
export function toStreamCommand(plan: Plan): Plan | undefined {
  const text = getSql(plan)?.query ?? '';
  if (plan.opType?.case !== 'root' || !/stream|\$\{/i.test(text)) return undefined;
  const words = tokenizeCode(text).map((token) => token.text.toUpperCase());
  // These run while they are analyzed, and Spark may then still return them as a query to run.
  if (/^(EXECUTE|CALL)$/.test(tokenizeCode(text).next().value?.text.toUpperCase() ?? ''))
    return undefined;
  // A variable, `${name}`, may expand to anything.
  if (!words.some((word) => word === 'STREAM' || word === '$')) return undefined;
  return createCommandPlan({ case: 'sqlCommand', value: { input: plan.opType.value } });
}

export function createCommandPlan(commandType: Command['commandType']): Plan {
  return { opType: { case: 'command', value: { commandType } } };
}

/** Returns `plan` with a LIMIT if it is a query, and unchanged if it may be a command. */
export function limitPlan(plan: Plan, limit: number): Plan {
  const words = tokenizeCode(getSql(plan)?.query ?? '')
    .map(({ text }) => text.toUpperCase())
    .toArray();
  // INSERT can follow WITH and FROM.
  const isQuery =
    /^(SELECT|FROM|WITH|VALUES|TABLE|\()$/.test(words[0] ?? '') &&
    !words.some((word) => /^(INSERT|MERGE|UPDATE|DELETE|STREAM)$/.test(word));
  if (!isQuery || plan.opType?.case !== 'root') return plan;
  const relType = { case: 'limit', value: { input: plan.opType.value, limit } } as const;
  return { opType: { case: 'root', value: { relType } } };
}

/** Returns the SQL of `plan` as a subquery, whose values are added to `bindings`. */
export function toSubquery(plan: Plan, bindings: ParameterBindings): string {
  const { query = '', namedArguments = {} } = getSql(plan) ?? {};
  // A final semicolon is invalid in a subquery, and a final comment would hide the parenthesis.
  let endOffset = 0;
  for (const { text, start, isUnterminated } of tokenizeCode(query)) {
    // The quote would otherwise end in the outer statement, and turn its literals into code.
    if (isUnterminated) throw new Error('the query has a quote or a comment that is not closed');
    if (text !== ';') endOffset = start + text.length;
  }
  return `(${bindings.addStatement(query.slice(0, endOffset), namedArguments)})`;
}

/** Creates the plan for a tagged template, with a parameter marker for each of `values`. */
export function createTemplatePlan(
  parts: TemplateStringsArray,
  values: SqlValue[],
  sessionId?: string,
): Plan {
  if (!Array.isArray(parts) || !('raw' in parts)) {
    throw new TypeError('sql is a template tag: write sql`SELECT …`, or use query(text).');
  }
  if (parts.includes(undefined!)) {
    throw new SyntaxError(
      String.raw`The SQL has a \ that starts an invalid JavaScript escape sequence: write \\.`,
    );
  }
  const bindings = new ParameterBindings(sessionId);
  let text = parts[0]!;
  const positions = values.map((value, i) => {
    const position = text.length;
    text += ` ${bindings.add(value, `value ${i + 1}`)} ${parts[i + 1]}`;
    return position;
  });
  const quotedIndex = findFirstQuotedIndex(text, positions);
  if (quotedIndex >= 0) {
    throw new SyntaxError(
      `Value ${quotedIndex + 1} is inside quotes or a comment, where Spark would not bind it. ` +
        'Remove the quotes, as in name = ${name} or LIKE ${`%${part}%`}.',
    );
  }
  return toPlan(text, bindings);
}
