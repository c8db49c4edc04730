import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const MAX_MEMORY_BYTES = 16 * 2 ** 20;
const CIPHER = 'aes-256-gcm';
const KEY_BYTES = 32;
const IV_BYTES = 12;

interface FileRange {
  position: number;
  byteLength: number;
  iv: Uint8Array;
  authTag: Uint8Array;
}

/**
 * A first-in, first-out queue of byte arrays. Those beyond `MAX_MEMORY_BYTES` go to a file, encrypted
 * with a key that exists only in memory.
 */
export class SpillQueue implements Disposable {
  readonly #entries: (Uint8Array | FileRange)[] = [];
  readonly #key = randomBytes(KEY_BYTES);
  #memoryBytes = 0;
  #fileDescriptor: number | undefined;
  #fileSize = 0;

  push(bytes: Uint8Array): void {
    const fitsInMemory = this.#memoryBytes + bytes.byteLength <= MAX_MEMORY_BYTES;
    this.#entries.push(fitsInMemory ? bytes : this.#writeToFile(bytes));
    if (fitsInMemory) this.#memoryBytes += bytes.byteLength;
  }

  /** Removes and returns the oldest entry. The queue must not be empty. */
  shift(): Uint8Array {
    const entry = this.#entries.shift()!;
    if (!(entry instanceof Uint8Array)) return this.#readFromFile(entry);
    this.#memoryBytes -= entry.byteLength;
    return entry;
  }

  /** Empties the queue and frees its file. The queue remains usable. */
  [Symbol.dispose](): void {
    if (this.#fileDescriptor !== undefined) closeSync(this.#fileDescriptor);
    this.#fileDescriptor = undefined;
    this.#entries.length = this.#memoryBytes = this.#fileSize = 0;
  }

  #writeToFile(plaintext: Uint8Array): FileRange {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, iv);
    const bytes = cipher.update(plaintext);
    // GCM has no padding, so `final` returns no bytes.
    cipher.final();
    const descriptor = (this.#fileDescriptor ??= openUnlinkedFile());
    const range = { position: this.#fileSize, byteLength: bytes.byteLength };
    for (let offset = 0; offset < bytes.byteLength;)
      offset += writeSync(descriptor, bytes, offset, null, range.position + offset);
    this.#fileSize += bytes.byteLength;
    return { ...range, iv, authTag: cipher.getAuthTag() };
  }

  #readFromFile({ position, byteLength, iv, authTag }: FileRange): Uint8Array {
    const bytes = new Uint8Array(byteLength);
    const readCount = readSync(this.#fileDescriptor!, bytes, { position });
    if (readCount !== byteLength)
      throw new Error(`A spill file returned ${readCount} bytes instead of ${byteLength}.`);
    const decipher = createDecipheriv(CIPHER, this.#key, iv).setAuthTag(authTag);
    const plaintext = decipher.update(bytes);
    decipher.final();
    // A Buffer's `slice` returns a view, where readers of the batch expect a copy.
    return new Uint8Array(plaintext.buffer, plaintext.byteOffset, byteLength);
  }
}

/** The file has no name, so the system frees it even if the thread or the process is killed. */
function openUnlinkedFile(): number {
  mkdirSync(tmpdir(), { recursive: true, mode: 0o700 });
  const path = join(tmpdir(), `tsudf-spill-${randomUUID()}`);
  const descriptor = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return descriptor;
}
