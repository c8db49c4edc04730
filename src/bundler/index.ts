// Builds bundles. A build runs the module's top-level code, since that defines its functions.
import { createReadStream } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { create } from '@bufbuild/protobuf';
import { createUserError } from '../common/index.ts';
import { ModuleDescriptionSchema, type Signature } from '../generated/tsudf/module_pb.ts';
import {
  compactBundle,
  decodeText,
  encodeCompactBundle,
  encodeHeader,
  expandBundle,
  isBundle,
  readDescription,
  replaceHeader,
} from '../modules/index.ts';
import { describeInWorkerThread } from './describe-thread.ts';
import { describeBundle } from './describe.ts';
import { checkUtf8, readStart } from './files.ts';
import type { PackOptions } from './pack.ts';

export { isBuildOutput } from './files.ts';
export type { BuildReport, SizedItem } from './report.ts';

export interface BuildOptions extends PackOptions {
  /** Omits the project's path, from which a worker on this machine resolves external packages. */
  portable?: boolean;
  /** Runs no user code, so the header lists no functions. The worker adds them on registration. */
  provisional?: boolean;
}

export interface CompileOptions {
  /** The file name that errors and stacks show. */
  sourceName: string;
  /** If set, the source is this function's body. */
  inlineSignature?: Signature | undefined;
}

/** Returns the complete text of the bundle that `buildCompactBundle` builds. */
export async function buildBundle(file: string | URL, options?: BuildOptions): Promise<Uint8Array> {
  return new Uint8Array(Buffer.concat([...expandBundle(await buildCompactBundle(file, options))]));
}

/** Bundles a source file with its imports, or validates a file that is already a bundle. */
export async function buildCompactBundle(
  file: string | URL,
  options: BuildOptions = {},
): Promise<Uint8Array> {
  const { path, isSource } = await inspectFile(file instanceof URL ? fileURLToPath(file) : file);
  if (!isSource) options.onInputs?.([path]);
  const bundle = isSource
    ? encodeCompactBundle(await (await import('./pack.ts')).packModule(path, options))
    : await compactBundle(createReadStream(path, { highWaterMark: 2 ** 20 }));
  let description = readDescription(bundle);
  if (options.provisional || description.functions.length > 0) return bundle;
  description = await describeInWorkerThread(bundle, description.sourceName);
  if (options.portable && description.contents) description.contents.buildDirectory = '';
  return replaceHeader(bundle, description);
}

/**
 * Bundles text that imports only `tsudf` and Node's modules. A bundle is validated and returned.
 */
export async function compileBundle(
  source: Uint8Array | string,
  options: CompileOptions,
  transpileSource: typeof transpile = transpile,
): Promise<Uint8Array> {
  let bundle: Uint8Array = typeof source === 'string' ? Buffer.from(source) : source;
  if (options.inlineSignature || !isBundle(bundle)) {
    const header = encodeHeader(
      create(ModuleDescriptionSchema, { sourceName: options.sourceName }),
    );
    bundle = Buffer.concat([header, Buffer.from(await transpileSource(bundle, options))]);
  }
  const description = await describeBundle(bundle);
  return readDescription(bundle).functions.length > 0 ? bundle : replaceHeader(bundle, description);
}

/** The part of `compileBundle` that runs no user code. */
export async function transpile(
  source: Uint8Array,
  { sourceName, inlineSignature }: CompileOptions,
): Promise<string> {
  checkUtf8(source, sourceName);
  const text = decodeText(source);
  return inlineSignature
    ? (await import('./inline.ts')).compileInline(text, sourceName, inlineSignature)
    : (await import('./text.ts')).compileText(text, sourceName);
}

async function inspectFile(requestedPath: string): Promise<{ path: string; isSource: boolean }> {
  try {
    const path = await realpath(requestedPath);
    return { path, isSource: !isBundle(readStart(path, 32)) };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw createUserError(
      code === 'ENOENT'
        ? `There is no file ${resolve(requestedPath)}.`
        : `Cannot read ${requestedPath}: ${message}`,
    );
  }
}
