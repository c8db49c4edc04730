// The module hooks of a thread that runs functions. They leave the files outside of bundles alone.
import { readFileSync } from 'node:fs';
import { type LoadHookSync, registerHooks, type ResolveHookSync } from 'node:module';
import { EntryKind } from '../generated/tsudf/module_pb.ts';
import { isProfiling, prepareModule } from '../telemetry/index.ts';
import { resolveInBundle } from './bundle-resolver.ts';
import { linkToSourceFiles } from './debug-sources.ts';
import { importersByProxyUrl } from './fallible-imports.ts';
import { findBundle, findFile } from './loaded-bundles.ts';
import { SDK_MODULE, sourcesByUrl } from './served-sources.ts';
import { registerSourceMap } from './stack-mapping.ts';
import { createNotInstalledError, resolveOnWorker } from './worker-packages.ts';

/**
 * In format 1, this precedes the name of an external or native package, which "#" and the directory
 * that imported it may follow.
 */
const NATIVE_PREFIX = 'tsudf:native/';

export function installHooks(): void {
  registerHooks({ resolve: resolveModule, load: loadModuleSource });
}

const resolveModule: ResolveHookSync = (specifier, context, next) => {
  const importerUrl = importersByProxyUrl.get(context.parentURL!);
  const parentURL = importerUrl ?? context.parentURL;
  const bundle = findBundle(parentURL);
  const isSdk = specifier === 'tsudf' && (bundle || sourcesByUrl.has(parentURL!));
  const url = isSdk ? SDK_MODULE : specifier;
  if (sourcesByUrl.has(url)) return { url, format: 'module', shortCircuit: true };
  if (specifier.startsWith(NATIVE_PREFIX)) return resolveNative(specifier, context, next);
  if (!bundle) return next(specifier, context);
  return resolveInBundle(
    bundle,
    [specifier, { ...context, parentURL }, next],
    Boolean(importerUrl),
  );
};

const resolveNative: ResolveHookSync = (specifier, context, next) => {
  const [name = '', encodedDirectory = ''] = specifier.slice(NATIVE_PREFIX.length).split('#');
  const buildDirectory = decodeURIComponent(encodedDirectory);
  const installed = resolveOnWorker([name, context, next], buildDirectory);
  if (installed) return installed;
  throw createNotInstalledError(name, 'has a native addon or is external', buildDirectory);
};

const loadModuleSource: LoadHookSync = (url, context, next) => {
  const served = sourcesByUrl.get(url);
  if (served !== undefined)
    return { source: linkToSourceFiles(served), format: 'module', shortCircuit: true };
  const file = findFile(url);
  if (!file?.module) {
    if (file && isProfiling()) prepareModule(url, '', file.name);
    // Node recognizes JSON only by the extension ".json", in lower case.
    const isJson = file && context.importAttributes?.type === 'json';
    return next(url, isJson ? { ...context, format: 'json' } : context);
  }
  // Its extension and its package.json describe the source, and not the transpiled code.
  const { hasSourceMap, kind } = file.module;
  const text = readFileSync(new URL(url), 'utf8');
  const fileName = hasSourceMap ? undefined : file.name;
  const source = prepareModule(url, text, fileName);
  if (hasSourceMap || source !== text) registerSourceMap(url, source);
  const format = kind === EntryKind.ES_MODULE ? 'module' : 'commonjs';
  return { source: linkToSourceFiles(source, fileName), format, shortCircuit: true };
};
