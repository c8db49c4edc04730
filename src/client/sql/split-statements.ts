import { type Token, tokenizeCode } from './tokenizer.ts';

export interface Statement {
  text: string;
  /** The one-based line number at which the statement starts. */
  line: number;
  /** True if a semicolon ends the statement. Only the last statement can lack one. */
  isTerminated: boolean;
}

/** `SET key =`. The statements `SET VAR x =` and `SET TIME ZONE` have a second word. */
const SETTING_ASSIGNMENT = /SET(?:\s+([^\s=;`'"()]+)|\s*`(?:[^`]|``)*`)\s*=/iy;
/** A statement that ends in paths, which need quotes only for a space or a semicolon. */
const RESOURCE_STATEMENT =
  /(?:(?:ADD|LIST)\s+(?:FILE|JAR|ARCHIVE)S?\s|REFRESH\s+(?=[\w.:]*\/))(?:(?<=\s)(['"])(?:\\.|(?!\1).)*\1|[^;])*/iy;

/** Splits `script` at semicolons, except those in quotes, comments and BEGIN … END blocks. */
export function splitStatements(script: string): Statement[] {
  const statements: Statement[] = [];
  let [line, countedOffset] = [1, 0];
  for (let offset = 0; ;) {
    const start = tokenizeCode(script, offset).find(({ text }) => text !== ';')?.start;
    if (start === undefined) return statements;
    const end = findRawTextEnd(script, start) ?? findCodeEnd(script, start);
    line += script.slice(countedOffset, start).split('\n').length - 1;
    countedOffset = start;
    const text = script.slice(start, end).trimEnd();
    statements.push({ text, line, isTerminated: end < script.length });
    offset = end;
  }
}

/**
 * Returns the end offset of a statement that ends in raw text, or `undefined` for any other. Spark
 * reads a setting's value and a resource's path as raw text, in which an apostrophe, `/*`, `--` and
 * `$$` have no special meaning.
 */
function findRawTextEnd(script: string, start: number): number | undefined {
  RESOURCE_STATEMENT.lastIndex = SETTING_ASSIGNMENT.lastIndex = start;
  if (RESOURCE_STATEMENT.test(script)) return RESOURCE_STATEMENT.lastIndex;
  const assignment = SETTING_ASSIGNMENT.exec(script);
  if (!assignment) return undefined;
  const valueStart = SETTING_ASSIGNMENT.lastIndex;
  const isPath = assignment[1]?.toUpperCase() === 'PATH';
  if (isQuotedValue(script, valueStart) || (isPath && isNameList(script, valueStart)))
    return undefined;
  const semicolon = script.indexOf(';', valueStart);
  return semicolon < 0 ? script.length : semicolon;
}

/**
 * Spark allows a semicolon only in a backquoted value. A value in other quotes is not split either:
 * Spark then rejects it, instead of setting its first part and parsing the rest as a statement.
 */
function isQuotedValue(script: string, offset: number): boolean {
  let value = '';
  for (const token of tokenizeCode(script, offset)) {
    if (token.text === ';') break;
    // A doubled quote character produces adjacent tokens.
    const quote = value[0] ?? /^[`'"]/.exec(token.text)?.[0];
    if (token.isUnterminated || token.text[0] !== quote) return false;
    value += token.text;
  }
  return value.startsWith('`') || (value !== '' && !value.includes('\n'));
}

/** `SET PATH = a.b, c` sets the SQL path, and may have comments. */
function isNameList(script: string, offset: number): boolean {
  const otherToken = tokenizeCode(script, offset).find(
    ({ text, isUnterminated }) => isUnterminated || !/^(?:[.,]|[\p{L}\p{N}_]+|`.*)$/su.test(text),
  );
  return otherToken === undefined || otherToken.text === ';';
}

function findCodeEnd(script: string, start: number): number {
  const blocks = new BlockDepthTracker();
  const end = tokenizeCode(script, start).find(
    (token) => blocks.readToken(token) === 0 && token.text === ';',
  );
  return end?.start ?? script.length;
}

/**
 * Tracks the nesting depth of BEGIN … END in one statement. Neither keyword is reserved, so each
 * counts only at a position where a block's statement can start.
 */
class BlockDepthTracker {
  #depth = 0;
  /** `condition` is the text between IF, WHILE, FOR, CASE or WHEN and its THEN or DO. */
  #state: 'start' | 'condition' | 'handler' | 'body' = 'start';
  /** The word that started the current statement, while it is the latest token. */
  #firstWord: string | undefined;
  #previousToken = '';
  /** The number of CASE expressions that are open in a condition. */
  #caseDepth = 0;

  readToken(token: Token): number {
    const text = token.kind === 'quoted' ? '' : token.text.toUpperCase();
    const firstWord = this.#firstWord;
    this.#firstWord = undefined;
    if (firstWord === 'END' && !/^(IF|WHILE|LOOP|REPEAT|FOR|CASE)$/.test(text)) this.#depth--;
    // `BEGIN TRANSACTION` opens no block. Spark rejects it, but the statements after it must still
    // be split.
    if (
      this.#previousToken === 'BEGIN' &&
      this.#state === 'start' &&
      /^(;|TRAN.*|WORK)$/.test(text)
    ) {
      if (this.#depth === 1) this.#depth = 0;
    }
    if (text === ';' || (text === ':' && firstWord !== undefined)) this.#state = 'start';
    else if (this.#state === 'start') this.#readStart(text);
    else if (this.#state === 'condition') this.#readCondition(text);
    else if (this.#state === 'handler') this.#readHandler(text);
    else if (this.#depth > 0 && text === 'HANDLER' && /^(EXIT|CONTINUE)$/.test(this.#previousToken))
      this.#state = 'handler';
    this.#previousToken = text;
    return this.#depth;
  }

  #readStart(text: string): void {
    if (text === 'BEGIN') this.#depth++;
    else if (this.#depth === 0) [this.#state, this.#firstWord] = ['body', text.replace('END', '')];
    else if (/^(IF|ELSEIF|WHILE|FOR|CASE|WHEN)$/.test(text))
      [this.#state, this.#caseDepth] = ['condition', 0];
    else if (!/^(NOT|ATOMIC|ELSE|LOOP|REPEAT)$/.test(text))
      [this.#state, this.#firstWord] = ['body', text];
  }

  #readCondition(text: string): void {
    if (this.#previousToken === '.') return;
    if (text === 'CASE') this.#caseDepth++;
    else if (text === 'END' && this.#caseDepth > 0) this.#caseDepth--;
    else if (/^(THEN|DO)$/.test(text) && this.#caseDepth === 0) this.#state = 'start';
  }

  /** A handler's conditions are followed by its block or by a single statement. */
  #readHandler(text: string): void {
    if (/^(SET|SELECT|INSERT|UPDATE|DELETE|MERGE|CREATE|VALUES|WITH)$/.test(text))
      this.#state = 'body';
    else if (text === 'BEGIN') [this.#state, this.#depth] = ['start', this.#depth + 1];
  }
}
