// Builds the modules on the command line of `tsudf serve`. Listing a module's functions runs its
// top-level code, so that step is a "compile" request in a thread, as it is for an uploaded module.
import { resolve } from 'node:path';
import { toBinary } from '@bufbuild/protobuf';
import { buildCompactBundle } from '../../bundler/index.ts';
import { ModuleDescriptionSchema } from '../../generated/tsudf/module_pb.ts';
import { computeHash, readDescription } from '../../modules/index.ts';
import type { ServedBundle } from '../config/settings.ts';
import type { StreamDispatcher } from './stream-dispatcher.ts';

export async function buildServedModules(
  paths: string[],
  dispatcher: StreamDispatcher,
): Promise<ServedBundle[]> {
  const servedModules: ServedBundle[] = [];
  const pathsByFunction = new Map<string, string>();
  for (const path of new Set(paths)) {
    let bundle = await buildCompactBundle(path, { provisional: true });
    const { sourceName, functions } = readDescription(bundle);
    if (functions.length === 0) bundle = await dispatcher.compileBundle(bundle, sourceName);
    const description = readDescription(bundle);
    const functionNames = description.functions.map(({ name }) => name);
    for (const name of functionNames) {
      // Spark's function names are case-insensitive.
      const firstPath = pathsByFunction.getOrInsert(name.toLowerCase(), path);
      if (firstPath !== path) {
        throw new Error(`Both ${firstPath} and ${path} have a function "${name}".`);
      }
    }
    servedModules.push({
      hash: computeHash(bundle),
      path: resolve(path),
      bundle,
      description: toBinary(ModuleDescriptionSchema, description),
      functionNames,
    });
  }
  return servedModules;
}
