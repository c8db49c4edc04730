// Transpiles one module at a time. Its imports stay as they are written.
import { dirname } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { formatSourceMapComment } from '../common/index.ts';
import { esbuild } from './esbuild.ts';
import { loadersByExtension } from './extensions.ts';

export interface SourceMapJson {
  sources: string[];
  sourcesContent: string[];
  names: string[];
  mappings: string;
}

/** `map` is absent if `code` is the source itself. */
export interface ModuleCode {
  code: string;
  map?: SourceMapJson | undefined;
}

/** `name` is the path relative to `root`, which errors and stacks show. */
export function transpileFile(
  path: string,
  name: string,
  root: string,
  text: string,
): Promise<ModuleCode> {
  // A build reads the file's tsconfig.json, which decides what its classes mean. A transform does not.
  const options: BuildOptions = {
    entryPoints: [path],
    absWorkingDir: root,
    outdir: dirname(path),
    allowOverwrite: true,
    loader: loadersByExtension,
    ...(/\.cts$/i.test(path) && { format: 'cjs' }),
  };
  return runEsbuild(options, name, text);
}

/** `authorText` is the original text, which `source` may wrap without moving its lines. */
export function transpileText(
  source: string,
  name: string,
  authorText: string,
): Promise<ModuleCode> {
  const stdin = { contents: source, loader: 'ts', sourcefile: name } as const;
  return runEsbuild({ stdin, outfile: 'module.js', tsconfigRaw: {} }, name, authorText);
}

export function appendSourceMap({ code, map }: ModuleCode): string {
  return map ? `${code}${formatSourceMapComment(map)}` : code;
}

async function runEsbuild(options: BuildOptions, name: string, text: string): Promise<ModuleCode> {
  const { outputFiles } = await esbuild.build({
    ...options,
    write: false,
    platform: 'node',
    target: 'node26',
    sourcemap: 'external',
    logLevel: 'silent',
  });
  const getOutput = (suffix: string): string =>
    outputFiles.find(({ path }) => path.endsWith(suffix))!.text;
  const map: SourceMapJson = JSON.parse(getOutput('.js.map'));
  // An error's class is a value in SQL. `keepNames` puts a call around every closure, so it is used
  // only if esbuild has renamed a class, as it does when the name shadows another.
  const classNames = Array.from(
    text.matchAll(/\bclass\s+([\w$]+)/g),
    ([, className]) => className!,
  );
  if (!options.keepNames && classNames.some((className) => map.names.includes(className)))
    return runEsbuild({ ...options, keepNames: true }, name, text);
  if (map.sources.length === 1)
    [map.sources, map.sourcesContent] = [[name], [text.replaceAll('\r\n', '\n')]];
  return { code: getOutput('.js'), map };
}
