import { createRequire, enableCompileCache } from 'node:module';
import { join, posix } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createUserError } from '../common/index.ts';
import type { BundleContents } from '../generated/tsudf/module_pb.ts';
import { type Definition, isDefinition } from '../sdk/functions/index.ts';
import * as sdk from '../sdk/index.ts';
import { suspendFieldOrderCheck } from '../sdk/types/index.ts';
import { prepareModule } from '../telemetry/index.ts';
import { unpackFiles } from './bundled-files.ts';
import { createFailingValue } from './fallible-imports.ts';
import type { ReadChunk } from './format/chunks.ts';
import { createFormatError } from './format/header.ts';
import { computeHash, createChunkReader, decodeText, readDescription } from './format/index.ts';
import { defineInline } from './inline.ts';
import { registerBundle } from './loaded-bundles.ts';
import { installHooks } from './module-hooks.ts';
import {
  RUNTIME_MODULE,
  SDK_MODULE,
  SDK_URL_VARIABLE,
  serveExports,
  sourcesByUrl,
} from './served-sources.ts';
import { BUNDLE_URL_PREFIX, installStackTraceHook, registerSourceMap } from './stack-mapping.ts';
import { computeArchiveKey, readStandaloneModule, unpackBundle } from './unpack.ts';
import { findUserLocation, toUserError } from './user-errors.ts';

/** A module's functions, by name. */
export type Functions = ReadonlyMap<string, Definition>;

const modulesByHash = new Map<string, Promise<Functions>>();
const importCounts = new Map<string, number>();
const definitionSites = new WeakMap<Definition, Error>();

/** Loads a bundle, once per thread. */
export function loadModule(
  hash: string,
  getBundle: () => Uint8Array | Promise<Uint8Array>,
): Promise<Functions> {
  return loadOnce(hash, async () => importBundle(hash, await getBundle()));
}

/** A failure is not cached. */
function loadOnce(key: string, load: () => Promise<Functions>): Promise<Functions> {
  return modulesByHash.getOrInsertComputed(key, () =>
    Promise.try(load).catch((error: unknown) => {
      modulesByHash.delete(key);
      throw error;
    }),
  );
}

export function findFunction(functions: Functions, name: string): Definition {
  const definition = functions.get(name);
  if (definition) return definition;
  const names = [...functions.keys()].join(', ');
  throw createUserError(`The module has no function ${name}. It has: ${names}.`);
}

/** Returns the functions of a module that this thread has loaded, or none. */
export async function getLoadedDefinitions(hash: string): Promise<Definition[]> {
  const functions = await modulesByHash.get(hash)?.catch(() => undefined);
  return [...(functions?.values() ?? [])];
}

/**
 * Registers `functions` as the module `key` until the result is disposed of. The harness uses this.
 */
export function registerLoadedModule(key: string, functions: Functions): Disposable {
  modulesByHash.set(key, Promise.resolve(functions));
  return { [Symbol.dispose]: () => void modulesByHash.delete(key) };
}

/** Returns an error whose stack has the source location of the function's definition. */
export function getDefinitionSite(definition: Definition): Error | undefined {
  return definitionSites.get(definition);
}

async function importBundle(hash: string, bundle: Uint8Array): Promise<Functions> {
  const { sourceName, functions, contents } = readDescription(bundle);
  prepareThread();
  const importFunctions = async (url: string): Promise<Functions> => {
    // A provisional bundle lists no functions, and its field order must be checked.
    using _uncheckedOrder = functions.length > 0 ? suspendFieldOrderCheck() : undefined;
    const exports = await import(url).catch((error: unknown) => {
      throw toUserError(error, `Loading ${sourceName}`);
    });
    return collectFunctions(exports, sourceName);
  };
  if (!contents) return importFunctions(serveFromMemory(hash, decodeText(bundle)));
  // The bundle that lists the functions reuses what its provisional bundle has loaded.
  const { code, data, packages, ...settings } = contents;
  const key = computeHash(
    JSON.stringify([computeArchiveKey(code, data, packages), settings, sourceName]),
  );
  return loadOnce(key, () => {
    const readChunk = createChunkReader(bundle);
    const text = readStandaloneModule(contents, readChunk);
    return importFunctions(
      text ? serveFromMemory(key, text) : unpackToDisk(contents, readChunk, sourceName),
    );
  });
}

/** Returns the URL to import. `text` is an ES module that ends with its source map. */
function serveFromMemory(hash: string, text: string): string {
  // Node caches a failed import by its URL, so Spark's retry of the task needs a different URL.
  const importCount = importCounts.get(hash) ?? 0;
  importCounts.set(hash, importCount + 1);
  const url = BUNDLE_URL_PREFIX + hash + (importCount ? `_${importCount}` : '');
  const code = prepareModule(url, text);
  registerSourceMap(url, code);
  sourcesByUrl.set(url, code);
  return url;
}

/** Returns the URL to import. */
function unpackToDisk(contents: BundleContents, readChunk: ReadChunk, sourceName: string): string {
  const unpacked = unpackBundle(contents, readChunk);
  registerBundle(unpacked);
  const entryPath = posix.join(contents.projectPath, sourceName);
  if (!unpacked.modules.has(entryPath)) throw createFormatError(`The bundle lacks ${sourceName}.`);
  // A thread has one compile cache. Inside the packages' directory, it is evicted with them.
  const { packageTree, codeTree } = unpacked;
  if (packageTree) enableCompileCache(join(packageTree.directory, '.compile-cache'));
  return pathToFileURL(join(codeTree.directory, entryPath)).href;
}

function prepareThread(): void {
  if (sourcesByUrl.size > 0) return;
  installHooks();
  installStackTraceHook();
  process.env[SDK_URL_VARIABLE] = new URL('./index.js', import.meta.url).href;
  const udf = Object.entries(sdk.udf).map(([kind, define]) => [
    kind,
    captureDefinitionSite(define),
  ]);
  serveExports(SDK_MODULE, { ...sdk, udf: Object.fromEntries(udf) });
  serveExports(RUNTIME_MODULE, {
    require: createRequire(process.execPath),
    defineInline: captureDefinitionSite(defineInline),
    createFailingValue,
    unpackFiles,
  });
}

function captureDefinitionSite(define: (...args: never[]) => Definition): typeof define {
  return (...args) => {
    const definition = define(...args);
    definitionSites.set(definition, new Error());
    return definition;
  };
}

function collectFunctions(exports: object, sourceName: string): Functions {
  const functions = new Map<string, Definition>();
  const byLowerCaseName = new Map<string, Definition>();
  const formatLocation = (definition: Definition): string =>
    findUserLocation(getDefinitionSite(definition)) ?? sourceName;
  for (const [exportName, definition] of Object.entries(exports)) {
    if (!isDefinition(definition)) continue;
    const name = definition.name ?? exportName;
    const first = byLowerCaseName.getOrInsert(name.toLowerCase(), definition);
    if (first !== definition) {
      const problem = `Two functions are called ${name}. The other is at ${formatLocation(first)}.`;
      throw createUserError(
        `${formatLocation(definition)}: ${problem} SQL ignores the case of names.`,
      );
    }
    if (name === 'default') {
      const problem =
        'A default export has no name in SQL. Export it by name, or set its name option.';
      throw createUserError(`${formatLocation(definition)}: ${problem}`);
    }
    functions.set(name, definition);
  }
  return functions;
}
