import { isUtf8 } from 'node:buffer';
import { closeSync, openSync, readSync } from 'node:fs';
import { createUserError } from '../common/index.ts';

/** Returns at most the first `byteCount` bytes of the file at `path`. */
export function readStart(path: string, byteCount: number): Buffer {
  using cleanup = new DisposableStack();
  const buffer = Buffer.allocUnsafe(byteCount);
  const descriptor = cleanup.adopt(openSync(path, 'r'), closeSync);
  return buffer.subarray(0, readSync(descriptor, buffer));
}

export function checkUtf8(source: Uint8Array, name: string): void {
  if (!isUtf8(source)) throw createUserError(`${name} is not UTF-8 text. Save it as UTF-8.`);
}

/** Returns true if the file at `path` is an output of `tsudf build`, with or without `--sql`. */
export function isBuildOutput(path: string): boolean {
  return /^(?:CREATE .{0,100}\$)?\/\/ tsudf bundle /.test(readStart(path, 200).toString());
}
