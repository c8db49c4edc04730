// Spark writes the text and the parameters of every statement to its UI and its event log. So a
// statement that sets a secret is never sent: its value is sent with the Config RPC instead. So is a
// parameter in any `SET key = value`, where Spark would store the marker's own text.
import { createRowWriter } from '../../converters/index.ts';
import { encodeStream } from '../../arrow/index.ts';
import { tokenizeCode } from './tokenizer.ts';
import { getSql, type Plan } from './plans.ts';

/** A setting that Spark's default `spark.redaction.regex` hides, such as `fs.s3a.secret.key`. */
const SECRET_KEY = /^(?=.*\.).*(?:secret|password|token|access\.?key)/i;
const ASSIGNMENT = /^SET(?:\s+([^\s=;`'"()]+)|\s*`((?:[^`]|``)*)`)\s*=(.*)$/is;
/** The start of any attempt to set one of tsudf's secrets, unlike the query `SET key`. */
const SECRET_MENTION = /SET\s*[`'"]?(spark\.tsudf\.secret\.[\w.-]*)(?![\w.-]|`?[\s;]*$)/iy;
const TSUDF_SECRET_KEY = /^spark\.tsudf\.secret\./i;
const VARIABLE_REFERENCE = /\$\{\S+?\}/g;

interface Assignment {
  key: string;
  value: string;
}

/**
 * Returns the key and the value if `plan` is `SET key = value` for a secret or with a parameter,
 * as Spark would parse it. Throws if `plan` has a secret in a form that cannot be set without sending its text.
 */
export function parseSecretAssignment(plan: Plan): Assignment | undefined {
  const { query: sql = '', namedArguments = {} } = getSql(plan) ?? {};
  const hasParameters = Object.keys(namedArguments).length > 0;
  if (!hasParameters && !/secret|password|token|access/i.test(sql)) return undefined;
  const start = tokenizeCode(sql).next().value?.start;
  const [, plainKey, quotedKey, rest] = ASSIGNMENT.exec(sql.slice(start)) ?? [];
  const key = plainKey ?? quotedKey?.replaceAll('``', '`');
  // `SET PATH` sets the SQL path, and Spark binds its parameters.
  const isBoundSetting = hasParameters && key?.toUpperCase() !== 'PATH';
  if (key === undefined || !(isBoundSetting || SECRET_KEY.test(key))) {
    if (/secret/i.test(sql)) rejectEmbeddedSecret(sql);
    return undefined;
  }
  const value = parseValue(key, rest!);
  if (hasParameters) {
    const expression = namedArguments[value.slice(1)]?.exprType;
    const literal = expression?.case === 'literal' ? expression.value.literalType : undefined;
    if (literal?.case === 'string') return { key, value: literal.value };
    throw new TypeError(`The value of ${key} must be one string parameter, with no other text.`);
  }
  // Only Spark can expand a reference such as ${env:NAME}, and the reference itself is no secret.
  const literalText = value.replace(VARIABLE_REFERENCE, '');
  if (literalText === value) return { key, value };
  if (literalText === '' || !TSUDF_SECRET_KEY.test(key)) return undefined;
  throw new SyntaxError(
    `The value of ${key} mixes text with a \${…} reference, and Spark would log that text. ` +
      'Use only a reference, or set the value with --secret or settings.set.',
  );
}

function parseValue(key: string, text: string): string {
  const [, quotedValue] = /^\s*`((?:[^`]|``)*)`[\s;]*$/.exec(text) ?? [];
  if (quotedValue !== undefined) return quotedValue.replaceAll('``', '`');
  const [value, ...others] = text.split(';').map((part) => part.trim());
  if (others.every((part) => part === '')) return value!;
  throw new SyntaxError(`The value of ${key} has a semicolon. Put the value in backquotes.`);
}

/** Returns the row with which Spark answers `SET`, as an Arrow IPC stream. */
export function encodeSetResult({ key, value }: Assignment): Uint8Array {
  const type = { kind: 'string', nullable: false } as const;
  const fields = ['key', 'value'].map((name) => ({ name, type }));
  const writer = createRowWriter(fields);
  writer.write({ key, value: SECRET_KEY.test(key) ? '*********(redacted)' : value });
  return encodeStream(fields, [{ length: 1, columns: writer.finish() }]);
}

function rejectEmbeddedSecret(sql: string): void {
  let isDynamicSql = false;
  for (const { kind, text, start } of tokenizeCode(sql)) {
    isDynamicSql ||= text.toUpperCase() === 'IMMEDIATE';
    SECRET_MENTION.lastIndex =
      start + (kind === 'quoted' && isDynamicSql ? text.search(/SET/i) : 0);
    const key = SECRET_MENTION.exec(sql)?.[1];
    if (key === undefined) continue;
    throw new SyntaxError(
      `Set ${key} in a separate statement: SET ${key} = value. ` +
        'This statement was not sent, because Spark would log its text.',
    );
  }
}
