// The subset of Spark's lexer that distinguishes code from quoted text and comments.

export interface Token {
  kind: 'word' | 'symbol' | 'quoted' | 'comment';
  text: string;
  start: number;
  /** True for a quoted string or a block comment that is not closed. */
  isUnterminated: boolean;
}

const TOKEN = new RegExp(
  [
    // A backslash continues a line comment. A hint, /*+ … */, is code.
    String.raw`(?<comment>--(?:\\\n|[^\r\n])*|/\*(?!\+))`,
    // Spark's own tags have only letters. The plugin's also have digits and underscores.
    String.raw`(?<quote>[rR]?['"]|\x60|\$\w*\$)`,
    String.raw`(?<word>\p{L}+://[\p{L}\d_/.?=&#%-]+|[\p{L}\p{N}_]+)`,
    String.raw`/\*\+|\*/|\S`,
  ].join('|'),
  'gu',
);

export function* tokenize(sql: string, offset = 0): Generator<Token> {
  const pattern = new RegExp(TOKEN);
  pattern.lastIndex = offset;
  for (let match; (match = pattern.exec(sql));) {
    const { comment, quote, word } = match.groups!;
    let end: number | undefined = pattern.lastIndex;
    if (quote) end = findQuoteEnd(sql, quote, end);
    else if (comment === '/*') end = findCommentEnd(sql, end);
    pattern.lastIndex = end ?? sql.length;
    const kind = quote ? 'quoted' : comment ? 'comment' : word ? 'word' : 'symbol';
    const text = sql.slice(match.index, pattern.lastIndex);
    yield { kind, text, start: match.index, isUnterminated: end === undefined };
  }
}

function findQuoteEnd(sql: string, opening: string, startOffset: number): number | undefined {
  const closing = opening.replace(/^r/i, '');
  const hasEscapes = opening === "'" || opening === '"';
  for (let offset = startOffset; offset < sql.length; offset++) {
    if (sql.startsWith(closing, offset)) return offset + closing.length;
    if (hasEscapes && sql[offset] === '\\') offset++;
  }
  return undefined;
}

/** Block comments nest. */
function findCommentEnd(sql: string, startOffset: number): number | undefined {
  const delimiters = /\/\*(?!\+)|\*\//g;
  delimiters.lastIndex = startOffset;
  for (let depth = 1, delimiter; (delimiter = delimiters.exec(sql));) {
    depth += delimiter[0] === '/*' ? 1 : -1;
    if (depth === 0) return delimiters.lastIndex;
  }
  return undefined;
}

/**
 * Returns the index of the first of the ascending `positions` inside quotes or a comment, or -1.
 */
export function findFirstQuotedIndex(sql: string, positions: number[]): number {
  let index = 0;
  for (const { kind, text, start } of tokenize(sql)) {
    while (index < positions.length && positions[index]! < start) index++;
    if (index === positions.length) break;
    if ((kind === 'quoted' || kind === 'comment') && positions[index]! < start + text.length) {
      return index;
    }
  }
  return -1;
}

/** Replaces each `?` and `:name` in `sql` that Spark would parse as a parameter marker. */
export function replaceMarkers(sql: string, replace: (marker: string) => string): string {
  // After a name or a bracket, a colon begins a path or a type, as in `json:field` and `x::INT`.
  const marker = /\?|(?<![\p{L}\p{N}_:)\]`]):[\p{L}\p{N}_]+/uy;
  let [result, copiedLength] = ['', 0];
  for (const { start } of tokenize(sql)) {
    marker.lastIndex = start;
    const [markerText] = marker.exec(sql) ?? [];
    if (!markerText) continue;
    result += sql.slice(copiedLength, start) + replace(markerText);
    copiedLength = start + markerText.length;
  }
  return result + sql.slice(copiedLength);
}

/** Returns the tokens of `sql` from `offset` on, omitting terminated comments. */
export function tokenizeCode(sql: string, offset = 0): IteratorObject<Token, undefined> {
  return tokenize(sql, offset).filter(
    ({ kind, isUnterminated }) => kind !== 'comment' || isUnterminated,
  );
}

export function quoteIdentifier(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}
