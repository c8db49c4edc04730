import { quoteIdentifier, tokenizeCode } from '../../client/index.ts';
import type { NameCatalog } from './name-catalog.ts';

const QUALIFIER = /([\p{L}\p{N}_]+|`[^`]+`)\.$/u;
const LAST_WORD = /[\p{L}\p{N}_]*$/u;
/** The keywords that a table's name follows, as in `FROM t` and `f(TABLE(t))`. */
const TABLE_CONTEXT = /\b(?:FROM|JOIN|TABLE|INTO|UPDATE|VIEW|DESCRIBE|DESC)[\s(]+$/i;
const CLAUSE_START = /^(?:FROM|SELECT|WHERE|BY|HAVING|WINDOW|VALUES|VIEW|SET|QUALIFY|[;|])$/i;
const NAME_PART = String.raw`(?:[\p{L}_][\p{L}\p{N}_]*|\x60[^\x60]+\x60)`;
/** A table, a view or a path such as json.`a.json`, but not a call of a table function. */
const TABLE_REFERENCE = new RegExp(
  String.raw`\b(?:(?:FROM|JOIN|INTO|UPDATE)\s+|TABLE[\s(]+)(?=(${NAME_PART}(?:\.${NAME_PART})*)(?![\p{L}\p{N}_.]|\())`,
  'giu',
);

/**
 * Returns the names that can complete the last word of `textBeforeCursor`, and that word. The tables
 * whose columns are offered may also be in `textAfterCursor`.
 */
export async function completeName(
  textBeforeCursor: string,
  textAfterCursor: string,
  catalog: NameCatalog,
): Promise<[names: string[], word: string]> {
  const lastLine = textBeforeCursor.slice(textBeforeCursor.lastIndexOf('\n') + 1);
  const openQuote = tokenizeCode(textBeforeCursor).find(({ isUnterminated }) => isUnterminated);
  if (openQuote && !/^`.*$/.test(openQuote.text)) return [[], ''];
  const word = openQuote?.text ?? LAST_WORD.exec(lastLine)![0];
  const prefix = openQuote ? word.slice(1) : word;
  const [qualifierText = '', qualifier] =
    QUALIFIER.exec(lastLine.slice(0, lastLine.length - word.length)) ?? [];
  const partialName = qualifierText + word;
  const precedingText = textBeforeCursor.slice(0, textBeforeCursor.length - partialName.length);
  const expectsTable = TABLE_CONTEXT.test(replaceCommaJoins(precedingText));
  if (partialName === '' && !expectsTable) return [[], word];

  const listColumns = async (): Promise<string[]> => {
    const statement = replaceCommaJoins(`${precedingText} ${textAfterCursor}`);
    const references = statement.matchAll(TABLE_REFERENCE);
    const tables = new Set(references.map(([, table]) => table!));
    return (await Promise.all(tables.values().map((table) => catalog.listColumns(table)))).flat();
  };
  const matchCase = (keywords: string[]): string[] =>
    word === word.toLowerCase() ? keywords.map((keyword) => keyword.toLowerCase()) : keywords;
  const lists = qualifier
    ? [expectsTable ? catalog.listTables(qualifier) : listColumns()]
    : expectsTable
      ? [catalog.listTables(), catalog.listDatabases()]
      : openQuote
        ? [listColumns(), catalog.listFunctions()]
        : [listColumns(), catalog.listFunctions(), catalog.listKeywords().then(matchCase)];
  let names = filterByPrefix((await Promise.all(lists)).flat(), prefix);
  // Spark does not list table functions apart from the others, which would hide the tables.
  if (expectsTable && !qualifier && word !== '' && names.length === 0) {
    names = filterByPrefix(await catalog.listFunctions(), prefix);
  }
  const needsQuotes = (name: string): boolean => !!openQuote || !/^(?!\d+$)\w+$/.test(name);
  return [names.map((name) => (needsQuotes(name) ? quoteIdentifier(name) : name)), word];
}

/** Replaces each comma between the tables of a FROM clause with JOIN. */
function replaceCommaJoins(sql: string): string {
  // For each level of parentheses, whether its current clause is FROM.
  const isInFromClause = [false];
  let [result, copiedLength, previousText] = ['', 0, ''];
  for (const { text, start } of tokenizeCode(sql)) {
    if (text === '(') isInFromClause.push(false);
    else if (text === ')' && isInFromClause.length > 1) isInFromClause.pop();
    // The FROM of the operator IS DISTINCT FROM starts no clause.
    else if (CLAUSE_START.test(text) && previousText.toUpperCase() !== 'DISTINCT')
      isInFromClause[isInFromClause.length - 1] = text.toUpperCase() === 'FROM';
    else if (text === ',' && isInFromClause.at(-1)) {
      result += `${sql.slice(copiedLength, start)} JOIN `;
      copiedLength = start + 1;
    }
    previousText = text;
  }
  return result + sql.slice(copiedLength);
}

/** Of names that differ only in letter case, the first is kept. */
function filterByPrefix(names: string[], prefix: string): string[] {
  const namesByKey = new Map<string, string>();
  for (const name of names) {
    const key = name.toLowerCase();
    // A control character in a name would be written to the terminal.
    if (key.startsWith(prefix.toLowerCase()) && !/\p{C}/u.test(name))
      namesByKey.getOrInsert(key, name);
  }
  return [...namesByKey.values()].sort();
}
