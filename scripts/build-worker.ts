// Builds dist/worker, which needs no node_modules and goes into the jar and the image.
import { cp, readFile, writeFile } from 'node:fs/promises';
import { build, type Metafile } from 'esbuild';

/** The entry points that the worker starts by name, beside its own file. */
export const workerEntryPoints = {
  'server-process': 'src/worker/process/main.ts',
  thread: 'src/worker/thread/main.ts',
};

const outdir = 'dist/worker';
const ESBUILD_FILES = [
  'package.json',
  'lib/main.js',
  'bin/esbuild',
  'esbuild.wasm',
  'wasm_exec.js',
  'wasm_exec_node.js',
  'LICENSE.md',
];

export async function buildWorker(): Promise<void> {
  const { metafile } = await build({
    entryPoints: {
      ...workerEntryPoints,
      main: 'src/cli/worker-main.ts',
      // The `tsudf` package, for a thread that a function starts.
      index: 'src/sdk/index.ts',
      // Piscina starts its threads from a file of this name.
      worker: 'node_modules/piscina/dist/worker.js',
    },
    outdir,
    bundle: true,
    splitting: true,
    metafile: true,
    format: 'esm',
    platform: 'node',
    // Every process and thread retains the source text. Identifiers are preserved for stacks.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // The last three, and the HTML file, are for commands of node-pre-gyp that nft never runs.
    external: ['esbuild', '@napi-rs/nice', 'aws-sdk', 'mock-aws-s3', 'nock'],
    loader: { '.html': 'empty' },
    define: { __dirname: 'import.meta.dirname' },
    banner: {
      js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);",
    },
  });
  checkDynamicImports(metafile);
  await writeFile(`${outdir}/package.json`, '{ "type": "module" }\n');
  // The WebAssembly build runs on every executor's platform. It finds its files by path.
  for (const file of ESBUILD_FILES) {
    await cp(`node_modules/esbuild-wasm/${file}`, `${outdir}/node_modules/esbuild/${file}`);
  }
  await disableWasmTierUp(`${outdir}/node_modules/esbuild/bin/esbuild`);
}

/** The chunk of a CommonJS module exports only `default`, whereas Node also exports its names. */
function checkDynamicImports({ inputs }: Metafile): void {
  for (const [importer, { imports }] of Object.entries(inputs)) {
    for (const { kind, path } of imports) {
      if (kind === 'dynamic-import' && inputs[path]?.format === 'cjs')
        throw new Error(
          `${importer} calls import() on the CommonJS module ${path}. Import an ES module that re-exports it.`,
        );
    }
  }
}

/**
 * Makes esbuild's launcher at `scriptPath` use only V8's baseline WebAssembly compiler. Optimizing
 * esbuild's code takes more CPU time than building a module. Functions run in other processes.
 */
async function disableWasmTierUp(scriptPath: string): Promise<void> {
  const statement =
    "require('node:v8').setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');";
  const script = await readFile(scriptPath, 'utf8');
  // The first line is the shebang.
  await writeFile(scriptPath, script.replace('\n', `\n${statement}\n`));
}
