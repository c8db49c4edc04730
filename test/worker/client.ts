// A gRPC client of the worker. It validates nothing, so that tests can violate the protocol.
import {
  create,
  type DescMessage,
  type DescService,
  fromBinary,
  type MessageInitShape,
  toBinary,
} from '@bufbuild/protobuf';
import {
  type ChannelCredentials,
  Client,
  type ClientDuplexStream,
  credentials,
  Metadata,
} from '@grpc/grpc-js';
import {
  type ExecutionError,
  type ExecutionMetrics,
  type InitSchema,
  type UdfRequestSchema,
  type UdfResponse,
  UdfWorker,
  type WorkerRequestSchema,
  type WorkerResponse,
} from '../../src/generated/spark/udf_worker_pb.ts';

export type Request = MessageInitShape<typeof UdfRequestSchema>;
export type Init = Omit<MessageInitShape<typeof InitSchema>, '$typeName'>;

export interface StreamResponse {
  kind: 'init' | 'data' | 'error' | 'finish' | 'cancel' | 'end';
  data?: Uint8Array;
  /** Set if the response has an error. */
  errorKind?: 'user' | 'worker' | 'protocol';
  message?: string;
  traceback?: string;
  errorClass?: string;
  executionMetrics?: ExecutionMetrics;
}

const createControlRequest = (name: string, value: object) =>
  ({ request: { case: 'control', value: { control: { case: name, value } } } }) as Request;
export const createInit = (fields: Init) =>
  createControlRequest('init', {
    protocolVersion: 1,
    dataFormat: 1,
    udf: { format: 'any' },
    ...fields,
  });
export const createChunk = (data: Uint8Array, last?: boolean) =>
  createControlRequest('payload', { data, last });
export const createDataRequest = (data: Uint8Array): Request => ({
  request: { case: 'data', value: { data } },
});
export const FINISH = createControlRequest('finish', {});
export const CANCEL = createControlRequest('cancel', {});

export interface WorkerClientOptions {
  /** The service whose message schemas are used. */
  service?: DescService;
  token?: string;
  credentials?: ChannelCredentials;
}

/** One connection to a worker. */
export class WorkerClient implements Disposable {
  readonly grpcClient: Client;
  readonly #service: DescService;
  readonly #metadata = new Metadata();

  constructor(address: string, options: WorkerClientOptions = {}) {
    this.#service = options.service ?? UdfWorker;
    if (options.token) this.#metadata.set('authorization', `Bearer ${options.token}`);
    this.grpcClient = new Client(address, options.credentials ?? credentials.createInsecure(), {
      'grpc.max_receive_message_length': -1,
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_http_proxy': 0,
      'grpc.enable_retries': 0,
      'grpc-node.flow_control_window': 4 * 2 ** 20,
      'grpc.initial_reconnect_backoff_ms': 50,
    });
  }

  openStream(...requests: (Request | Buffer)[]): ClientStream {
    const { input, output } = this.#service.method.execute!;
    const path = `/${this.#service.typeName}/Execute`;
    const call = this.grpcClient.makeBidiStreamRequest(
      path,
      createEncoder(input),
      createDecoder(output),
      this.#metadata,
    );
    return new ClientStream(call).send(...requests);
  }

  async manage(manage: MessageInitShape<typeof WorkerRequestSchema>['manage']) {
    return ((await this.callUnary(this.#service, 'manage', { manage })) as WorkerResponse).manage;
  }

  async getHeartbeatMetrics(): Promise<Record<string, number>> {
    const { value } = await this.manage({ case: 'heartbeat', value: {} });
    const { metrics } = value as { metrics: Record<string, string> };
    return Object.fromEntries(Object.entries(metrics).map(([key, text]) => [key, Number(text)]));
  }

  callUnary(service: DescService, method: string, request: object): Promise<unknown> {
    const { name, input, output } = service.method[method]!;
    return new Promise((resolve, reject) => {
      this.grpcClient.makeUnaryRequest(
        `/${service.typeName}/${name}`,
        createEncoder(input),
        createDecoder(output),
        request,
        this.#metadata,
        (error, response) => (error ? reject(error) : resolve(response)),
      );
    });
  }

  [Symbol.dispose]() {
    this.grpcClient.close();
  }
}

export class ClientStream {
  readonly call: ClientDuplexStream<object, unknown>;
  readonly #responses: AsyncIterator<UdfResponse>;

  constructor(call: ClientDuplexStream<object, unknown>) {
    this.call = call.on('error', () => {});
    this.#responses = call[Symbol.asyncIterator]();
  }

  /** A Buffer is sent unchanged. */
  send(...requests: (Request | Buffer)[]): this {
    for (const request of requests) this.call.write(request);
    return this;
  }

  /** Throws on a gRPC error status. */
  async next(): Promise<StreamResponse> {
    const { done, value } = await this.#responses.next();
    if (done) return { kind: 'end' };
    const { response } = value;
    if (response.case === 'data') return { kind: 'data', data: response.value.data };
    const { case: kind, value: body } = response.value!.control;
    if (kind === 'finish' || kind === 'cancel') this.call.end();
    const { data, error, executionMetrics } = body as Partial<StreamResponse> & {
      error?: ExecutionError;
    };
    return {
      kind: kind!,
      data,
      executionMetrics,
      errorKind: error?.kind.case,
      ...error?.kind.value,
    };
  }

  /** Reads the remaining responses, and sends the Cancel that the protocol requires after an error. */
  async readToEnd(): Promise<StreamResponse[]> {
    const responses: StreamResponse[] = [];
    for (let response = await this.next(); response.kind !== 'end'; response = await this.next()) {
      responses.push(response);
      if (response.errorKind && response.kind !== 'cancel') this.send(CANCEL);
    }
    return responses;
  }
}

/** Returns a list such as ['init', 'data', 'error:user', 'cancel']. */
export function summarizeResponses(responses: StreamResponse[]): string[] {
  return responses.map(({ kind, errorKind }) => (errorKind ? `${kind}:${errorKind}` : kind));
}

function createEncoder(schema: DescMessage) {
  return (message: object): Buffer =>
    Buffer.isBuffer(message)
      ? message
      : Buffer.from(toBinary(schema, create(schema, message as {})));
}

export function createDecoder(schema: DescMessage) {
  return (bytes: Buffer): unknown => fromBinary(schema, bytes);
}
