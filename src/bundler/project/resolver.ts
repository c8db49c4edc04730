// Resolves specifiers as Node does, and also with TypeScript's extensions and tsconfig paths.
import { dirname } from 'node:path';
import type { PluginBuild } from 'esbuild';
import { esbuild } from '../esbuild.ts';
import { uppercaseExtensions } from '../extensions.ts';

export interface Resolver extends AsyncDisposable {
  /** Returns a real path, or `undefined` if there is no such file. */
  resolve(specifier: string, importer: string, isRequire: boolean): Promise<string | undefined>;
}

export async function createResolver(root: string): Promise<Resolver> {
  const { promise: plugin, resolve: setPlugin } = Promise.withResolvers<PluginBuild>();
  const buildContext = await esbuild.context({
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    // These replace the field and the condition "module", which only bundlers follow.
    mainFields: ['main'],
    conditions: ['module-sync', 'node-addons'],
    resolveExtensions: ['.tsx', '.ts', '.jsx', '.js', '.json', '.node'],
    logLevel: 'silent',
    plugins: [uppercaseExtensions, { name: 'resolver', setup: setPlugin }],
  });
  return {
    async resolve(specifier, importer, isRequire) {
      const kind = isRequire ? 'require-call' : 'import-statement';
      const options = { importer, resolveDir: dirname(importer), kind } as const;
      const { path, external } = await (await plugin).resolve(specifier, options);
      return path && !external ? path : undefined;
    },
    [Symbol.asyncDispose]: () => buildContext.dispose(),
  };
}
