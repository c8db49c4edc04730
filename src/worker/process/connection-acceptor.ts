import type { Socket } from 'node:net';
import { type ConnectionInjector, type Server, ServerCredentials } from '@grpc/grpc-js';
import type { TlsFiles } from '../config/settings.ts';
import { MAX_TIMER_MS } from '../timeout.ts';

/** An HTTP/2 server with one set of TLS files, and its open connections. */
interface Endpoint {
  readonly injector: ConnectionInjector;
  readonly tls: TlsFiles | undefined;
  readonly connections: Set<Promise<unknown>>;
}

/** Passes each connection to gRPC with the TLS files that are current when it arrives. */
export class ConnectionAcceptor {
  readonly #server: Server;
  readonly #endpoints = new Set<Endpoint>();
  #current: Endpoint;

  constructor(server: Server, tls: TlsFiles | undefined) {
    this.#server = server;
    this.#current = this.#addEndpoint(tls);
  }

  accept(socket: Socket): void {
    const endpoint = this.#current;
    const closed = new Promise((resolve) => socket.once('close', resolve));
    endpoint.connections.add(closed);
    void closed.then(() => {
      endpoint.connections.delete(closed);
      this.#removeIfUnused(endpoint);
    });
    endpoint.injector.injectConnection(socket);
  }

  /** Running streams continue. If the client CA has changed, connected clients get GOAWAY. */
  setTls(tls: TlsFiles | undefined): void {
    this.#current = this.#addEndpoint(tls);
    for (const endpoint of this.#endpoints) {
      if (String(endpoint.tls?.clientCa) !== String(tls?.clientCa))
        endpoint.injector.drain(MAX_TIMER_MS);
      this.#removeIfUnused(endpoint);
    }
  }

  async waitUntilClosed(): Promise<void> {
    await Promise.all(this.#endpoints.values().flatMap(({ connections }) => connections));
  }

  #addEndpoint(tls: TlsFiles | undefined): Endpoint {
    const injector = this.#server.createConnectionInjector(createCredentials(tls));
    const endpoint = { injector, tls, connections: new Set<Promise<unknown>>() };
    this.#endpoints.add(endpoint);
    return endpoint;
  }

  #removeIfUnused(endpoint: Endpoint): void {
    if (endpoint === this.#current || endpoint.connections.size > 0) return;
    this.#endpoints.delete(endpoint);
    endpoint.injector.destroy();
  }
}

function createCredentials(tls: TlsFiles | undefined): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  const pair = { cert_chain: tls.cert, private_key: tls.key };
  return ServerCredentials.createSsl(tls.clientCa ?? null, [pair], tls.clientCa !== undefined);
}
