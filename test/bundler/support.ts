import { join } from 'node:path';
import { afterAll } from 'vitest';
import { createReader } from '../../src/converters/index.ts';
import { decodeBatch, decodeSchema, encodeBatch } from '../../src/arrow/index.ts';
import { buildBundle } from '../../src/bundler/index.ts';
import { computeHash, disposeAllSetups, readDescription } from '../../src/modules/index.ts';
import { createSharedState } from '../../src/common/index.ts';
import { openExecution } from '../../src/runtime/index.ts';
import { observeStream } from '../../src/telemetry/index.ts';
import { createDirectoryWith } from '../support/process.ts';

afterAll(() => disposeAllSetups());

/** Returns a module whose function `f` returns `expression` as a string. */
export const createModuleSource = (expression, prelude = '') =>
  `import { t, udf } from 'tsudf';\n${prelude}\n` +
  `export const f = udf.scalar({ args: [], returns: t.string, run: async () => String(${expression}) });\n`;

/** Builds main.ts in a directory that is then deleted, since an executor does not have it. */
export async function buildProject(files, options?) {
  using directory = createDirectoryWith({ 'package.json': '{ "type": "module" }', ...files });
  return await buildBundle(join(directory.path, 'main.ts'), options);
}

/** Calls a bundle's only function, with no arguments. */
export async function callBundle(bundle) {
  const fields = decodeSchema(readDescription(bundle).functions[0].results);
  const observer = await observeStream({ post() {} });
  const execution = await openExecution(
    { calls: { moduleHash: computeHash(bundle) }, getBlob: () => bundle },
    { signal: new AbortController().signal, state: createSharedState(), observer },
  );
  async function* input() {
    yield encodeBatch({ length: 1, columns: [] });
  }
  const [response] = await Array.fromAsync(execution.run(input()));
  return createReader(fields[0].type, decodeBatch(response, fields).columns[0])(0);
}
