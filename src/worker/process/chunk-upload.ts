// Gets the chunks of a large bundle into the worker's cache, which all processes and sessions share.
import { tmpdir } from 'node:os';
import { createProtocolError, TsudfError } from '../../common/index.ts';
import type { Chunk } from '../../generated/tsudf/module_pb.ts';
import {
  computeHash,
  findMissingChunks,
  getUnpackedSize,
  isBundle,
  listDetachedChunks,
  readDescription,
  restorePrivateDirectory,
  storeChunk,
} from '../../modules/format/index.ts';
import type { ServedBundle } from '../config/settings.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import { log } from '../log.ts';
import type { DataChannel } from '../protocol/request-reader.ts';

/** A thread loads only a part of most packages, so a bundle counts for at most this. */
const MAX_LOADED_BYTES = 8 * 2 ** 20;

const chunksByBlob = new WeakMap<Uint8Array, Chunk[]>();

/** Returns the hashes of the chunks that the request's modules need, and that the cache lacks. */
export function findChunksToUpload({ operation, blobs }: StreamRequest): string[] {
  const calls =
    operation.case === 'stages'
      ? operation.value.stages.flatMap((stage) => stage.calls)
      : [operation.value];
  const modules = new Set(calls.flatMap(({ moduleHash }) => blobs.get(moduleHash) ?? []));
  const missingHashes = [...new Set(findMissingChunks([...modules].flatMap(listChunksOfBlob)))];
  if (missingHashes.length === 0 || operation.case !== 'base') return missingHashes;
  throw new TsudfError(
    'user',
    `The bundle is truncated: it lacks ${missingHashes.length} line(s).`,
  );
}

/** Returns a channel whose input batches are the chunks with `hashes`. It has no responses. */
export function createUploadChannel(hashes: readonly string[]): DataChannel {
  const pendingHashes = new Set(hashes);
  return {
    async sendBatch(bytes) {
      const hash = computeHash(bytes);
      if (!pendingHashes.delete(hash))
        throw createProtocolError(`The chunk ${hash} is not among InitResult.missing_chunks.`);
      restorePrivateDirectory(tmpdir());
      storeChunk(bytes, hash);
    },
    finishSending() {},
    async *receiveBatches() {},
  };
}

/** Returns a function that builds each served module again whose chunks a cleaner has removed. */
export function createServedChunkRestorer(modules: readonly ServedBundle[]): () => Promise<void> {
  const failedModules = new Set<ServedBundle>();
  const isIncomplete = (module: ServedBundle): boolean =>
    findMissingChunks(listChunksOfBlob(module.bundle)).length > 0;
  let pending = Promise.resolve();
  const restore = async (): Promise<void> => {
    for (const module of modules) {
      if (failedModules.has(module) || !isIncomplete(module)) continue;
      restorePrivateDirectory(tmpdir());
      const { buildCompactBundle } = await import('../../bundler/index.ts');
      await buildCompactBundle(module.path, { provisional: true }).catch((error) =>
        log.warn(String(error)),
      );
      if (!isIncomplete(module)) continue;
      failedModules.add(module);
      log.error(
        `The cached files of ${module.path} were removed, and it has changed. Restart the worker.`,
      );
    }
  };
  return () => (pending = pending.then(restore, restore));
}

/** Returns roughly how much memory `blob` takes in a thread that has loaded it. */
export function estimateLoadedSize(blob: Uint8Array): number {
  if (listChunksOfBlob(blob).length === 0) return blob.length;
  return Math.min(getUnpackedSize(readDescription(blob).contents!), MAX_LOADED_BYTES);
}

function listChunksOfBlob(blob: Uint8Array): Chunk[] {
  return chunksByBlob.getOrInsertComputed(blob, () => {
    try {
      return isBundle(blob) ? listDetachedChunks(blob) : [];
    } catch {
      // Loading the bundle reports what is wrong with its header.
      return [];
    }
  });
}
