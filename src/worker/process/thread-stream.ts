import { addAbortListener } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import {
  createSharedState,
  type ErrorKind,
  ignore,
  SharedStateIndex,
  TICK_MS,
  TsudfError,
} from '../../common/index.ts';
import type { TelemetryReport } from '../../generated/tsudf/report_pb.ts';
import { createNotice, createRedact } from '../../telemetry/index.ts';
import { StreamPort } from '../ipc/stream-port.ts';
import { formatSubject, type StreamRequest } from '../ipc/stream-request.ts';
import type {
  MessageFromThread,
  MessageToThread,
  OpenResult,
  StallReport,
} from '../ipc/thread-messages.ts';
import { log } from '../log.ts';
import { publishMetric } from '../metrics/events.ts';
import { CANCELLED } from '../protocol/errors.ts';
import { WorkTimes } from '../protocol/stream-meter.ts';
import { ReportRouter } from './report-router.ts';
import type { ThreadHandle } from './thread-handle.ts';
import { transpileShared } from './transpiler.ts';
import { Watchdog } from './watchdog.ts';

/** A thread that has not stopped by then is killed, since Spark waits 2 s for CancelResponse. */
const CANCEL_TIMEOUT_MS = 1000;

/** Supervises one stream on one thread, from the server process. Its batches go through `port`. */
export class ThreadStream {
  readonly thread: ThreadHandle;
  readonly request: StreamRequest;
  readonly port: StreamPort<MessageFromThread, MessageToThread>;
  readonly reports: ReportRouter;
  readonly workTimes: WorkTimes = new WorkTimes();
  readonly #state = createSharedState();
  readonly #watchdog: Watchdog;
  readonly #started = Promise.withResolvers<boolean>();
  readonly #opened = Promise.withResolvers<OpenResult>();
  readonly #ended = Promise.withResolvers<void>();
  readonly #cleanUp = new DisposableStack();
  #isCancelled = false;

  constructor(thread: ThreadHandle, request: StreamRequest, signal: AbortSignal) {
    const { port1, port2 } = new MessageChannel();
    this.thread = thread;
    this.request = request;
    this.port = new StreamPort(port1, (message) => this.#onMessage(message));
    this.reports = new ReportRouter(request.logsLocally ? undefined : this.port);
    this.#watchdog = new Watchdog({
      thread,
      state: this.#state,
      timeout: request.stallTimeout,
      isMethodCall: request.methodName !== undefined,
      sendPing: () => this.port.post({ type: 'ping' }),
      isBackPressured: () => this.port.queuedBatchCount > 0,
      onWarning: (predicate, report) => this.#warn(predicate, report),
      onTimeout: (predicate, report) => this.kill(predicate, 'user', report),
    });
    this.opened.catch(ignore);
    this.#cleanUp.use(this.#watchdog);
    this.#cleanUp.use(
      setInterval(() => Atomics.add(this.#state, SharedStateIndex.tick, 1), TICK_MS),
    );
    this.#cleanUp.use(addAbortListener(signal, () => this.#cancel()));
    const redact = createRedact(Object.values(request.secrets));
    thread.onExit = (cause) => this.kill(`lost its thread (${redact(cause)})`, 'worker');
    thread.startStream({ request, port: port2, state: this.#state });
  }

  /** Resolves to true when the thread starts the stream, or to false if the stream ends first. */
  get started(): Promise<boolean> {
    return this.#started.promise;
  }

  /** Resolves when InitResponse can be sent, or rejects with the reason why the stream ended. */
  get opened(): Promise<OpenResult> {
    return this.#opened.promise;
  }

  /** Resolves when the thread is idle or killed. Responses may still be queued in `port`. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Kills the thread and fails the stream. The message is "Function <name> <predicate>." */
  kill(predicate: string, kind: ErrorKind = 'user', stall?: StallReport): void {
    this.port.dispatchPending();
    if (this.port.isClosed) return;
    const message = `${this.#formatSubject()} ${predicate}.`;
    // The worker's own log is not the session's, so it does not receive the input's values.
    log.warn(message);
    const udf = this.#getRunningName();
    const { lines = '', context } = stall?.input ?? {};
    const notice = createNotice({ level: 'ERROR', message, context, udf, countsAsError: true });
    this.#publishStats(notice);
    if (!this.request.logsLocally) this.reports.add(notice);
    this.#killThread(
      new TsudfError(kind, message + lines, { traceback: stall?.stack || undefined }),
    );
  }

  #onMessage(message: MessageFromThread | { type: 'batch' }): void {
    switch (message.type) {
      case 'batch':
        return this.#watchdog.recordProgress();
      case 'report':
        this.#publishStats(message.report);
        return this.reports.add(message.report);
      case 'traffic':
        this.workTimes.add(message.traffic);
        return publishMetric(message);
      case 'pong':
        this.#started.resolve(true);
        return this.#watchdog.recordPong();
      case 'transpile':
        return void transpileShared(message.source, message.options).then(
          (code) => this.port.post({ type: 'transpiled', code }),
          (error: TsudfError) => this.port.post({ type: 'transpileFailed', error: error.toData() }),
        );
      case 'opened':
        return this.#opened.resolve(message.result);
      case 'done':
        this.thread.isReusable &&= message.isReusable;
        return this.#end(message.error && TsudfError.fromData(message.error));
    }
  }

  #publishStats({ stats }: TelemetryReport): void {
    // The thread measures its memory only between calls. This process also does so during a call.
    for (const entry of stats) {
      entry.peakMemoryBytes = Math.max(entry.peakMemoryBytes, this.thread.streamPeakBytes);
    }
    if (stats.length > 0) publishMetric({ type: 'stats', stats });
  }

  #warn(predicate: string, { input }: StallReport): void {
    const message = `${this.#formatSubject()} ${predicate}`;
    const udf = this.#getRunningName();
    this.reports.add(createNotice({ level: 'WARNING', message, context: input?.context, udf }));
  }

  #cancel(): void {
    if (this.port.isClosed) return;
    this.#isCancelled = true;
    this.port.cancel();
    Atomics.store(this.#state, SharedStateIndex.cancelled, 1);
    this.port.post({ type: 'cancel' });
    const onTimeout = (): void => {
      this.port.dispatchPending();
      if (!this.port.isClosed) this.#killThread(undefined);
    };
    this.#cleanUp.use(setTimeout(onTimeout, CANCEL_TIMEOUT_MS));
  }

  #killThread(error: TsudfError | undefined): void {
    publishMetric({ type: 'threadKilled' });
    this.thread.kill();
    this.#end(error);
  }

  #end(error: TsudfError | undefined): void {
    const reason = this.#isCancelled ? CANCELLED : error;
    this.#cleanUp.dispose();
    this.thread.onExit = undefined;
    this.port.close();
    this.port.endReceiving(reason);
    this.#started.resolve(false);
    this.#opened.reject(reason);
    this.#ended.resolve();
  }

  /** Returns the SQL name of the running call, or `undefined` if that cannot be determined. */
  #getRunningName(): string | undefined {
    const { sqlNames } = this.request;
    return sqlNames[sqlNames.length === 1 ? 0 : Atomics.load(this.#state, SharedStateIndex.call)];
  }

  #formatSubject(): string {
    const name = this.#getRunningName();
    return formatSubject(name ? [name] : this.request.sqlNames, this.request.methodName);
  }
}
