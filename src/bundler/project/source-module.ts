// One of the project's own modules: every module that is not inside an installed package.
import { readFileSync } from 'node:fs';
import { createUserError } from '../../common/index.ts';
import { decodeText } from '../../modules/index.ts';
import { needsTranspiling } from '../extensions.ts';
import { checkUtf8 } from '../files.ts';
import { findPackageRoot, getRelativePath, readManifest } from '../manifest.ts';
import { type ImportSite, type ModuleSyntax, parseModuleSyntax } from '../module-syntax.ts';
import { type ModuleCode, transpileFile } from '../transpile.ts';
import type { ImportTarget } from './import-target.ts';

export interface SourceModule extends ModuleCode {
  path: string;
  /** The path relative to the project. */
  name: string;
  syntax: ModuleSyntax;
  /** True if its extension or its package.json makes it an ES module, whatever its syntax. */
  isDeclaredEsm: boolean;
  /** The imports that resolve to a file, or to an external package. */
  targets: Map<ImportSite, ImportTarget>;
}

/** Returns true for an ES module and false for CommonJS, or `undefined` if the syntax decides. */
export function isDeclaredEsm(path: string): boolean | undefined {
  if (/\.[cm][jt]s$/i.test(path)) return /\.m[jt]s$/i.test(path);
  const packageRoot = findPackageRoot(path);
  // TypeScript projects use `import` in packages of the type "commonjs" too.
  return packageRoot && readManifest(packageRoot).type === 'module' ? true : undefined;
}

export async function readSourceModule(path: string, root: string): Promise<SourceModule> {
  const name = getRelativePath(root, path);
  const bytes = readFileSync(path);
  checkUtf8(bytes, name);
  const text = decodeText(bytes);
  const isEsm = isDeclaredEsm(path);
  const parseCode = (moduleCode: ModuleCode): SourceModule => ({
    ...moduleCode,
    path,
    name,
    syntax: parseModuleSyntax(moduleCode.code, isEsm),
    isDeclaredEsm: isEsm === true,
    targets: new Map(),
  });
  try {
    if (!needsTranspiling(path)) return parseCode({ code: text });
  } catch {
    // esbuild lowers what Node lacks, such as decorators, or else reports the syntax error.
  }
  const transpiled = await transpileFile(path, name, root, text);
  try {
    return parseCode(transpiled);
  } catch (error) {
    throw createUserError(`${name}: ${(error as Error).message.replace(/ \(\d+:\d+\)$/, '')}`);
  }
}
