import { addAbortListener } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { ClientReadableStream } from '@grpc/grpc-js';
import {
  type ExecutePlanResponse,
  InterruptRequest_InterruptType as InterruptType,
} from '../../generated/spark/connect_pb.ts';
import { runBeforeSigintExit } from './sigint.ts';
import { toSparkError, isDetached, isServiceError } from './errors.ts';
import type { Heartbeat } from './heartbeat.ts';
import { ReconnectBackoff } from './reconnect-backoff.ts';
import { methods, type Transport } from './transport.ts';
import type { Plan } from '../sql/plans.ts';

const CHUNK_BYTES = 1n << 20n;
const CLEANUP_TIMEOUT_MS = 5000;
const MAX_INTERRUPT_ATTEMPTS = 30;

/** One execution of a plan on the server. It reattaches after a connection loss. */
export class Operation {
  readonly #transport: Transport;
  readonly #plan: Plan;
  readonly #backoff: ReconnectBackoff;
  readonly #heartbeat: Heartbeat;
  readonly #operationId = crypto.randomUUID();
  #call: ClientReadableStream<ExecutePlanResponse> | undefined;
  #lastResponseId: string | undefined;
  #isSent = false;
  #isEnded = false;
  #stopPromise: Promise<void> | undefined;

  constructor(transport: Transport, plan: Plan, reconnectTimeoutMs: number, heartbeat: Heartbeat) {
    this.#heartbeat = heartbeat;
    this.#transport = transport;
    this.#plan = plan;
    this.#backoff = new ReconnectBackoff(reconnectTimeoutMs);
  }

  /**
   * Yields each response once, in order. An abort or an early return interrupts the execution, and
   * so does SIGINT if `stopsOnSigint` is true.
   */
  async *readResponses(
    signal: AbortSignal,
    stopsOnSigint: boolean,
  ): AsyncGenerator<ExecutePlanResponse> {
    signal.throwIfAborted();
    const stop = (): Promise<void> => this.stop();
    using _abortListener = addAbortListener(signal, stop);
    await using _sigintHandler = stopsOnSigint ? runBeforeSigintExit(stop) : undefined;
    try {
      while (!this.#isEnded) yield* this.#attach(signal);
    } catch (error) {
      signal.throwIfAborted();
      this.#isEnded = true;
      throw await toSparkError(error, this.#transport);
    } finally {
      await stop();
    }
  }

  /** Interrupts the execution if it is running, and releases its buffered responses. */
  stop(): Promise<void> {
    return (this.#stopPromise ??= this.#stop());
  }

  /**
   * Yields the responses of one call. Spark ends each call after two minutes, and expects a
   * reattach.
   */
  async *#attach(signal: AbortSignal): AsyncGenerator<ExecutePlanResponse> {
    signal.throwIfAborted();
    const isReattach = this.#isSent;
    this.#call = isReattach ? this.#reattach() : this.#execute();
    this.#isSent = true;
    this.#heartbeat.watchOperation(this.#operationId);
    try {
      for await (const response of this.#call as AsyncIterable<ExecutePlanResponse>) {
        signal.throwIfAborted();
        this.#backoff.reset();
        this.#lastResponseId = response.responseId;
        this.#isEnded = response.responseType.case === 'resultComplete';
        if (this.#isEnded) return;
        yield response;
      }
      this.#backoff.reset();
    } catch (error) {
      if (this.#stopPromise) throw error;
      if (isReattach && this.#isPlanLost(error)) this.#isSent = false;
      else if (isDetached(error)) this.#backoff.reset();
      else await this.#backoff.waitOrThrow(error, signal);
    }
  }

  #execute(): ClientReadableStream<ExecutePlanResponse> {
    const chunking = { allowArrowBatchChunking: true, preferredArrowChunkSize: CHUNK_BYTES };
    return this.#transport.stream(methods.executePlan, {
      operationId: this.#operationId,
      plan: this.#plan,
      requestOptions: [
        { requestOption: { case: 'reattachOptions', value: { reattachable: true } } },
        { requestOption: { case: 'resultChunkingOptions', value: chunking } },
      ],
    });
  }

  #reattach(): ClientReadableStream<ExecutePlanResponse> {
    return this.#transport.stream(methods.reattachExecute, {
      operationId: this.#operationId,
      lastResponseId: this.#lastResponseId,
    });
  }

  /** Returns true if the server never received the plan, so resending cannot run it twice. */
  #isPlanLost(error: unknown): boolean {
    const isUnknownOperation =
      isServiceError(error) && error.details.includes('OPERATION_NOT_FOUND');
    return isUnknownOperation && this.#lastResponseId === undefined;
  }

  /** Ignores errors, since Spark discards an operation that has had no reader for some minutes. */
  async #stop(): Promise<void> {
    this.#heartbeat.unwatchOperation(this.#operationId);
    if (!this.#isEnded) await this.#interrupt().catch(() => {});
    this.#call?.cancel();
    const release = { case: 'releaseAll', value: {} } as const;
    const request = { operationId: this.#operationId, release };
    await this.#transport.call(methods.releaseExecute, request, CLEANUP_TIMEOUT_MS).catch(() => {});
  }

  async #interrupt(): Promise<void> {
    const request = {
      interruptType: InterruptType.OPERATION_ID,
      interrupt: { case: 'operationId', value: this.#operationId },
    } as const;
    // The interrupt can arrive before the plan, and then matches no operation.
    for (let attempt = 0; attempt < MAX_INTERRUPT_ATTEMPTS && !this.#isEnded; attempt++) {
      const hasResponse = this.#lastResponseId !== undefined;
      const response = await this.#transport.call(methods.interrupt, request, CLEANUP_TIMEOUT_MS);
      if (hasResponse || response.interruptedIds.length > 0) return;
      await setTimeout(100);
    }
  }
}
