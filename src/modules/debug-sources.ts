// A bundle names its files relative to the project, and runs from memory or from a cache. A debugger
// needs the paths of the user's own files to bind a breakpoint.
import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { debugSettings, formatSourceMapComment, splitSourceMap } from '../common/index.ts';

/**
 * Returns the code to load for a module: `text`, linked to its source files if the worker is being
 * debugged. `fileName` is set if `text` has no source map, and so is the source itself.
 */
export function linkToSourceFiles(text: string, fileName?: string): string {
  if (!debugSettings) return text;
  if (fileName !== undefined) {
    const url = findSourceUrl(fileName, text);
    return url ? `${text}\n//# sourceURL=${url}\n` : text;
  }
  const { code, map } = splitSourceMap(text);
  if (!map) return text;
  const { sources, sourcesContent } = map.payload;
  const urls = sources.map((name, i) => findSourceUrl(name!, sourcesContent?.[i] ?? '') ?? name);
  return code + formatSourceMapComment({ ...map.payload, sources: urls });
}

/** The content is compared, since another project, or an older bundle, can have the same `name`. */
function findSourceUrl(name: string, content: string): string | undefined {
  const normalize = (text: string): string => text.replace(/^\uFEFF|\r(?=\n)/g, '');
  const path = debugSettings!.sourceDirectories
    .flatMap(listAncestors)
    .map((directory) => resolve(directory, name))
    .find(
      (candidate) =>
        statSync(candidate, { throwIfNoEntry: false })?.isFile() &&
        normalize(readFileSync(candidate, 'utf8')) === normalize(content),
    );
  return path && pathToFileURL(path).href;
}

function listAncestors(directory: string): string[] {
  const parent = dirname(directory);
  return parent === directory ? [directory] : [directory, ...listAncestors(parent)];
}
