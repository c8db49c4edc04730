// A bundle's header line: see proto/tsudf/module.proto.
import { hash } from 'node:crypto';
import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { createUserError, type TsudfError } from '../../common/index.ts';
import {
  type Archive,
  type BundleContents,
  type Chunk,
  type ModuleDescription,
  ModuleDescriptionSchema,
} from '../../generated/tsudf/module_pb.ts';

const HEADER_PREFIX = '// tsudf bundle ';
const NEWLINE = 0x0a;
/** The limit on the unpacked archives of a bundle. */
export const MAX_BUNDLE_BYTES = 2 ** 30;
/** The limit on what is read into memory whole: source text, and a bundle of format 1. */
export const MAX_TEXT_BYTES = 64 * 2 ** 20;
/** The unpacked size of a chunk. */
export const CHUNK_BYTES = 4 * 2 ** 20;
/** Zstandard adds less than 1% to data that does not compress. */
export const MAX_COMPRESSED_CHUNK_BYTES = CHUNK_BYTES + 2 ** 16;

export function computeHash(bytes: Uint8Array | string): string {
  return hash('sha256', bytes);
}

/** Decodes UTF-8, and drops a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

export function isBundle(bytes: Uint8Array): boolean {
  return decodeText(bytes.subarray(0, 32)).startsWith(HEADER_PREFIX);
}

/** Returns the header, with its line break. */
export function encodeHeader(description: ModuleDescription): Uint8Array {
  const encoded = toBinary(ModuleDescriptionSchema, description).toBase64();
  return Buffer.from(`${HEADER_PREFIX}${description.contents ? 2 : 1} ${encoded}\n`);
}

/** Returns the lines after the header. */
export function getBody(bundle: Uint8Array): Uint8Array {
  return bundle.subarray(bundle.indexOf(NEWLINE) + 1 || bundle.length);
}

export function replaceHeader(bundle: Uint8Array, description: ModuleDescription): Uint8Array {
  // `Buffer.concat` may return a view of Node's pool, which `postMessage` would clone whole.
  return new Uint8Array(Buffer.concat([encodeHeader(description), getBody(bundle)]));
}

export function readDescription(bundle: Uint8Array): ModuleDescription {
  if (!isBundle(bundle)) throw createFormatError('This is not a tsudf bundle.');
  const header = decodeText(bundle.subarray(0, bundle.length - getBody(bundle).length));
  const [version, encoded = ''] = header.slice(HEADER_PREFIX.length).trimEnd().split(' ');
  if (version !== '1' && version !== '2') {
    throw createFormatError(
      `The bundle has format ${version}, and this tsudf reads formats 1 and 2.`,
    );
  }
  const description = decodeDescription(encoded);
  if (!description || (version === '2') !== Boolean(description.contents?.code))
    throw createFormatError("The bundle's first line is malformed.");
  if (description.contents) checkContents(description.contents);
  return description;
}

export function listArchives({ code, data, packages }: BundleContents): Archive[] {
  return [code, data, packages].filter((archive) => archive !== undefined);
}

/** Returns each distinct chunk once. A bundle of format 1 has none. */
export function listChunks({ contents }: ModuleDescription): Chunk[] {
  const chunks = contents ? listArchives(contents).flatMap((archive) => archive.chunks) : [];
  return [...new Map(chunks.map((chunk) => [chunk.hash, chunk])).values()];
}

export function getUnpackedSize(contents: BundleContents): number {
  return listArchives(contents).reduce((sum, { size }) => sum + Number(size), 0);
}

export function createFormatError(problem: string): TsudfError {
  return createUserError(`${problem} Build it with "tsudf build".`);
}

function decodeDescription(encoded: string): ModuleDescription | undefined {
  try {
    return fromBinary(ModuleDescriptionSchema, Uint8Array.fromBase64(encoded));
  } catch {
    return undefined;
  }
}

function checkContents(contents: BundleContents): void {
  const byteCount = getUnpackedSize(contents);
  if (byteCount > MAX_BUNDLE_BYTES) {
    throw createUserError(
      `The bundle unpacks to ${byteCount} bytes, and the limit is ${MAX_BUNDLE_BYTES} (1 GiB).`,
    );
  }
  // A chunk's hash is also its file name in the cache.
  const isValid = ({ size, chunks }: Archive): boolean =>
    chunks.length === Math.ceil(Number(size) / CHUNK_BYTES) &&
    chunks.every(
      (chunk) => /^[\da-f]{64}$/.test(chunk.hash) && chunk.size <= MAX_COMPRESSED_CHUNK_BYTES,
    );
  if (!listArchives(contents).every(isValid))
    throw createFormatError("The bundle's first line is malformed.");
}
