// A static import that fails would fail every function of its module. If the package may be unusable
// on this worker, a proxy module imports it instead, and defers the failure to the first use.
import type { StaticImport } from '../generated/tsudf/module_pb.ts';
import { RUNTIME_MODULE, sourcesByUrl } from './served-sources.ts';

const URL_PREFIX = 'tsudf:import/';
/** Promises and the bundler's interoperability code read these from any module's exports. */
const PROBED_KEYS = new Set<PropertyKey>(['then', '__esModule']);

/** The URL of the module that each proxy module resolves its specifier from. */
export const importersByProxyUrl: Map<string, string> = new Map();

/** Returns the URL of a module that exports `names` from `specifier`, and that always loads. */
export function serveProxyModule({ specifier, names }: StaticImport, importerUrl: string): string {
  const url = URL_PREFIX + importersByProxyUrl.size;
  importersByProxyUrl.set(url, importerUrl);
  const quote = JSON.stringify;
  const exports = names.map(
    (name, i) =>
      `const export${i} = getExport(${quote(name)}); export { export${i} as ${quote(name)} };`,
  );
  const source = `import { createFailingValue } from '${RUNTIME_MODULE}';
    const getExport = await import(${quote(specifier)}).then(
      (exports) => (name) => (name in exports ? exports : exports.default)?.[name],
      (error) => () => createFailingValue(${quote(specifier)}, error),
    );`;
  sourcesByUrl.set(url, [source, ...exports].join('\n'));
  return url;
}

/** Returns a value that throws when it is called, constructed, read or written. */
export function createFailingValue(specifier: string, cause: unknown): unknown {
  const fail = (): never => {
    throw new Error(`The import of "${specifier}" failed`, { cause });
  };
  return new Proxy(class {}, {
    get: (_, key) => (PROBED_KEYS.has(key) ? undefined : fail()),
    set: fail,
    has: fail,
    apply: fail,
    construct: fail,
  });
}
