// Resolves the imports of the files in a bundle of format 2. Node does the work, with the exceptions
// in this file.
import { existsSync } from 'node:fs';
import { createRequire, isBuiltin, type ResolveFnOutput, type ResolveHookSync } from 'node:module';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { serveProxyModule } from './fallible-imports.ts';
import { getCacheDirectory } from './format/index.ts';
import { findBundle, findFile } from './loaded-bundles.ts';
import type { UnpackedBundle } from './unpack.ts';
import {
  createNotInstalledError,
  getPackageName,
  listIncompatiblePackages,
  resolveOnWorker,
} from './worker-packages.ts';

type ResolveArguments = Parameters<ResolveHookSync>;

/** For each bundle, the names of the packages that the worker's installation takes precedence for. */
const workerPackageNames = new WeakMap<UnpackedBundle, Set<string>>();

/** `isFromProxy` is true if a proxy module is importing the package on behalf of its importer. */
export function resolveInBundle(
  bundle: UnpackedBundle,
  hookArguments: ResolveArguments,
  isFromProxy: boolean,
): ResolveFnOutput {
  const [specifier, context] = hookArguments;
  const { externalPackages, buildDirectory } = bundle.contents;
  const name = isBuiltin(specifier) ? undefined : getPackageName(specifier);
  if (!name) return resolveLeniently(hookArguments);
  const workerNames = workerPackageNames.getOrInsertComputed(bundle, listWorkerPackageNames);
  const installed = workerNames.has(name) && resolveOnWorker(hookArguments, buildDirectory);
  const isExternal = externalPackages.includes(name);
  if (installed && isExternal) return installed;
  // The worker's copy of a native package may be for another platform too, as it is during a build.
  if (workerNames.size > 0 && !isFromProxy && context.conditions.includes('import')) {
    const imports = findFile(context.parentURL)?.module?.fallibleImports;
    const fallible = imports?.find((candidate) => candidate.specifier === specifier);
    if (fallible)
      return { url: serveProxyModule(fallible, context.parentURL!), shortCircuit: true };
  }
  if (installed) return installed;
  if (isExternal) throw createNotInstalledError(name, 'is external', buildDirectory);
  const result = resolveLeniently(hookArguments);
  if (findBundle(result.url) || !isInstalledAbove(getCacheDirectory(), name)) return result;
  // Node's search continues above the cache, in directories such as /tmp that anyone can write to.
  const code = `${context.conditions.includes('import') ? 'ERR_' : ''}MODULE_NOT_FOUND`;
  throw Object.assign(new Error(`Cannot find module '${specifier}'`), { code });
}

function listWorkerPackageNames({ contents }: UnpackedBundle): Set<string> {
  const incompatibleNames = listIncompatiblePackages(contents).map(({ name }) => name);
  return new Set([...contents.externalPackages, ...incompatibleNames]);
}

function isInstalledAbove(directory: string, name: string): boolean {
  const parent = dirname(directory);
  if (parent === directory) return false;
  return existsSync(join(parent, 'node_modules', name)) || isInstalledAbove(parent, name);
}

/** As bundlers do, this accepts an import without its extension, and JSON without an attribute. */
function resolveLeniently([specifier, context, next]: ResolveArguments): ResolveFnOutput {
  if (!context.conditions.includes('import')) return next(specifier, context);
  let result: ResolveFnOutput;
  try {
    result = next(specifier, context);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const url = /^ERR_(?:MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT)$/.test(code)
      ? findWithExtension(specifier, context.parentURL!)
      : undefined;
    if (!url) throw error;
    result = next(url, context);
  }
  const lacksAttribute = result.url.endsWith('.json') && !context.importAttributes.type;
  return lacksAttribute ? { ...result, importAttributes: { type: 'json' } } : result;
}

function findWithExtension(specifier: string, parentUrl: string): string | undefined {
  for (const candidate of [specifier, specifier.replace(/(?:\.js)?$/, '.ts')]) {
    try {
      return pathToFileURL(createRequire(parentUrl).resolve(candidate)).href;
    } catch {
      continue;
    }
  }
  return undefined;
}
