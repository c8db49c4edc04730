// Reads an archive, with one chunk in memory at a time. proto/tsudf/module.proto has the format.
import { zstdDecompressSync } from 'node:zlib';
import { fromBinary } from '@bufbuild/protobuf';
import {
  type Archive,
  type ArchiveEntry,
  ArchiveIndexSchema,
  EntryKind,
} from '../../generated/tsudf/module_pb.ts';
import type { ReadChunk } from './chunks.ts';
import { CHUNK_BYTES, createFormatError } from './header.ts';

export const MAX_ARCHIVE_ENTRIES = 250_000;
const MAX_INDEX_BYTES = 64 * 2 ** 20;
const INDEX_SIZE_BYTES = 4;
const MAX_PATH_CHARS = 4096;
/** Matches a path that is absolute, or has an empty, "." or ".." segment, on any platform. */
const UNSAFE_PATH = /(?:^|\/)\.{0,2}(?:\/|$)|[\\\0]|^[a-z]:/i;

export function isLink({ kind }: ArchiveEntry): boolean {
  return kind === EntryKind.LINK || kind === EntryKind.PACKAGE_LINK;
}

/** The empty path is the archive's root. */
export function checkPath(path: string): void {
  if (path === '' || !UNSAFE_PATH.test(path)) return;
  throw createFormatError(`The bundle has the path ${JSON.stringify(path)}, which is not allowed.`);
}

export class ArchiveReader {
  /** Validated: no path or link target leaves the archive, and only directories have children. */
  readonly entries: readonly ArchiveEntry[];
  /** The parent directories of all entries, each after its own parent. */
  readonly directories: ReadonlySet<string>;
  readonly #archive: Archive;
  readonly #readChunk: ReadChunk;
  #chunkIndex = 0;
  #unread: Uint8Array = new Uint8Array();

  constructor(archive: Archive, readChunk: ReadChunk) {
    this.#archive = archive;
    this.#readChunk = readChunk;
    const indexSize = this.readBytes(INDEX_SIZE_BYTES).readUInt32LE();
    if (indexSize > MAX_INDEX_BYTES) throw createCorruptionError(`an index of ${indexSize} bytes`);
    this.entries = decodeIndex(this.readBytes(indexSize));
    const size = this.entries.reduce((sum, entry) => sum + entry.size, indexSize);
    if (size + INDEX_SIZE_BYTES !== Number(archive.size))
      throw createCorruptionError("sizes that differ from the header's");
    this.directories = checkEntries(this.entries);
  }

  /** Returns the next `byteCount` bytes. The entries' contents are in the order of `entries`. */
  readBytes(byteCount: number): Buffer {
    return Buffer.concat([...this.readPieces(byteCount)]);
  }

  *readPieces(byteCount: number): Generator<Uint8Array> {
    for (let remaining = byteCount; remaining > 0;) {
      if (this.#unread.length === 0) this.#unread = this.#decompressNextChunk();
      const piece = this.#unread.subarray(0, remaining);
      this.#unread = this.#unread.subarray(piece.length);
      remaining -= piece.length;
      yield piece;
    }
  }

  #decompressNextChunk(): Uint8Array {
    const { size, chunks } = this.#archive;
    const expectedSize = Math.min(CHUNK_BYTES, Number(size) - this.#chunkIndex * CHUNK_BYTES);
    const chunk = chunks[this.#chunkIndex++];
    const bytes = chunk && decompress(this.#readChunk(chunk.hash), expectedSize);
    if (bytes?.length === expectedSize) return bytes;
    throw createCorruptionError('a chunk that does not decompress to its declared size');
  }
}

/** Throws unless `entries` can be unpacked into one directory. Returns their parent directories. */
export function checkEntries(entries: readonly ArchiveEntry[]): Set<string> {
  const directories = new Set(['']);
  const addParent = (path: string): void => {
    const parent = path.slice(0, Math.max(path.lastIndexOf('/'), 0));
    if (directories.has(parent)) return;
    addParent(parent);
    directories.add(parent);
  };
  for (const entry of entries) {
    checkPath(entry.path);
    checkPath(entry.target);
    if (entry.path.length > MAX_PATH_CHARS || (isLink(entry) && entry.size > 0))
      throw createCorruptionError('a malformed entry');
    addParent(entry.path);
    if (entries.length + directories.size > 2 * MAX_ARCHIVE_ENTRIES)
      throw createCorruptionError(`more than ${MAX_ARCHIVE_ENTRIES} files or directories`);
  }
  // A path through a link could reach outside, because the link's own depth differs.
  const paths = new Set<string>();
  for (const { path } of entries) {
    if (directories.has(path) || paths.has(path))
      throw createCorruptionError(`two entries at the path ${JSON.stringify(path)}`);
    paths.add(path);
  }
  return directories;
}

function decompress(frame: Uint8Array, size: number): Uint8Array | undefined {
  try {
    return zstdDecompressSync(frame, { maxOutputLength: size, chunkSize: size + 64 });
  } catch {
    return undefined;
  }
}

function decodeIndex(bytes: Uint8Array): ArchiveEntry[] {
  try {
    return fromBinary(ArchiveIndexSchema, bytes).entries;
  } catch {
    throw createCorruptionError('a malformed index');
  }
}

function createCorruptionError(problem: string): Error {
  return createFormatError(`The bundle is corrupt: it has ${problem}.`);
}
