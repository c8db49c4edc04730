import type { ExecutePlanResponse } from '../generated/spark/connect_pb.ts';
import { SparkError } from './errors.ts';
import { Credentials } from './pipeline/credentials.ts';
import type { DataLocation } from './pipeline/options.ts';
import { type MonitorOptions, StreamingQuery } from './pipeline/streaming-query.ts';
import type { QueryOptions } from './query.ts';
import { toSparkError } from './rpc/errors.ts';
import type { Heartbeat } from './rpc/heartbeat.ts';
import { Operation } from './rpc/operation.ts';
import { ReconnectBackoff } from './rpc/reconnect-backoff.ts';
import { readArrowStreams } from './rpc/responses.ts';
import { methods, type Transport } from './rpc/transport.ts';
import { SessionSettings } from './settings.ts';
import { type Plan, toStreamCommand } from './sql/plans.ts';
import { encodeSetResult, parseSecretAssignment } from './sql/secrets.ts';

/** Runs the plans of one session, and ends those that are running when the session closes. */
export class PlanRunner {
  readonly sessionId: string;
  readonly settings: SessionSettings;
  readonly #transport: Transport;
  readonly #heartbeat: Heartbeat;
  readonly #reconnectTimeoutMs: number;
  readonly #credentials = new Credentials();
  readonly #closeController = new AbortController();
  readonly #runningOperations = new Set<Operation>();
  readonly #runningStreams = new Set<StreamingQuery>();

  constructor(transport: Transport, heartbeat: Heartbeat, reconnectTimeoutMs: number) {
    this.sessionId = transport.identity.sessionId;
    this.#transport = transport;
    this.#heartbeat = heartbeat;
    this.#reconnectTimeoutMs = reconnectTimeoutMs;
    this.settings = new SessionSettings((operation) =>
      this.#callWithRetry(() => transport.call(methods.config, { operation })),
    );
  }

  get isClosed(): boolean {
    return this.#closeController.signal.aborted;
  }

  /** Runs a user's statement, and yields its result as Arrow IPC streams. */
  async *runStatement(plan: Plan, options: QueryOptions): AsyncGenerator<Uint8Array> {
    const assignment = parseSecretAssignment(plan);
    if (assignment) {
      options.signal?.throwIfAborted();
      await this.settings.set(assignment.key, assignment.value);
      return yield encodeSetResult(assignment);
    }
    // A SqlCommand returns at least one batch if the statement is a command. If it returns none,
    // the statement is a query, and has not run.
    const command = toStreamCommand(plan);
    const streams = command ? await Array.fromAsync(this.#readResult(command, options)) : [];
    yield* streams.length > 0 ? streams : this.#readResult(plan, options);
  }

  /** Runs `plan`, and discards its result. */
  async runCommand(plan: Plan, options: QueryOptions = {}): Promise<void> {
    await Array.fromAsync(this.#readResult(plan, options));
  }

  /** Runs `plan`, which starts a streaming query. */
  async startStream(plan: Plan, options: MonitorOptions): Promise<StreamingQuery> {
    options.signal?.throwIfAborted();
    // An interrupt could leave a query running whose id is unknown. Its monitor handles an abort.
    const responses = await Array.fromAsync(this.#readResponses(plan, undefined));
    const [queryId] = responses.flatMap(({ responseType: { case: name, value } }) =>
      name === 'writeStreamOperationStartResult' ? [value.queryId] : [],
    );
    const stream: StreamingQuery = new StreamingQuery(queryId!, options, {
      // The stream has its own SIGINT handler, which sends a command.
      send: (command, signal) => Array.fromAsync(this.#readResponses(command, signal, false)),
      onTerminated: () => this.#runningStreams.delete(stream),
    });
    this.#runningStreams.add(stream);
    return stream;
  }

  /** Call this before sending a plan that contains `location`. */
  addCredentials(location: DataLocation): void {
    this.#credentials.add(location);
  }

  /** Fails running and later plans with `reason`. */
  abort(reason: SparkError): void {
    this.#closeController.abort(reason);
  }

  async close(): Promise<void> {
    // Spark stops a session's streaming queries when it is released, but a shared one is not.
    await Promise.all([...this.#runningStreams].map((stream) => stream.stopQuietly()));
    this.abort(new SparkError('The session is closed.'));
    await Promise.all([...this.#runningOperations].map((operation) => operation.stop()));
  }

  #readResult(plan: Plan, { signal, onProgress }: QueryOptions): AsyncGenerator<Uint8Array> {
    return readArrowStreams(this.#readResponses(plan, signal), onProgress);
  }

  async *#readResponses(
    plan: Plan,
    signal: AbortSignal | undefined,
    stopsOnSigint = true,
  ): AsyncGenerator<ExecutePlanResponse> {
    const operation = new Operation(
      this.#transport,
      plan,
      this.#reconnectTimeoutMs,
      this.#heartbeat,
    );
    const signals = [...(signal ? [signal] : []), this.#closeController.signal];
    this.#runningOperations.add(operation);
    try {
      yield* operation.readResponses(AbortSignal.any(signals), stopsOnSigint);
    } catch (error) {
      throw await this.#credentials.redactError(error);
    } finally {
      this.#runningOperations.delete(operation);
    }
  }

  async #callWithRetry<T>(call: () => Promise<T>): Promise<T> {
    const { signal } = this.#closeController;
    const backoff = new ReconnectBackoff(this.#reconnectTimeoutMs);
    try {
      for (;;) {
        signal.throwIfAborted();
        const response = await call().catch((error) => backoff.waitOrThrow(error, signal));
        if (response) return response;
      }
    } catch (error) {
      throw await toSparkError(error, this.#transport);
    }
  }
}
