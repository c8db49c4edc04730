// Only this file and connection-acceptor.ts import grpc-js. Other files define a method as a
// function from serialized requests to serialized responses.
import { hash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import type { ServerOptions } from 'node:http2';
import { setDefaultHighWaterMark } from 'node:stream';
import {
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageShape,
} from '@bufbuild/protobuf';
import { Server, type ServerDuplexStream, status } from '@grpc/grpc-js';
import { ignore } from '../../common/index.ts';
import type { ProcessConfig } from '../config/settings.ts';
import { CANCELLED } from '../protocol/errors.ts';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';
import { ConnectionAcceptor } from './connection-acceptor.ts';

const STREAM_WINDOW_BYTES = 4 * 2 ** 20;
const CONNECTION_WINDOW_BYTES = 64 * 2 ** 20;
const MAX_FRAME_BYTES = 2 ** 20;
/**
 * Node closes a connection that exceeds this rate of RST_STREAM frames, by default 33. But grpc-java
 * resets every stream whose status arrives before it has half-closed, which is about half of them.
 */
const MAX_RESETS_PER_SECOND = 10_000;

export interface GrpcCallContext {
  /** Aborts with `CANCELLED` when the call has ended or its connection drops. */
  signal: AbortSignal;
  isAuthorized: boolean;
}

export interface GrpcMethod {
  descriptor: DescMethod;
  /** If true, callers without the token also reach `handle`, which must not read their requests. */
  allowsAnonymous?: boolean;
  handle(requests: AsyncIterable<Uint8Array>, context: GrpcCallContext): AsyncIterable<Uint8Array>;
}

/** A method throws this to end its call with the status `code`. */
export class GrpcStatusError extends Error {
  readonly code: status;

  constructor(code: keyof typeof status, message: string) {
    super(message);
    this.code = status[code];
  }
}

type GrpcCall = ServerDuplexStream<Uint8Array, Uint8Array>;
type ReadTokenDigest = () => Promise<Uint8Array | undefined>;

export class GrpcServer {
  readonly connections: ConnectionAcceptor;
  readonly #server: Server;

  constructor(methods: GrpcMethod[], config: ProcessConfig, readTokenDigest: ReadTokenDigest) {
    // By default grpc-js would queue 16 messages of any size in each direction.
    setDefaultHighWaterMark(true, 1);
    this.#server = new Server({
      'grpc.enable_channelz': 0,
      'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
      // Keepalive pings detect a client that the network has cut off, which frees its threads.
      ...(config.isTcp && {
        'grpc.keepalive_time_ms': 20_000,
        'grpc.keepalive_timeout_ms': 30_000,
      }),
    });
    setHttp2Options(this.#server);
    for (const method of methods) {
      const path = `/${method.descriptor.parent.typeName}/${method.descriptor.name}`;
      const handler = (call: GrpcCall): void =>
        void handleCall(call, method, config.requiresToken ? readTokenDigest : undefined);
      // A unary method looks the same on the wire, and 'bidi' lets the token check precede any read.
      this.#server.register(path, handler, toBuffer, (bytes) => bytes, 'bidi');
    }
    this.connections = new ConnectionAcceptor(this.#server, config.tls);
  }

  /** Sends GOAWAY, and resolves when every connection has closed. */
  close(): Promise<void> {
    // The callback of `tryShutdown` does not wait for injected connections.
    this.#server.tryShutdown(ignore);
    return this.connections.waitUntilClosed();
  }
}

export async function readUnaryRequest<Schema extends DescMessage>(
  schema: Schema,
  requests: AsyncIterable<Uint8Array>,
): Promise<MessageShape<Schema>> {
  for await (const bytes of requests) {
    try {
      return fromBinary(schema, bytes);
    } catch {
      break;
    }
  }
  throw new GrpcStatusError('INVALID_ARGUMENT', `The request is not a ${schema.name}.`);
}

async function handleCall(
  call: GrpcCall,
  method: GrpcMethod,
  readTokenDigest: ReadTokenDigest | undefined,
): Promise<void> {
  const controller = new AbortController();
  const { signal } = controller;
  call.once('cancelled', () => controller.abort(CANCELLED));
  try {
    const isAuthorized = !readTokenDigest || (await hasValidToken(call, readTokenDigest));
    if (!isAuthorized && !method.allowsAnonymous) {
      throw new GrpcStatusError('UNAUTHENTICATED', 'The bearer token is missing or wrong.');
    }
    // By default, leaving the loop would destroy the call before its status is sent.
    const requests = call.iterator({ destroyOnReturn: false });
    for await (const response of method.handle(requests, { signal, isAuthorized })) {
      // The loop continues after the connection drops, so that the method can clean up.
      if (signal.aborted || call.write(response)) continue;
      await once(call, 'drain', { signal }).catch(ignore);
    }
    call.end();
  } catch (error) {
    const code = error instanceof GrpcStatusError ? error.code : status.INTERNAL;
    // An unpaired surrogate in a status message would crash the process.
    call.emit('error', { code, details: (error as Error).message.slice(0, 1024).toWellFormed() });
  }
}

async function hasValidToken(call: GrpcCall, readTokenDigest: ReadTokenDigest): Promise<boolean> {
  const [header = ''] = call.metadata.get('authorization');
  const [, token = ''] = /^bearer +(.*)$/i.exec(String(header)) ?? [];
  const tokenDigest = token ? await readTokenDigest() : undefined;
  return tokenDigest !== undefined && timingSafeEqual(hash('sha256', token, 'buffer'), tokenDigest);
}

/** A grpc-js server has no option for the reset rate, and ignores the one for its 64 KiB window. */
function setHttp2Options(server: Server): void {
  const { commonServerOptions } = server as unknown as { commonServerOptions: ServerOptions };
  Object.assign(commonServerOptions, {
    settings: { initialWindowSize: STREAM_WINDOW_BYTES, maxFrameSize: MAX_FRAME_BYTES },
    connectionWindowSize: CONNECTION_WINDOW_BYTES,
    streamResetBurst: MAX_RESETS_PER_SECOND,
    streamResetRate: MAX_RESETS_PER_SECOND,
  });
}

function toBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
