import { X509Certificate } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { credentials } from '@grpc/grpc-js';
import { afterAll, expect, test } from 'vitest';
import { Health } from '../../src/generated/grpc/health_pb.ts';
import { buildFixture, createCallInit, runStream } from './requests.ts';
import { createCredentials } from './credentials.ts';
import { WorkerClient } from './client.ts';
import { startWorker } from './worker.ts';

const bundle = buildFixture();
const credentialFiles = createCredentials();
const { token, file, tokenArgs, tlsArgs } = credentialFiles;
afterAll(() => credentialFiles[Symbol.dispose]());

const callToUpper = async (client: WorkerClient) =>
  (await runStream(client, createCallInit(bundle, 'to_upper'), 'a')).values;
const readPem = (name: string) => readFileSync(file(name));
writeFileSync(file('short'), 'secret');
writeFileSync(file('ca.der'), new X509Certificate(readFileSync(file('ca.pem'))).raw);

test.each([
  [[], 0o600],
  [['--socket-mode', '660'], 0o660],
])("the socket's mode with the arguments %j", async (args, mode) => {
  await using worker = await startWorker(args);
  expect(statSync(worker.address.slice('unix:'.length)).mode & 0o777).toBe(mode);
});

test.each<[string, string[], NodeJS.ProcessEnv?]>([
  ['TCP needs --token-file', ['--listen', '127.0.0.1:0']],
  ['TCP needs --token-file', ['--connection', '0']],
  ['unencrypted', ['--listen', '0.0.0.0:0', ...tokenArgs]],
  ['unencrypted', ['--listen', '[::]:0', ...tokenArgs], { TSUDF_NETWORK_ENCRYPTS: 'false' }],
  ['16 or more', ['--token-file', file('short')]],
  ['Cannot read --token-file', ['--token-file', file('none')]],
  ['needs both', ['--tls-cert', file('server.pem')]],
  ['is not the key of', ['--tls-cert', file('server.pem'), '--tls-key', file('client.key')]],
  ['not a PEM certificate', [...tlsArgs, '--tls-client-ca', file('short')]],
  ['ca.der is not a PEM', [...tlsArgs, '--tls-client-ca', file('ca.der')]],
  ['not a PEM key', ['--tls-cert', file('server.pem'), '--tls-key', file('short')]],
  ['no such file', ['--listen', `unix:${file('none/socket')}`]],
])('startup fails with "%s"', async (message, args, env) => {
  await expect(startWorker(args, { env })).rejects.toThrow(message);
});

test('every call except health needs the token, which no function or log receives', async () => {
  const env = { TSUDF_TOKEN_FILE: file('token'), SPARK_CONNECT_AUTHENTICATE_TOKEN: token };
  await using worker = await startWorker(['--listen', 'localhost:0'], { env });
  for (const wrongToken of [undefined, `${token}0`]) {
    using client = new WorkerClient(worker.address, { token: wrongToken });
    // Nothing has been sent on this stream, so the rejection cannot have waited for a payload.
    await expect(client.openStream().next()).rejects.toThrow('UNAUTHENTICATED');
    await expect(client.manage({ case: 'shutdown', value: {} })).rejects.toThrow('UNAUTHENTICATED');
    expect(await client.callUnary(Health, 'check', {})).toMatchObject({ status: 1 });
  }
  using client = new WorkerClient(worker.address, { token });
  const [environment] = (await runStream(client, createCallInit(bundle, 'get_environment'), ''))
    .values;
  expect(environment).toContain('"TZ":"UTC"');
  expect(environment).not.toContain(file('token'));
  expect(environment + JSON.stringify(worker.log)).not.toContain(token);
});

test('with --tls-client-ca only clients with a certificate from that CA can connect', async () => {
  const args = [...tokenArgs, ...tlsArgs, '--tls-client-ca', file('ca.pem')];
  await using worker = await startWorker(['--listen', 'localhost:0', ...args]);
  const connectAs = (name?: string) => {
    const [key, cert] = name ? [readPem(`${name}.key`), readPem(`${name}.pem`)] : [];
    const tls = credentials.createSsl(readPem('ca.pem'), key, cert);
    return new WorkerClient(worker.address, { token, credentials: tls });
  };
  for (const client of [
    connectAs(),
    connectAs('untrusted'),
    new WorkerClient(worker.address, { token }),
  ]) {
    await expect(callToUpper(client)).rejects.toThrow('UNAVAILABLE');
    client[Symbol.dispose]();
  }
  expect(await callToUpper(connectAs('client'))).toEqual(['A']);
});
