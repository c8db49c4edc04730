import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';

type Handler = (request: IncomingMessage & { body: string }, response: ServerResponse) => unknown;

/** Starts a loopback server, for `await using`. A value that `handle` returns is sent as JSON. */
export async function serveHttp(handle: Handler) {
  const stats = {
    openCount: 0,
    maxOpenCount: 0,
    requests: [] as { url: string; timeMs: number }[],
  };
  const server = createServer(async (request, response) => {
    stats.requests.push({ url: request.url, timeMs: performance.now() });
    stats.maxOpenCount = Math.max(stats.maxOpenCount, ++stats.openCount);
    response.on('close', () => stats.openCount--);
    const result = await handle(Object.assign(request, { body: await text(request) }), response);
    if (result !== undefined) response.end(JSON.stringify(result));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(stats, {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.asyncDispose]() {
      server.closeAllConnections();
      return server[Symbol.asyncDispose]();
    },
  });
}

/** Returns a function that blocks until `count` calls are waiting, which proves that they overlap. */
export function createBarrier(count: number) {
  const { promise, resolve } = Promise.withResolvers<void>();
  return () => {
    if (--count === 0) resolve();
    return promise;
  };
}
