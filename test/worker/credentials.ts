import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Creates a directory with `token`, and NAME.pem and NAME.key for ca, server, client and untrusted. */
export function createCredentials(...serverIps: string[]) {
  const directory = mkdtempDisposableSync(join(tmpdir(), 'tsudf-test-'));
  const issueCertificate = (name: string, ...extraArgs: string[]) => {
    const key = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
    const request = `req -x509 -days 2 ${key} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    execFileSync('openssl', [...request.split(' '), ...extraArgs], {
      cwd: directory.path,
      stdio: 'pipe',
    });
  };
  const signedByCaArgs = '-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE'.split(' ');
  const names = ['DNS:localhost', ...['127.0.0.1', ...serverIps].map((ip) => `IP:${ip}`)];
  issueCertificate('ca');
  issueCertificate('untrusted');
  issueCertificate('client', ...signedByCaArgs);
  issueCertificate('server', ...signedByCaArgs, '-addext', `subjectAltName=${names.join()}`);
  const token = randomBytes(16).toString('hex');
  const file = (name: string) => join(directory.path, name);
  // An editor on Windows may add this byte order mark and line ending.
  writeFileSync(file('token'), `\uFEFF${token}\r\n`);
  return {
    token,
    file,
    tokenArgs: ['--token-file', file('token')],
    tlsArgs: ['--tls-cert', file('server.pem'), '--tls-key', file('server.key')],
    [Symbol.dispose]: () => directory.remove(),
  };
}
