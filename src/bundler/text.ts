// Compiles source text to the body of a bundle of format 1: one ES module with its source map.
import { isBuiltin } from 'node:module';
import { RUNTIME_MODULE } from '../modules/index.ts';
import { ImportEditor } from './import-editor.ts';
import { createProblem, findSdkProblems, type Problem, toBuildError } from './messages.ts';
import { parseModuleSyntax } from './module-syntax.ts';
import { appendSourceMap, transpileText } from './transpile.ts';

const REQUIRE_VARIABLE = '__tsudfRequire';

/** `authorText` is the original text, if `source` wraps it without moving its lines. */
export async function compileText(
  source: string,
  sourceName: string,
  authorText = source,
): Promise<string> {
  const fail = (failure: unknown): never => {
    throw toBuildError(failure, { sourceName, text: authorText });
  };
  const { code, map } = await transpileText(source, sourceName, authorText).catch(fail);
  const module = { code, map, name: sourceName };
  const syntax = parseModuleSyntax(code, true);
  // Source text has no directory, and must not import files from the worker's.
  const errors = syntax.imports.flatMap((site): Problem[] => {
    if (site.specifier === 'tsudf') return findSdkProblems(module, site);
    if (isBuiltin(site.specifier) || site.specifier === RUNTIME_MODULE) return [];
    const text =
      `Cannot import "${site.specifier}": source text may import only "tsudf" and "node:" modules. ` +
      `Register a file with FROM, or make a bundle with "tsudf build".`;
    return [createProblem(module, site.literal, text)];
  });
  if (errors.length > 0) fail({ errors });
  const editor = new ImportEditor(code, syntax);
  editor.declareCommonJsVariables({ require: REQUIRE_VARIABLE });
  // The header and the import take a line each.
  map!.mappings = `;;${map!.mappings}`;
  const body = appendSourceMap({ code: editor.generateCode().replace(/^#!/, '//'), map });
  return `import { require as ${REQUIRE_VARIABLE} } from '${RUNTIME_MODULE}';\n${body}`;
}
