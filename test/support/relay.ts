import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, type TlsOptions } from 'node:tls';

/** Starts a TCP proxy for a local Spark, whose connections a test can drop. It can terminate TLS. */
export async function startRelay(sparkUrl: string, tls?: TlsOptions) {
  const [target, port] = /(?<=^sc:\/\/)[^:]+:(\d+)/.exec(sparkUrl)!;
  const sockets = new Set<Socket>();
  const state = { bytesFromSpark: 0, connectionCount: 0, dropAtNextRequest: false };
  const dropConnections = () => sockets.forEach((socket) => socket.destroy());
  const forwardConnection = (client: Socket) => {
    const spark = connect(Number(port), '127.0.0.1');
    state.connectionCount++;
    for (const [socket, peer] of [
      [client, spark],
      [spark, client],
    ]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => peer.destroy());
    }
    client.on('data', (data) => {
      if (state.dropAtNextRequest) dropConnections();
      else spark.write(data);
      state.dropAtNextRequest = false;
    });
    spark.on('data', (data) => (state.bytesFromSpark += data.length)).pipe(client);
  };
  const server = tls
    ? createTlsServer({ ...tls, ALPNProtocols: ['h2'] }, forwardConnection)
    : createServer(forwardConnection);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    dropConnections();
  };
  const url = sparkUrl.replace(
    target,
    `${tls ? 'localhost' : '127.0.0.1'}:${server.address().port}`,
  );
  return { url, state, dropConnections, close, [Symbol.dispose]: close };
}
