import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

/** Forwards `port` to `targetPort` on loopback, with a delay of half of `roundTripMs` each way. */
export async function startLatencyProxy(port: number, targetPort: number, roundTripMs: number) {
  const sockets = new Set<Socket>();
  const forward = (from: Socket, to: Socket, delayMs: number): void => {
    sockets.add(from.setNoDelay());
    from.on('data', (bytes) => setTimeout(() => to.write(bytes), delayMs));
    from.on('error', () => {}).on('close', () => setTimeout(() => to.destroy(), delayMs));
  };
  const server = createServer((client) => {
    const worker = connect(targetPort, '127.0.0.1');
    // Timers have millisecond resolution.
    forward(client, worker, Math.ceil(roundTripMs / 2));
    forward(worker, client, Math.floor(roundTripMs / 2));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    [Symbol.dispose](): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
