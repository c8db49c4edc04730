import type { BuildOptions } from '../bundler/index.ts';
import {
  compactBundle,
  decodeText,
  encodeChunkLine,
  expandBundle,
  isBundle,
  listDetachedChunks,
  readCachedChunk,
} from '../modules/format/index.ts';
import { createSqlPlan, type Plan } from './sql/plans.ts';

/** The path or file URL of a source file or a bundle, or the bytes of a bundle. */
export type Module = string | URL | Uint8Array;

export interface RegisterOptions {
  /** Prepended to each function's name. */
  prefix?: string;
  /** Replaces existing functions of the same names. Otherwise a name conflict is an error. */
  replace?: boolean;
}

export interface UploadOptions {
  /** Called while the parts of a large bundle that the driver lacks are sent. */
  onUploadProgress?: (sentBytes: number, totalBytes: number) => void;
}

/** Runs `plan`, and returns the `hash` column of its result. */
export type RunUpload = (plan: Plan) => Promise<string[]>;

/** The chunks of one statement. Spark Connect accepts a request of at most 128 MiB by default. */
const UPLOAD_BATCH_BYTES = 8 * 2 ** 20;
/** Bytes up to this size are sent as they are, and Spark validates them. */
const MAX_DIRECT_BYTES = 2 ** 19;
/** The JVM holds several copies of a statement, and Spark Connect accepts no more than this. */
const MAX_STATEMENT_BYTES = 128 * 2 ** 20;

/** Returns the compact form of the bundle: see `compactBundle`. */
export async function toBundle(module: Module, options?: BuildOptions): Promise<Uint8Array> {
  if (module instanceof Uint8Array) {
    const isLarge = module.length > MAX_DIRECT_BYTES && isBundle(module);
    return isLarge ? compactBundle([module]) : module;
  }
  // The bundler is slow to load, and only a program that registers a file needs it.
  const { buildCompactBundle } = await import('../bundler/index.ts');
  const isUrl = typeof module === 'string' && module.startsWith('file:');
  return buildCompactBundle(isUrl ? new URL(module) : module, options);
}

/**
 * Uploads the chunks that the driver lacks, and returns the plan that registers `module`. It binds
 * the bundle as a binary parameter, which Spark's UI and event log truncate to a few bytes.
 */
export async function prepareRegistration(
  module: Module,
  options: RegisterOptions & UploadOptions,
  runUpload: RunUpload,
): Promise<Plan> {
  const clause = formatCreateClause(options);
  const bundle = await toBundle(module);
  if (isBundle(bundle)) await uploadChunks(bundle, options, runUpload);
  return createSqlPlan(`${clause} :module`, { module: bundle });
}

/** Returns a statement that embeds the bundle, so that any SQL client can register `module`. */
export async function registrationSql(
  module: Module,
  options: RegisterOptions = {},
): Promise<string> {
  const bundle = await toBundle(module, { portable: true });
  const isComplete = !isBundle(bundle);
  const byteCount = isComplete ? 0 : (sumSizes(listDetachedChunks(bundle)) * 4) / 3;
  if (byteCount > MAX_STATEMENT_BYTES) {
    throw new RangeError(
      `The bundle has ${Math.ceil(byteCount)} bytes, and a statement may have ${MAX_STATEMENT_BYTES}. ` +
        'Write the bundle to a file, and register it with FROM.',
    );
  }
  const code = Array.from(isComplete ? [bundle] : expandBundle(bundle), decodeText).join('');
  let tag = '$bundle$';
  // The tag's final `$` is not searched for, since the closing tag's first `$` could supply it.
  for (let suffix = 1; code.includes(tag.slice(0, -1)); suffix++) tag = `$bundle_${suffix}_$`;
  return `${formatCreateClause(options)} ${tag}${code}${tag}`;
}

async function uploadChunks(
  bundle: Uint8Array,
  { onUploadProgress }: UploadOptions,
  runUpload: RunUpload,
): Promise<void> {
  const chunks = listDetachedChunks(bundle);
  if (chunks.length === 0) return;
  const upload = (lines: Uint8Array[]): Promise<string[]> =>
    runUpload(
      createSqlPlan('CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT UPLOAD :part', {
        part: Buffer.concat([bundle, ...lines]),
      }),
    );
  const missingHashes = new Set(await upload([]));
  const pending = chunks.filter(({ hash }) => missingHashes.has(hash));
  const totalBytes = sumSizes(pending);
  while (pending.length > 0) {
    onUploadProgress?.(totalBytes - sumSizes(pending), totalBytes);
    const batch = [];
    while (pending.length > 0 && sumSizes(batch) < UPLOAD_BATCH_BYTES) batch.push(pending.shift()!);
    await upload(batch.map(({ hash }) => encodeChunkLine(readCachedChunk(hash))));
    if (pending.length === 0) onUploadProgress?.(totalBytes, totalBytes);
  }
}

function sumSizes(chunks: readonly { size: number }[]): number {
  return chunks.reduce((sum, { size }) => sum + size, 0);
}

function formatCreateClause({ prefix, replace }: RegisterOptions): string {
  if (prefix && !/^\w+$/.test(prefix)) {
    throw new TypeError(
      `The prefix '${prefix}' is invalid: it may contain only letters, digits and _.`,
    );
  }
  const create = replace ? 'CREATE OR REPLACE' : 'CREATE';
  return `${create} TEMPORARY FUNCTIONS ${prefix ? `PREFIX '${prefix}' ` : ''}LANGUAGE TYPESCRIPT AS`;
}
