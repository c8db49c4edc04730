import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve, sep } from 'node:path';
import type { Loader, Plugin } from 'esbuild';

const MODULE_EXTENSION = /(?<!\.d)\.(?:[cm]?[jt]s|[jt]sx)$/i;
const TEXT_EXTENSION = /\.(?:txt|[ct]sv|md|sql|html|xml|ya?ml)$/i;
const LOADERS: [Loader, string[]][] = [
  ['ts', ['.ts', '.mts', '.cts']],
  ['tsx', ['.tsx']],
  ['js', ['.js', '.mjs', '.cjs']],
  ['jsx', ['.jsx']],
];

/** esbuild matches an extension exactly, so each is listed in every letter case. */
export const loadersByExtension: Record<string, Loader> = Object.fromEntries(
  LOADERS.flatMap(([loader, extensions]) =>
    extensions.flatMap(listLetterCases).map((extension) => [extension, loader]),
  ),
);

export type FileKind = 'module' | 'json' | 'text' | 'bytes' | 'binary module';

/** `type` is the import's attribute. Returns `undefined` if the file cannot be imported without one. */
export function getFileKind(path: string, type?: string): FileKind | undefined {
  if (type === 'json' || type === 'text' || type === 'bytes') return type;
  if (MODULE_EXTENSION.test(path)) return 'module';
  if (TEXT_EXTENSION.test(path)) return 'text';
  if (/\.(?:wasm|node)$/i.test(path)) return 'binary module';
  if (/\.json$/i.test(path)) return 'json';
  return /\.bin$/i.test(path) ? 'bytes' : undefined;
}

/** Returns true if Node cannot run the module at `path` as it is. */
export function needsTranspiling(path: string): boolean {
  return /\.(?:[cm]?ts|[jt]sx)$/i.test(path);
}

function listLetterCases(text: string): string[] {
  return [...text].reduce(
    (prefixes, letter) =>
      prefixes.flatMap((prefix) => [...new Set([prefix + letter, prefix + letter.toUpperCase()])]),
    [''],
  );
}

/** Resolves `./word` or `./word.js` to `word.TS`. esbuild would try to open `word.ts`. */
export const uppercaseExtensions: Plugin = {
  name: 'uppercase-extensions',
  setup(build) {
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      if (resolveDir.split(sep).includes('node_modules')) return undefined;
      const target = resolve(resolveDir, path);
      if (statSync(target, { throwIfNoEntry: false })?.isFile()) return undefined;
      const matches = [target.replace(/\.[cm]?jsx?$/, ''), join(target, 'index')]
        .map(listSourceFiles)
        .find((files) => files.length > 0);
      const isUppercase = matches?.every((file) => /[A-Z]/.test(extname(file)));
      return isUppercase ? { path: realpathSync(matches![0]!) } : undefined;
    });
  },
};

/** Returns the source files whose path is `stem` and an extension. */
function listSourceFiles(stem: string): string[] {
  const directory = dirname(stem);
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(directory)
    .filter((name) => name.replace(/\.([cm]?[jt]sx?|json)$/i, '/') === `${basename(stem)}/`)
    .map((name) => join(directory, name));
}
