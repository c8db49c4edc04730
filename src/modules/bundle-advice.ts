// Explains the errors that user code gets because a bundle differs from its project.
import { isAbsolute } from 'node:path';
import { createCachePathPattern, findFile, listLoadedBundles, toUrl } from './loaded-bundles.ts';
import { formatPlatformAdvice, listIncompatiblePackages } from './worker-packages.ts';

const MISSING_MODULE = /Cannot find (?:module|package)|not found in bundle|protocol 'tsudf:'/;
const INCLUDE_ADVICE =
  'A bundle has only the files and packages that its code names, and no dot file or private key. ' +
  'To add others, list them in package.json: "tsudf": { "include": ["data/**", "node_modules/NAME"] }.';
const RELATIVE_PATH_ADVICE =
  "A relative path starts at the worker's working directory. To read a file of the project, " +
  "use new URL('./NAME', import.meta.url), which also adds it to the bundle.";
const ADDON_ADVICE =
  "The bundle's native addon does not load on this worker. Build the bundle on the worker's " +
  'image, or install the package there and list it in package.json: "tsudf": { "external": ["NAME"] }.';

export function getBundleAdvice(error: Error): string | undefined {
  const { code, path, stack } = error as NodeJS.ErrnoException;
  const message = String(error.message);
  const incompatible = listLoadedBundles()
    .flatMap(({ contents }) => listIncompatiblePackages(contents))
    .findLast(({ name }) => `${message}${stack}`.includes(`node_modules/${name}/`));
  if (incompatible) return formatPlatformAdvice(incompatible);
  if (code === 'ERR_DLOPEN_FAILED') return ADDON_ADVICE;
  if (MISSING_MODULE.test(message)) return INCLUDE_ADVICE;
  if (code !== 'ENOENT' || typeof path !== 'string' || message.startsWith('spawn'))
    return undefined;
  if (!isAbsolute(path)) return RELATIVE_PATH_ADVICE;
  const file = findFile(toUrl(path));
  return file && `${file.name} is not in the bundle. ${INCLUDE_ADVICE}`;
}

/** Replaces each path of an unpacked file in `text` with its path in the project. */
export function shortenPaths(text: string): string {
  const pattern = createCachePathPattern(String.raw`(?=['"\n]| imported from|$)`);
  return pattern ? text.replace(pattern, (path) => findFile(toUrl(path))?.name ?? path) : text;
}
