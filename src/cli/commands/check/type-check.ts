import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { findPackageJSON } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { createCaseOverlay } from './case-overlay.ts';

/** Compiler options for a module without a tsconfig.json. They accept what the bundler accepts. */
const DEFAULT_OPTIONS = {
  strict: true,
  target: 'esnext',
  module: 'preserve',
  types: ['*'],
  allowImportingTsExtensions: true,
  skipLibCheck: true,
};

/**
 * Runs the project's TypeScript compiler on `module` and its imports, and throws its diagnostics.
 * `inputPaths` are the files that the bundler has read for `module`.
 */
export async function checkTypes(module: string, inputPaths: string[]): Promise<void> {
  if (!/\.[cm]?tsx?$/i.test(module) || !existsSync(module)) return;
  const path = resolve(module);
  await using overlay = await createCaseOverlay(path, inputPaths);
  const compiler = await findCompiler(path);
  const tsconfigPath = findTsconfig(dirname(path));
  // The project's `include` may not match the module, so a temporary config extends it. That config
  // must be in the same directory for relative paths to resolve.
  const temporaryConfigPath = join(
    dirname(tsconfigPath ?? path),
    `.tsudf-${crypto.randomUUID()}.json`,
  );
  const compilerOptions = {
    noEmit: true,
    composite: false,
    incremental: false,
    ...overlay?.options,
  };
  const files = [overlay?.entryPath ?? path];
  const content = tsconfigPath
    ? { extends: tsconfigPath, compilerOptions, files, include: ['**/*.d.ts'] }
    : { compilerOptions: { ...DEFAULT_OPTIONS, ...compilerOptions }, files };
  await writeFile(temporaryConfigPath, JSON.stringify(content));
  try {
    const command = [compiler, '--project', temporaryConfigPath, '--pretty', 'false'];
    await promisify(execFile)(process.execPath, command, { maxBuffer: Infinity });
  } catch (cause) {
    const { stdout, message } = cause as Error & { stdout?: string };
    const report = stdout?.replace(/^(.+?)\((\d+),(\d+)\): error /gm, '$1:$2:$3: ').trim();
    throw new Error(report ? (overlay?.restorePaths(report) ?? report) : message, { cause });
  } finally {
    await rm(temporaryConfigPath);
  }
}

async function findCompiler(module: string): Promise<string> {
  for (const base of [pathToFileURL(module), import.meta.url]) {
    try {
      const manifest = findPackageJSON('typescript', base)!;
      return join(dirname(manifest), JSON.parse(await readFile(manifest, 'utf8')).bin.tsc);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    }
  }
  throw new Error('Checking types needs TypeScript: npm install --save-dev typescript');
}

function findTsconfig(directory: string): string | undefined {
  const candidate = join(directory, 'tsconfig.json');
  if (existsSync(candidate)) return candidate;
  return dirname(directory) === directory ? undefined : findTsconfig(dirname(directory));
}
