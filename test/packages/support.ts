import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterAll } from 'vitest';
import { buildBundle } from '../../src/bundler/index.ts';
import { createDirectoryWith } from '../support/process.ts';
import { WorkerClient } from '../worker/client.ts';
import { createCallInit, runStream } from '../worker/requests.ts';
import { startWorker } from '../worker/worker.ts';

/** Returns a module whose function `f` returns `expression` as a string. Its argument is `text`. */
export const createSource = (expression, prelude = '') =>
  `import { t, udf } from 'tsudf';\n${prelude}\n` +
  `export const f = udf.scalar({ args: [t.string], returns: t.string, run: async (text) => String(${expression}) });\n`;

export const createPackageFiles = (name, files, manifest = {}, parent = 'node_modules') =>
  Object.fromEntries(
    Object.entries({ 'package.json': JSON.stringify({ name, ...manifest }), ...files }).map(
      ([file, content]) => [`${parent}/${name}/${file}`, content],
    ),
  );

/** Each value of `links` is the target of a symbolic link, relative to the project. */
export function createProject(files, links = {}) {
  const directory = createDirectoryWith({ 'package.json': '{ "type": "module" }', ...files });
  for (const [name, target] of Object.entries(links)) {
    const path = join(directory.path, name);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(relative(dirname(path), join(directory.path, target)), path);
  }
  return directory;
}

/** Packs `entry` without running it, in a directory that is then deleted. */
export async function packProject(files, { links = {}, entry = 'main.ts', ...options } = {}) {
  using directory = createProject(files, links);
  return await buildBundle(join(directory.path, entry), { provisional: true, ...options });
}

/** Starts a worker for the current file. `call` returns a function's result or its error message. */
export async function startFileWorker(args = [], options = {}) {
  const worker = await startWorker(args, options);
  const client = new WorkerClient(worker.address);
  afterAll(async () => {
    client[Symbol.dispose]();
    await worker[Symbol.asyncDispose]();
  });
  const call = async (bundle, { name = 'f', text = '', ...callOptions } = {}) => {
    const { values, error } = await runStream(
      client,
      createCallInit(bundle, name, callOptions),
      text,
    );
    return error?.message ?? values[0];
  };
  return { worker, client, call };
}
