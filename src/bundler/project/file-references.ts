// Finds what a module refers to other than by a constant import: data files, the scripts of threads,
// and the targets of `require.resolve` or of a computed path. @vercel/nft evaluates the expressions.
import { dirname, isAbsolute, join, parse, resolve } from 'node:path';
import { findPackageRoot, isInside } from '../manifest.ts';
import type { SourceModule } from './source-module.ts';

export interface FileReferences {
  paths: string[];
  specifiers: { specifier: string; isRequire: boolean }[];
}

/** A module with none of these has no such reference, and nft takes 0.2 s to load. */
const REFERENCE_HINT = /\bimport\s*[.(]|__dirname|__filename|[rR]equire\b|\bpino\b/;

export function mayHaveFileReferences({ code }: SourceModule): boolean {
  return REFERENCE_HINT.test(code);
}

export async function findFileReferences(module: SourceModule): Promise<FileReferences> {
  const specifiers: FileReferences['specifiers'] = [];
  if (!mayHaveFileReferences(module)) return { paths: [], specifiers };
  const { nodeFileTrace } = await import('./nft.ts');
  const base = parse(module.path).root;
  const isReachable = createPathFilter(module);
  const { reasons, fileList } = await nodeFileTrace([module.path], {
    base,
    // A function's working directory is not the project, so nothing is found relative to it.
    processCwd: join(module.path, 'nonexistent'),
    mixedModules: true,
    depth: 1,
    ignore: (path) => !isReachable(resolve(base, path)),
    readFile: async (path) => (path === module.path ? module.code : ''),
    readlink: async () => null,
    async resolve(specifier, _importer, _job, isRequire) {
      if (!isAbsolute(specifier) || isReachable(specifier))
        specifiers.push({ specifier, isRequire });
      return [];
    },
  });
  const paths = [...fileList]
    .filter((path) =>
      reasons.get(path)!.type.some((type) => type !== 'resolve' && type !== 'initial'),
    )
    .map((path) => resolve(base, path));
  return { paths, specifiers };
}

/**
 * nft also reports absolute paths, and paths from `os.homedir()`, which mean a file of the worker's
 * machine. Only a path from the module's own location can be found in the bundle.
 */
function createPathFilter({ path: modulePath, syntax }: SourceModule): (path: string) => boolean {
  const packageRoot = findPackageRoot(modulePath) ?? dirname(modulePath);
  const strings = [...syntax.strings];
  const hasParentSegment = strings.some((text) => /(?:^|\/)\.\.(?:\/|$)/.test(text));
  const absolutePaths = strings.filter((text) => isAbsolute(text) && /\w/.test(text));
  return (path) => {
    const prefixes = absolutePaths.filter((prefix) => path.startsWith(prefix));
    if (isInside(packageRoot, path)) return !prefixes.includes(path);
    return hasParentSegment && prefixes.length === 0;
  };
}
