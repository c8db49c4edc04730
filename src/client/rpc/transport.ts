import {
  create,
  type DescMethod,
  type DescMethodServerStreaming,
  type DescMethodUnary,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import {
  type ChannelOptions,
  Client,
  type ClientReadableStream,
  credentials,
  Metadata,
} from '@grpc/grpc-js';
import { SparkConnectService } from '../../generated/spark/connect_pb.ts';
import type { Address } from './address.ts';

export const methods: typeof SparkConnectService.method = SparkConnectService.method;

/** Certificates and keys in PEM format. Without `ca`, Node's root certificates are trusted. */
export interface TlsOptions {
  ca?: string | Uint8Array;
  cert?: string | Uint8Array;
  key?: string | Uint8Array;
}

/**
 * Spark buffers only the last 10 MB of a result for resending. A reattach therefore succeeds only
 * if less than that was in flight when the connection dropped.
 */
const RECEIVE_WINDOW_BYTES = 4 * 2 ** 20;
const UNARY_TIMEOUT_MS = 120_000;

/** The gRPC channel of one session. It adds `identity` and the headers to every request. */
export class Transport {
  readonly target: string;
  readonly identity: {
    sessionId: string;
    userContext: { userId: string };
    clientType: string;
    /**
     * If this is set, a server that has lost the session fails the call instead of creating an
     * empty session.
     */
    clientObservedServerSideSessionId?: string;
  };
  readonly #client: Client;
  readonly #metadata = new Metadata();

  constructor(address: Address, tls?: TlsOptions) {
    this.target = address.target;
    this.identity = {
      sessionId: address.sessionId ?? crypto.randomUUID(),
      userContext: { userId: address.userId ?? getDefaultUserId() },
      clientType: `${address.userAgent ?? 'tsudf'} node/${process.versions.node}`,
    };
    for (const [key, value] of address.headers) this.#metadata.set(key, value);
    if (address.token) this.#metadata.set('authorization', `Bearer ${address.token}`);
    const [ca, key, cert] = [tls?.ca, tls?.key, tls?.cert].map((pem) =>
      pem ? Buffer.from(pem) : null,
    );
    const channelCredentials =
      address.tls || tls ? credentials.createSsl(ca, key, cert) : credentials.createInsecure();
    this.#client = new Client(
      `dns:${address.target}`,
      channelCredentials,
      getChannelOptions(address),
    );
  }

  call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    timeoutMs: number = UNARY_TIMEOUT_MS,
  ): Promise<MessageShape<O>> {
    const options = { deadline: Date.now() + timeoutMs };
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(
        ...this.#buildCallArguments(method, request),
        options,
        (error, response) => (error ? reject(error) : resolve(response as MessageShape<O>)),
      );
    });
  }

  stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: MessageInitShape<I>,
  ): ClientReadableStream<MessageShape<O>> {
    const call = this.#client.makeServerStreamRequest(...this.#buildCallArguments(method, request));
    // A cancelled call emits an error after its reader has removed its listeners.
    return call.on('error', () => {}) as ClientReadableStream<MessageShape<O>>;
  }

  close(): void {
    this.#client.close();
  }

  #buildCallArguments(method: DescMethod, request: object) {
    const bytes = toBinary(method.input, create(method.input, { ...this.identity, ...request }));
    return [
      `/${method.parent.typeName}/${method.name}`,
      (message: Buffer) => message,
      (response: Buffer) => fromBinary(method.output, response),
      Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength),
      this.#metadata,
    ] as const;
  }
}

/** Returns the same default as PySpark, so that both clients can open one session by its id. */
function getDefaultUserId(): string {
  return process.env.SPARK_USER ?? process.env.USER ?? '';
}

function getChannelOptions({ keepalive, isLoopback }: Address): ChannelOptions {
  return {
    'grpc.max_receive_message_length': -1,
    'grpc-node.flow_control_window': RECEIVE_WINDOW_BYTES,
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': 2000,
    'grpc.service_config_disable_resolution': 1,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': Number(!isLoopback),
    ...(keepalive && {
      'grpc.keepalive_time_ms': keepalive.timeMs,
      'grpc.keepalive_timeout_ms': keepalive.timeoutMs,
      'grpc.keepalive_permit_without_calls': Number(keepalive.withoutCalls),
    }),
  };
}
