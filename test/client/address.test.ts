import { afterEach, expect, test, vi } from 'vitest';
import { parseAddress } from '../../src/client/rpc/address.ts';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['sc://spark.example', { target: 'spark.example:15002', tls: false }],
  ['sc://spark.example:443/', { target: 'spark.example:443' }],
  [' SC://[::1]:15003/;USE_SSL=True;\n', { target: '[::1]:15003', tls: true }],
  ['sc://spark.example/;token=YQ==', { token: 'YQ==', tls: true }],
  ['sc://spark.example/;token=a;use_ssl=false', { tls: true }],
  ['sc://127.0.0.1.example/;token=a', { tls: true }],
  ['sc://localhost/;token=a%3Bb', { token: 'a;b', tls: false }],
  ['sc://h/;user_id=zo%C3%AB;user_agent=app', { userId: 'zoë', userAgent: 'app' }],
  ['sc://h/;grpc_keepalive_enabled=false', { keepalive: undefined, headers: new Map() }],
  ['sc://h/;X-Cluster-Id=7;token=t', { headers: new Map([['x-cluster-id', '7']]) }],
])('parses %j', (url, expected) => {
  expect(parseAddress(url)).toMatchObject(expected);
});

test("reads the token from Spark's environment variable", () => {
  vi.stubEnv('SPARK_CONNECT_AUTHENTICATE_TOKEN', 'from-env');
  expect(parseAddress('sc://localhost').token).toBe('from-env');
  expect(parseAddress('sc://localhost/;token=own').token).toBe('own');
});

test.each([
  ['https://h/;token=s3cr3t', 'sc://HOST:PORT'],
  ['sc://h;token=s3cr3t', 'sc://HOST:PORT/;key=value'],
  ['sc://h/path;token=s3cr3t', 'sc://HOST:PORT'],
  ['sc://h:99999', 'sc://HOST:PORT'],
  ['sc://h/;s3cr3t', 'key=value'],
  ['sc://h/;token=s3cr3t%', 'token has an invalid percent-encoding'],
  ['sc://h/;token=s3cr3t%0A', 'printable ASCII'],
  ['sc://h/;x=s3cr3t%0D%0Ay:1', 'header x'],
  ['sc://h/;use_ssl=yes', 'use_ssl must be true or false'],
  ['sc://h/;session_id=1', 'UUID'],
])('rejects %j without quoting a secret', (url, message) => {
  expect(() => parseAddress(url)).toThrow(message);
  expect(() => parseAddress(url)).not.toThrow('s3cr3t');
});
