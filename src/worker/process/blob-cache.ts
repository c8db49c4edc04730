import { hash as computeDigest } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { createProtocolError } from '../../common/index.ts';
import type { Blob } from '../../generated/tsudf/stream_pb.ts';

const MAX_BLOBS = 1024;
const MAX_BYTES = 128 * 2 ** 20;

/** Caches bundles and constants by session, so that a client sends each to a process only once. */
export class BlobCache {
  readonly #cache: LRUCache<string, Uint8Array>;

  constructor(idleTimeoutMs: number) {
    this.#cache = new LRUCache({
      max: MAX_BLOBS,
      maxSize: MAX_BYTES,
      sizeCalculation: (bytes) => bytes.length + 1,
      ttl: idleTimeoutMs,
      ttlAutopurge: true,
      updateAgeOnGet: true,
    });
  }

  /** Returns those of `blobs` that are in `payload` or cached. Eviction does not affect the result. */
  resolve(sessionKey: string, blobs: Blob[], payload: Uint8Array): Map<string, Uint8Array> {
    const getKey = (hash: string): string => JSON.stringify([sessionKey, hash]);
    const attachedBlobs = splitPayload(blobs, payload);
    const foundBlobs = new Map(attachedBlobs);
    for (const { hash } of blobs) {
      const cached = this.#cache.get(getKey(hash));
      if (cached) foundBlobs.set(hash, cached);
    }
    for (const hash of attachedBlobs.keys()) this.#cache.set(getKey(hash), foundBlobs.get(hash));
    return foundBlobs;
  }
}

function splitPayload(blobs: Blob[], payload: Uint8Array): Map<string, Uint8Array> {
  const attachedBlobs = blobs.filter((blob) => blob.attached);
  const totalSize = attachedBlobs.reduce((sum, { size }) => sum + size, 0n);
  if (totalSize !== BigInt(payload.length)) {
    throw createProtocolError(
      `The attached blobs have ${totalSize} bytes, but the payload has ${payload.length}.`,
    );
  }
  let offset = 0;
  return new Map(
    attachedBlobs.map(({ hash, size }) => {
      // A view would keep the whole message alive, and posting it would clone the whole message.
      const bytes = new Uint8Array(payload.subarray(offset, (offset += Number(size))));
      if (computeDigest('sha256', bytes) === hash) return [hash, bytes];
      throw createProtocolError(`The bytes of the blob ${hash} do not match that hash.`);
    }),
  );
}
