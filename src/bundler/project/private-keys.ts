// Recognizes a private key by its file name or its content.
import { createPrivateKey } from 'node:crypto';
import { closeSync, openSync, readFileSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { MAX_BUNDLE_BYTES } from '../../modules/index.ts';

/** A key's file extensions. A certificate may also have `sharedExtension`, so its content decides. */
const KEY_EXTENSION = /\.(?:key|p8|pk8|p12|pfx|jks|keystore|ppk|(?<sharedExtension>pem|der))$/i;
const SSH_KEY_NAME = /^id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?$/i;
/** A PEM or PGP header before data, also inside a string. A TLS library has the header alone. */
const PEM_KEY =
  /PRIVATE KEY(?: BLOCK)?-----(?:[\s"'`+,#>*]|\\{1,4}[rn]){0,256}(?:[\w+/\\]{16}|[\w-]+: |[\w=]+\s+-----END)/;
const JWK_KEY = /"kty"\s*:[^}]{0,4096}"d"\s*:|"d"\s*:[^}]{0,4096}"kty"\s*:/;
const CHUNK_BYTES = 2 ** 20;
/** Consecutive chunks overlap by more than the length of a match. */
const OVERLAP_BYTES = 2 ** 13;
const MAX_DER_BYTES = 2 ** 15;
const DER_SEQUENCE_TAG = 0x30;

/** A rebuild under `--watch` does not scan an unchanged file again. */
const scansByPath = new Map<string, { stamp: string; hasKey: boolean }>();

export function hasKeyExtension(name: string): boolean {
  return KEY_EXTENSION.test(name);
}

export function isPrivateKey(path: string): boolean {
  if ([path, realpathSync(path)].some((name) => isKeyFileName(basename(name)))) return true;
  const { size, ino, mtimeMs, ctimeMs } = statSync(path);
  // `checkLimits` refuses such a file.
  if (size > MAX_BUNDLE_BYTES) return false;
  if (size <= MAX_DER_BYTES) {
    const bytes = readFileSync(path);
    return hasTextKey(bytes) || isDerKey(bytes);
  }
  const stamp = [size, ino, mtimeMs, ctimeMs].join(' ');
  if (scansByPath.get(path)?.stamp !== stamp)
    scansByPath.set(path, { stamp, hasKey: scanForTextKey(path, size) });
  return scansByPath.get(path)!.hasKey;
}

function isKeyFileName(name: string): boolean {
  const match = KEY_EXTENSION.exec(name);
  return match ? !match.groups!.sharedExtension : SSH_KEY_NAME.test(name);
}

function scanForTextKey(path: string, size: number): boolean {
  using cleanup = new DisposableStack();
  const descriptor = cleanup.adopt(openSync(path, 'r'), closeSync);
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES + OVERLAP_BYTES);
  for (let position = 0; position < size; position += CHUNK_BYTES) {
    if (hasTextKey(buffer.subarray(0, readSync(descriptor, buffer, { position })))) return true;
  }
  return false;
}

function hasTextKey(bytes: Buffer): boolean {
  return (
    (bytes.includes('PRIVATE KEY') && PEM_KEY.test(bytes.toString('latin1'))) ||
    (bytes.includes('"kty"') && JWK_KEY.test(bytes.toString('latin1')))
  );
}

function isDerKey(key: Buffer): boolean {
  if (key[0] !== DER_SEQUENCE_TAG) return false;
  return (['pkcs8', 'pkcs1', 'sec1'] as const).some((type) => {
    try {
      return Boolean(createPrivateKey({ key, format: 'der', type }));
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'ERR_MISSING_PASSPHRASE';
    }
  });
}
