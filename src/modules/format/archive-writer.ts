// Writes an archive to the cache, as chunks. proto/tsudf/module.proto has the format.
import { closeSync, openSync, readSync } from 'node:fs';
import { promisify } from 'node:util';
import { zstdCompress } from 'node:zlib';
import { create, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { createUserError } from '../../common/index.ts';
import {
  type Archive,
  type ArchiveEntrySchema,
  ArchiveIndexSchema,
  ArchiveSchema,
} from '../../generated/tsudf/module_pb.ts';
import { storeChunk } from './chunks.ts';
import { CHUNK_BYTES } from './header.ts';

/** The number of chunks that libuv's threads compress while the next one is read. */
const MAX_PENDING_CHUNKS = 3;

/** `source` is the content, or the path of a file with `entry.size` bytes. A link has none. */
export interface ArchiveInput {
  entry: MessageInitShape<typeof ArchiveEntrySchema> & { path: string };
  source?: Uint8Array | string;
}

/** The result does not depend on the order of `inputs`. `onProgress` receives each chunk's size. */
export async function writeArchive(
  inputs: readonly ArchiveInput[],
  onProgress: (byteCount: number) => void = () => {},
): Promise<Archive> {
  const sorted = inputs.toSorted((a, b) => (a.entry.path < b.entry.path ? -1 : 1));
  const chunks: Promise<{ hash: string; size: number }>[] = [];
  let size = 0n;
  for (const bytes of readChunks(sorted)) {
    size += BigInt(bytes.length);
    const chunk = promisify(zstdCompress)(bytes, { chunkSize: 2 ** 18 }).then((frame) => {
      onProgress(bytes.length);
      return { hash: storeChunk(frame), size: frame.length };
    });
    // The failure is awaited later, and must not count as unhandled until then.
    chunk.catch(() => {});
    chunks.push(chunk);
    await chunks.at(-1 - MAX_PENDING_CHUNKS);
  }
  return create(ArchiveSchema, { size, chunks: await Promise.all(chunks) });
}

function* readChunks(inputs: readonly ArchiveInput[]): Generator<Uint8Array> {
  let chunk = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  let length = 0;
  for (let piece of readPieces(inputs)) {
    while (piece.length > 0) {
      const byteCount = Math.min(piece.length, CHUNK_BYTES - length);
      chunk.set(piece.subarray(0, byteCount), length);
      piece = piece.subarray(byteCount);
      if ((length += byteCount) < CHUNK_BYTES) continue;
      yield chunk;
      [chunk, length] = [Buffer.allocUnsafeSlow(CHUNK_BYTES), 0];
    }
  }
  if (length > 0) yield chunk.subarray(0, length);
}

/** Yields the archive's bytes. Each piece is valid until the next one is requested. */
function* readPieces(inputs: readonly ArchiveInput[]): Generator<Uint8Array> {
  const entries = inputs.map(({ entry }) => entry);
  const index = toBinary(ArchiveIndexSchema, create(ArchiveIndexSchema, { entries }));
  const buffer = Buffer.allocUnsafeSlow(2 ** 20);
  yield buffer.subarray(0, buffer.writeUInt32LE(index.length));
  yield index;
  for (const { entry, source } of inputs) {
    if (typeof source === 'string') yield* readFile(source, entry.size!, buffer);
    else if (source) yield source;
  }
}

function* readFile(path: string, size: number, buffer: Buffer): Generator<Uint8Array> {
  using cleanup = new DisposableStack();
  const descriptor = cleanup.adopt(openSync(path, 'r'), closeSync);
  let totalCount = 0;
  for (let byteCount; (byteCount = readSync(descriptor, buffer)) > 0;) {
    if ((totalCount += byteCount) > size) break;
    yield buffer.subarray(0, byteCount);
  }
  if (totalCount !== size) throw createUserError(`${path} changed during the build.`);
}
