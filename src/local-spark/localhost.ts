import { once } from 'node:events';
import { createServer } from 'node:net';

/** The errors of a machine that has no IPv6 loopback address. */
const NO_IPV6_CODES = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT']);

/**
 * Returns the host for the URL of a server at 127.0.0.1:`port`.
 *
 * PySpark sends a token without TLS only to the name `localhost`. That name also resolves to ::1,
 * where another user could listen and receive the token. So this process occupies `port` on ::1 until
 * `exited` settles, and closes each connection, after which a gRPC client tries 127.0.0.1. If the
 * port is already taken there, the name is not safe, and the result is 127.0.0.1.
 */
export async function reserveLocalhost(port: number, exited: Promise<unknown>): Promise<string> {
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen({ host: '::1', port, exclusive: true }), 'listening');
  } catch (error) {
    return NO_IPV6_CODES.has((error as NodeJS.ErrnoException).code!) ? 'localhost' : '127.0.0.1';
  }
  const release = (): void => void server.close();
  exited.then(release, release);
  return 'localhost';
}
