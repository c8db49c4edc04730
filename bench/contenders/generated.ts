// The functions that are too many or too large to write out, and those that are written in SQL.
import { FUNCTION_COUNT, LOOKUP_KEYS } from '../workloads/wide.ts';

const IMPORTS = "import { t, udf } from 'tsudf';";
const addends = Array.from({ length: FUNCTION_COUNT }, (_, k) => k);

export function generateManyFunctionsModule(): string {
  const declare = (k: number) =>
    `export const add_${k} = udf.scalar({ args: [t.int], returns: t.int, run: (n) => n + ${k} });`;
  return [IMPORTS, ...addends.map(declare)].join('\n');
}

/** About 5 MB. */
export function generateLargeModule(): string {
  const names = Array.from({ length: LOOKUP_KEYS }, (_, key) => `${key}`.padStart(46, 'x'));
  return `${IMPORTS}
const names = ${JSON.stringify(names)};
export const lookup = udf.scalar({ args: [t.int], returns: t.string, run: (key) => names[key] });`;
}

export const inlineFunctions: string[] = [
  ['upper(text STRING) RETURNS STRING', 'text.toUpperCase()'],
  ['tidy(text STRING) RETURNS STRING', 'text.trim().toLowerCase()'],
  ['word_count(text STRING) RETURNS INT', "text.split(' ').length"],
  ...addends.map((k) => [`add_${k}(n INT) RETURNS INT`, `n + ${k}`]),
].map(
  ([signature, result]) => `CREATE TEMPORARY FUNCTION inline_${signature}
    RETURNS NULL ON NULL INPUT LANGUAGE TYPESCRIPT AS $$ return ${result} $$`,
);
