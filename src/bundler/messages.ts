// Turns the errors of a build into messages for the author.
import { dirname, resolve } from 'node:path';
import { type AnyNode, getLineInfo } from 'acorn';
import { createUserError, SourceMapReader, splitLines } from '../common/index.ts';
import * as sdk from '../sdk/index.ts';
import { listBindings } from './import-editor.ts';
import type { ImportSite } from './module-syntax.ts';
import type { ModuleCode } from './transpile.ts';

const MAX_PROBLEMS = 10;
const MAX_QUOTED_CHARS = 160;

/**
 * Source that is text instead of a file. Messages must not show the wrapper around an inline body.
 */
interface SourceText {
  sourceName: string;
  text: string;
}

/** An error at a line of a source file. esbuild's messages have this shape too. */
export interface Problem {
  text: string;
  location: { file: string; line: number; lineText: string } | null;
}

/** `name` is the path relative to the project. */
type NamedCode = ModuleCode & { name: string };

/** Returns a problem at the source line of `node`, which is a node of the module's `code`. */
export function createProblem(
  { name, code, map }: NamedCode,
  node: AnyNode,
  text: string,
): Problem {
  const position = getLineInfo(code, node.start);
  const reader = map && new SourceMapReader(map);
  const { line } = reader?.findPreceding(position.line, position.column) ?? position;
  const lines = reader?.getSourceLines(name) ?? splitLines(code);
  return { text, location: { file: name, line, lineText: lines[line - 1] ?? '' } };
}

export function formatMissingExport(specifier: string, name: string): string {
  return `No matching export in "${specifier}" for import "${name}"`;
}

/** Returns a problem for each name that `site` imports from `tsudf` and that does not exist. */
export function findSdkProblems(module: NamedCode, site: ImportSite): Problem[] {
  return (site.kind === 'static' ? listBindings(site.node) : [])
    .filter(({ imported }) => imported && !(imported in sdk))
    .map(({ imported, node }) =>
      createProblem(module, node, formatMissingExport('tsudf', imported!)),
    );
}

/** Returns one error that lists the file and line of each problem in `failure.errors`. */
export function toBuildError(failure: unknown, source?: SourceText): unknown {
  const errors = (failure as { errors?: Problem[] }).errors;
  if (!errors?.length) return failure;
  const problems = errors.slice(0, MAX_PROBLEMS).map((error) => formatProblem(error, source));
  if (errors.length > MAX_PROBLEMS) problems.push(`and ${errors.length - MAX_PROBLEMS} more`);
  return createUserError(problems.join('\n'));
}

/** Returns the files that have an error, and those that an unresolved import may refer to. */
export function findFilesToWatch(failure: unknown, root: string): string[] {
  return ((failure as { errors?: Problem[] }).errors ?? []).flatMap(({ text, location }) => {
    if (!location) return [];
    const file = resolve(root, location.file);
    const [, missing] = /^Could not resolve "(.*)"/.exec(text) ?? [];
    if (!missing) return [file];
    if (!missing.startsWith('.')) return [file, resolve(root, 'package.json')];
    const path = resolve(dirname(file), missing);
    return [file, path, path.replace(/(\.js)?$/, '.ts'), resolve(path, 'index.ts')];
  });
}

function formatProblem({ text, location }: Problem, source?: SourceText): string {
  if (!location) return text;
  const lines = source?.text.trimEnd().split('\n');
  const isPastEnd = lines !== undefined && location.line > lines.length;
  const line = isPastEnd ? lines.length : location.line;
  const code = (lines?.[line - 1] ?? location.lineText).trim();
  const problem = isPastEnd ? 'The code ends too soon. Is a bracket or a quote left open?' : text;
  const quoted = code && code.length <= MAX_QUOTED_CHARS ? `\n    ${code}` : '';
  return `${source?.sourceName ?? location.file}:${line}: ${problem}${getAdvice(text, code)}${quoted}`;
}

function getAdvice(text: string, code: string): string {
  if (text.startsWith('Unexpected') && code.startsWith('import '))
    return '. Inside a function, use await import(…).';
  if (/^Could not resolve "[^./]/.test(text)) return '. Is the package installed?';
  return '';
}
