import { create, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { TsudfError } from '../../common/index.ts';
import {
  UdfWorker,
  type WorkerRequest,
  WorkerRequestSchema,
  WorkerResponseSchema,
} from '../../generated/spark/udf_worker_pb.ts';
import type { RpcChannel, SupervisorApi } from '../ipc/supervisor-rpc.ts';
import { executeStream, type OpenStream } from '../protocol/execute-stream.ts';
import { type GrpcMethod, GrpcStatusError, readUnaryRequest } from './grpc-server.ts';

/** Spark's `UdfWorker` service. */
export class WorkerService {
  readonly #openStream: OpenStream;
  readonly #supervisor: RpcChannel<SupervisorApi>;
  /** For each open stream, the controller that interrupts it and a promise of its end. */
  readonly #streams = new Map<AbortController, Promise<void>>();

  constructor(openStream: OpenStream, supervisor: RpcChannel<SupervisorApi>) {
    this.#openStream = openStream;
    this.#supervisor = supervisor;
  }

  get streamCount(): number {
    return this.#streams.size;
  }

  getMethods(): GrpcMethod[] {
    const { execute, manage } = UdfWorker.method;
    return [
      { descriptor: execute, handle: (requests, { signal }) => this.#execute(requests, signal) },
      { descriptor: manage, handle: (requests) => this.#manage(requests) },
    ];
  }

  interruptStreams(): void {
    const error = new TsudfError('worker', 'The worker was shut down.');
    for (const interrupt of this.#streams.keys()) interrupt.abort(error);
  }

  async waitUntilIdle(): Promise<void> {
    while (this.#streams.size > 0) await Promise.all(this.#streams.values());
  }

  async *#execute(
    requests: AsyncIterable<Uint8Array>,
    callSignal: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    const interrupt = new AbortController();
    const ended = Promise.withResolvers<void>();
    callSignal.addEventListener('abort', () => interrupt.abort(callSignal.reason));
    this.#streams.set(interrupt, ended.promise);
    try {
      yield* executeStream(requests, this.#openStream, interrupt.signal);
    } finally {
      this.#streams.delete(interrupt);
      ended.resolve();
    }
  }

  async *#manage(requests: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const request = await readUnaryRequest(WorkerRequestSchema, requests);
    const manage = await this.#handleManageRequest(request);
    yield toBinary(WorkerResponseSchema, create(WorkerResponseSchema, { manage }));
  }

  async #handleManageRequest({
    manage,
  }: WorkerRequest): Promise<NonNullable<MessageInitShape<typeof WorkerResponseSchema>['manage']>> {
    switch (manage.case) {
      case 'heartbeat': {
        const metrics = await this.#supervisor.getHeartbeatMetrics();
        return { case: 'heartbeat', value: { metrics } };
      }
      case 'shutdown': {
        const cancel = manage.value.cancelSessions ?? false;
        const sessionsSettled = await this.#supervisor.shutDown(cancel);
        return { case: 'shutdown', value: { sessionsSettled } };
      }
      default:
        throw new GrpcStatusError('UNIMPLEMENTED', 'Unknown kind of WorkerRequest.');
    }
  }
}
