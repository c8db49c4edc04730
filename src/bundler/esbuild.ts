// Installing a cluster's native addons, with `npm install --os --cpu`, also replaces esbuild's own
// binary. The worker's WebAssembly build of esbuild, which the package includes, then takes over.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';

const WASM_BUILD_URL = new URL('./worker/node_modules/esbuild/lib/main.js', import.meta.url);

function hasNativeBinary(): boolean {
  try {
    const name = `@esbuild/${process.platform}-${process.arch}/package.json`;
    return Boolean(createRequire(import.meta.resolve('esbuild')).resolve(name));
  } catch {
    return false;
  }
}

export const esbuild: typeof import('esbuild') =
  existsSync(WASM_BUILD_URL) && !hasNativeBinary()
    ? await import(WASM_BUILD_URL.href)
    : await import('esbuild');
