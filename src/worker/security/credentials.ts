// The worker runs any code that a client sends, so it rejects settings that would let anyone connect.
import { createPrivateKey, hash, X509Certificate } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { type Address, type CredentialSource, formatAddress } from '../config/settings.ts';
import { createFileReloader } from './file-reloader.ts';

export interface SecurityOptions {
  tokenFile?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsClientCa?: string;
  networkEncrypts?: boolean;
}

const MIN_TOKEN_CHARS = 16;

export async function loadCredentials(
  address: Address,
  options: SecurityOptions,
): Promise<CredentialSource> {
  const readTls = await createTlsReader(options);
  const { tokenFile } = options;
  if ('host' in address && !tokenFile) {
    throw new Error(
      `Anyone who reaches ${formatAddress(address)} could run code here, so TCP needs ` +
        '--token-file. Create one with: openssl rand -hex 32 > token',
    );
  }
  if ('host' in address && !isLoopback(address.host) && !readTls() && !options.networkEncrypts) {
    throw new Error(
      `On ${formatAddress(address)} the token and the data would be sent unencrypted. ` +
        'Use --tls-cert and --tls-key, or --network-encrypts if the network encrypts traffic.',
    );
  }
  const readTokenDigest = tokenFile
    ? createFileReloader({ '--token-file': tokenFile }, ([bytes]) =>
        computeTokenDigest(tokenFile, bytes!),
      )
    : () => undefined;
  return { readTls, readTokenDigest };
}

function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.'));
}

function computeTokenDigest(file: string, bytes: Buffer): Uint8Array {
  // trim() also removes a byte order mark.
  const token = bytes.toString().trim();
  if (!/^[!-~]*$/.test(token) || token.length < MIN_TOKEN_CHARS) {
    throw new Error(
      `${file} must contain one token of ${MIN_TOKEN_CHARS} or more ASCII characters, with no spaces.`,
    );
  }
  return hash('sha256', token, 'buffer');
}

async function createTlsReader(options: SecurityOptions): Promise<CredentialSource['readTls']> {
  const { tlsCert, tlsKey, tlsClientCa } = options;
  if (!tlsCert && !tlsKey && !tlsClientCa) return () => undefined;
  if (!tlsCert || !tlsKey) throw new Error('TLS needs both --tls-cert and --tls-key.');
  const { createSecureContext } = await import('node:tls');
  const files = {
    '--tls-cert': tlsCert,
    '--tls-key': tlsKey,
    ...(tlsClientCa && { '--tls-client-ca': tlsClientCa }),
  };
  return createFileReloader(files, (contents) => {
    const [cert, key, clientCa] = contents as [Buffer, Buffer, Buffer?];
    validate(`${tlsCert} is not a PEM certificate`, () => checkCertificates(cert));
    validate(`${tlsKey} is not a PEM key without a passphrase`, () => createPrivateKey(key));
    validate(`${tlsKey} is not the key of ${tlsCert}`, () => {
      createSecureContext({ cert, key });
      // The context accepts a key of another algorithm than the certificate's.
      if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
        throw new Error('the key types differ');
    });
    validate(`${tlsClientCa} is not a PEM certificate`, () => checkCertificates(clientCa ?? cert));
    return { cert, key, clientCa };
  });
}

/** Parses each certificate, since TLS silently ignores a truncated one at the end of a CA file. */
function checkCertificates(bytes: Buffer): void {
  // Given bytes, X509Certificate would also accept DER, which TLS rejects.
  const text = bytes.toString();
  const blocks = text
    .split(/(?=-----BEGIN CERTIFICATE-----)/)
    .filter((block) => block.includes('BEGIN CERTIFICATE'));
  for (const block of blocks.length > 0 ? blocks : [text]) void new X509Certificate(block);
}

function validate(message: string, action: () => unknown): void {
  try {
    action();
  } catch (cause) {
    throw new Error(`${message}: ${(cause as Error).message}`, { cause });
  }
}
