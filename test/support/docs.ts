// Reads the examples in a page of the manual. docs/contributing.md has the rules.
import { readFileSync } from 'node:fs';

export interface Example {
  language: string;
  flags: string[];
  /** The file name, if the example is written to the page's directory. */
  file?: string;
  code: string;
  line: number;
  /** The content of the `text output` block that follows the example. */
  output?: string;
}

const FENCE = /^( *)(`{3,})(.*)\n([^]*?)^\1\2$/gm;

export function readExamples(path: string) {
  const page = readFileSync(path, 'utf8');
  const examples: Example[] = [];
  for (const { 1: indent, 3: info, 4: body, index } of page.matchAll(FENCE)) {
    const [language, ...flags] = info.trim().split(/\s+/);
    const code = body.replace(new RegExp(`^${indent}`, 'gm'), '');
    const line = page.slice(0, index).split('\n').length;
    const declaredName = flags.find((flag) => flag.startsWith('file='))?.slice('file='.length);
    const file = declaredName ?? (language === 'ts' ? `line-${line}.ts` : undefined);
    if (flags.includes('output')) examples.at(-1)!.output = code;
    else examples.push({ language, flags, file, code, line });
  }
  return examples.filter(({ flags }) => !flags.includes('skip'));
}

/** Removes table borders, row counts and padding, which a page may omit. */
export function normalizeOutput(output: string) {
  return output
    .replace(/^[-─┼+| ]+$|^\(\d+ rows?\)$/gm, '')
    .replaceAll('│', '|')
    .replace(/\s*\|\s*/g, '|')
    .replace(/\s+/g, ' ')
    .trim();
}

/** Converts `expected` to a regular expression in which `…` matches any text. */
export function createOutputPattern(expected: string, isAnchored: boolean) {
  const pattern = normalizeOutput(expected)
    .split(/\s*…\s*/)
    .map(RegExp.escape)
    .join('.*');
  return new RegExp(isAnchored ? `^${pattern}$` : pattern);
}
