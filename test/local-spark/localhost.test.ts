import { expect, test } from 'vitest';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { reserveLocalhost } from '../../src/local-spark/localhost.ts';

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1');

test.runIf(hasIpv6)(
  'a URL has the name localhost only while no one else can listen on ::1',
  async () => {
    const other = createServer();
    const listen = (port) => once(other.listen(port, '::1'), 'listening');
    await listen(0);
    const { port } = other.address();
    const { promise: exited, resolve: exit } = Promise.withResolvers();
    expect(await reserveLocalhost(port, exited)).toBe('127.0.0.1');
    await other[Symbol.asyncDispose]();

    expect(await reserveLocalhost(port, exited)).toBe('localhost');
    await expect(listen(port)).rejects.toThrow('EADDRINUSE');
    exit();
    await exited;
    await listen(port);
    other.close();
  },
);
