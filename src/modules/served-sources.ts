// The modules that the hooks serve from memory, by URL.
const EXPORTS_KEY = Symbol.for('tsudf.served');
const exportsByUrl = ((globalThis as Record<symbol, unknown>)[EXPORTS_KEY] ??= {}) as Record<
  string,
  object
>;

// Bundles store these specifiers, so they must not change.
/** The `tsudf` package. */
export const SDK_MODULE = 'tsudf:sdk';
/** The helpers that generated code imports. */
export const RUNTIME_MODULE = 'tsudf:runtime';
/** The variable with the URL of the `tsudf` package, for threads and processes that have no hooks. */
export const SDK_URL_VARIABLE = 'TSUDF_SDK_URL';

export const sourcesByUrl: Map<string, string> = new Map();

export function serveExports(url: string, exports: object): void {
  exportsByUrl[url] = exports;
  const expression = `globalThis[Symbol.for('${EXPORTS_KEY.description}')]['${url}']`;
  sourcesByUrl.set(url, `export const { ${Object.keys(exports).join(', ')} } = ${expression};`);
}
