// The chunks of a bundle of format 2. A bundle has two forms: the complete text, and the compact
// form, which for a large bundle is only the header, with the chunks in the cache.
import { createUserError } from '../../common/index.ts';
import type { Chunk, ModuleDescription } from '../../generated/tsudf/module_pb.ts';
import { readCacheFile, removeEntry, touchEntry, writeCacheFile } from './cache.ts';
import {
  computeHash,
  createFormatError,
  decodeText,
  encodeHeader,
  getBody,
  listChunks,
  MAX_TEXT_BYTES,
  readDescription,
} from './header.ts';

/** Up to this size, one message is cheaper than negotiating which chunks to send. */
const MAX_EMBEDDED_BYTES = 256 * 2 ** 10;
const LINE_PREFIX = '// ';
const NEWLINE = 0x0a;

export type ReadChunk = (hash: string) => Uint8Array;

export function storeChunk(bytes: Uint8Array, hash = computeHash(bytes)): string {
  if (!touchEntry(hash)) writeCacheFile(hash, bytes);
  return hash;
}

export function readCachedChunk(hash: string): Uint8Array {
  const bytes = readCacheFile(hash);
  if (bytes && computeHash(bytes) === hash) return bytes;
  if (bytes) removeEntry(hash);
  throw createUserError(
    `The bundle's chunk ${hash} is ${bytes ? 'corrupt in' : 'missing from'} the cache. Register the module again.`,
  );
}

/** Returns the chunks that are not in `bundle` itself. */
export function listDetachedChunks(bundle: Uint8Array): Chunk[] {
  return getBody(bundle).length > 0 ? [] : listChunks(readDescription(bundle));
}

/** Returns the hashes of the `chunks` that the cache lacks, and marks the others as used. */
export function findMissingChunks(chunks: readonly Chunk[]): string[] {
  return chunks.map(({ hash }) => hash).filter((hash) => !touchEntry(hash));
}

/** Returns a function that reads the chunks of `bundle`, which may have either form. */
export function createChunkReader(bundle: Uint8Array): ReadChunk {
  const body = getBody(bundle);
  if (body.length === 0) return readCachedChunk;
  const validator = new ChunkValidator(readDescription(bundle));
  const chunks = new Map(
    decodeText(body)
      .split('\n')
      .flatMap((line) => validator.decodeLine(line)),
  );
  validator.checkComplete();
  return (hash) => chunks.get(hash)!;
}

export function encodeChunkLine(bytes: Uint8Array): Uint8Array {
  return Buffer.from(`${LINE_PREFIX}${bytes.toBase64()}\n`, 'latin1');
}

/** Returns the compact form of the bundle with `description`, whose chunks are in the cache. */
export function encodeCompactBundle(description: ModuleDescription): Uint8Array {
  const chunks = listChunks(description);
  const isSmall = chunks.reduce((sum, { size }) => sum + size, 0) <= MAX_EMBEDDED_BYTES;
  const lines = isSmall ? chunks.map(({ hash }) => encodeChunkLine(readCachedChunk(hash))) : [];
  return new Uint8Array(Buffer.concat([encodeHeader(description), ...lines]));
}

/** Yields the complete text of `bundle`, with one chunk in memory at a time. */
export function* expandBundle(bundle: Uint8Array): Generator<Uint8Array> {
  yield bundle;
  for (const { hash } of listDetachedChunks(bundle)) yield encodeChunkLine(readCachedChunk(hash));
}

/** Validates the complete text of a bundle as it arrives, and returns its compact form. */
export async function compactBundle(
  pieces: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): Promise<Uint8Array> {
  const lines = splitByteLines(pieces);
  const header = (await lines.next()).value ?? new Uint8Array();
  const description = readDescription(header);
  if (!description.contents) return readFormat1(header, lines);
  const validator = new ChunkValidator(description);
  for await (const line of lines)
    for (const [hash, bytes] of validator.decodeLine(decodeText(line))) storeChunk(bytes, hash);
  validator.checkComplete();
  return encodeCompactBundle(description);
}

async function readFormat1(
  header: Uint8Array,
  lines: AsyncIterable<Uint8Array>,
): Promise<Uint8Array> {
  const parts = [header];
  let byteCount = header.length;
  for await (const line of lines) {
    parts.push(line);
    if ((byteCount += line.length) > MAX_TEXT_BYTES)
      throw createFormatError(`A bundle of format 1 may have ${MAX_TEXT_BYTES} bytes.`);
  }
  return new Uint8Array(Buffer.concat(parts));
}

/** Yields each line with its line break. */
async function* splitByteLines(
  pieces: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Uint8Array, undefined> {
  let parts: Uint8Array[] = [];
  let byteCount = 0;
  for await (const piece of pieces) {
    for (let start = 0; start < piece.length;) {
      const end = piece.indexOf(NEWLINE, start) + 1 || piece.length;
      parts.push(piece.subarray(start, end));
      if ((byteCount += end - start) > MAX_TEXT_BYTES)
        throw createFormatError(`A line of the bundle exceeds ${MAX_TEXT_BYTES} bytes.`);
      start = end;
      if (piece[end - 1] !== NEWLINE) continue;
      yield Buffer.concat(parts);
      [parts, byteCount] = [[], 0];
    }
  }
  if (parts.length > 0) yield Buffer.concat(parts);
}

/** Checks that the lines after a header are the chunks that it lists, each once. */
class ChunkValidator {
  readonly #pendingHashes: Set<string>;
  #lineNumber = 1;

  constructor(description: ModuleDescription) {
    this.#pendingHashes = new Set(listChunks(description).map(({ hash }) => hash));
  }

  /** Returns the chunk's hash and bytes, or nothing for a blank line. */
  decodeLine(line: string): [hash: string, bytes: Uint8Array][] {
    this.#lineNumber++;
    if (line.trim() === '') return [];
    const bytes = Buffer.from(line.slice(LINE_PREFIX.length), 'base64');
    const hash = computeHash(bytes);
    if (this.#pendingHashes.delete(hash)) return [[hash, bytes]];
    throw createFormatError(`Line ${this.#lineNumber} of the bundle is corrupt.`);
  }

  checkComplete(): void {
    const { size } = this.#pendingHashes;
    if (size > 0) throw createFormatError(`The bundle is truncated: it lacks ${size} line(s).`);
  }
}
