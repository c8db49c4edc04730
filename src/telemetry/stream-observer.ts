import { AsyncLocalStorage } from 'node:async_hooks';
import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { enableTemporalInspection } from '../common/index.ts';
import {
  ProfileMode,
  type StackFrame,
  type TelemetryReport,
  TelemetryReportSchema,
} from '../generated/tsudf/report_pb.ts';
import { FunctionLog } from './logs/function-log.ts';
import { captureOutput, type LogWriter } from './logs/output-capture.ts';
import type { Profile, Recording } from './profiling/profiler.ts';
import { startRecording } from './profiling/thread-profiler.ts';
import { createRedact, type Redact } from './redaction/redact.ts';
import { type CallObserver, CallRecorder } from './stats/call-observer.ts';
import { type CallTimings, type Phase, type Span, TimeTracker } from './stats/time-tracker.ts';
import { type Traffic, TrafficCounter } from './stats/traffic.ts';

export interface ObserveOptions {
  /** Called immediately for each log record, and periodically with statistics and profiles. */
  post: (report: TelemetryReport) => void;
  /** Called whenever statistics are posted. */
  onTraffic?: (traffic: Traffic) => void;
  /** All streams of one thread must have the same mode. */
  profile?: ProfileMode | undefined;
  /** If true, the thread runs only this stream, so all of the thread's output belongs to it. */
  ownsThread?: boolean;
  /** The values to redact from logs, errors and profiles. */
  secrets?: Iterable<string>;
}

/** Collects the logs, statistics and profile of one stream. */
export interface StreamObserver {
  readonly redact: Redact;
  getCallObserver(sqlName: string): CallObserver;
  /** Times work for all calls, such as parsing a batch, and divides the time equally among them. */
  timeConversion<T>(action: () => T): T;
  recordInputBatch(byteCount: number): void;
  /** Pass `batchMs`, the input batch's processing time, with the last response for that batch. */
  recordResponse(byteCount: number, batchMs?: number): void;
  /** Posts the last report. Call it before the stream's error or terminator is sent. */
  end(): void;
}

const STATS_INTERVAL_MS = 500;
const PROFILE_INTERVAL_MS = 5000;
const DISCARDING_LOG: LogWriter = { write(): void {} };

/** The stream and the function that scheduled the running code. */
const origin = new AsyncLocalStorage<{ stream: StreamRecorder; sqlName: string }>();
/** The latest stream with `ownsThread`. */
let threadOwner: StreamRecorder | undefined;
let isCapturingOutput = false;

/** Call it before the stream's modules load. */
export async function observeStream(options: ObserveOptions): Promise<StreamObserver> {
  if (!isCapturingOutput) captureOutput(findCurrentLog);
  isCapturingOutput = true;
  enableTemporalInspection();
  const recording = await startRecording(options.profile ?? ProfileMode.OFF);
  const stream = new StreamRecorder(options, recording);
  if (options.ownsThread) threadOwner = stream;
  return stream;
}

function findCurrentLog(): LogWriter | undefined {
  const { stream, sqlName } = origin.getStore() ?? {};
  if (stream?.isOpen) return stream.findLog(sqlName);
  // A timer or a socket from `setup` keeps the origin of a stream that has ended. Between streams
  // its output is discarded: no client can read it, and users' data must not reach the worker's log.
  return threadOwner && (threadOwner.isOpen ? threadOwner.findLog(sqlName) : DISCARDING_LOG);
}

class StreamRecorder implements StreamObserver {
  isOpen = true;
  readonly redact: Redact;
  readonly #options: ObserveOptions;
  readonly #recording: Recording | undefined;
  readonly #tracker = new TimeTracker();
  readonly #traffic = new TrafficCounter();
  readonly #calls = new Map<string, CallRecorder>();
  readonly #logs = new Map<string, FunctionLog>();
  #lastStatsTime = performance.now();
  #lastProfileTime = this.#lastStatsTime;

  constructor(options: ObserveOptions, recording: Recording | undefined) {
    this.redact = createRedact(options.secrets ?? []);
    this.#options = options;
    this.#recording = recording;
  }

  getCallObserver(sqlName: string): CallObserver {
    return this.#calls.getOrInsertComputed(sqlName, () => {
      const timings = this.#tracker.addCall(sqlName);
      const store = { stream: this, sqlName };
      return new CallRecorder(
        this.#getLog(sqlName),
        {
          timeSpan: (phase, action) =>
            this.#timeSpan(
              timings,
              phase,
              phase === 'user' ? () => origin.run(store, action) : action,
            ),
          resumeSpan: () => this.#resumeSpan(timings),
        },
        this.#recording !== undefined,
      );
    });
  }

  timeConversion<T>(action: () => T): T {
    return this.#timeSpan(this.#tracker.sharedTimings, 'convert', action);
  }

  recordInputBatch(byteCount: number): void {
    this.#traffic.addInputBatch(byteCount);
    this.#recording?.markInputStart();
  }

  recordResponse(byteCount: number, batchMs?: number): void {
    this.#traffic.addResponse(byteCount, batchMs);
  }

  end(): void {
    if (!this.isOpen) return;
    this.#tracker.recordElapsedTime(performance.now());
    this.#postStats(Infinity);
    if (this.#recording) this.#postProfile(this.#recording.stop());
    this.isOpen = false;
  }

  /** Returns the log of `sqlName`. Output of unknown origin belongs to a stream's only function. */
  findLog(sqlName = ''): FunctionLog {
    const usesOnlyCall = !sqlName && this.#calls.size === 1;
    return this.#getLog(usesOnlyCall ? this.#calls.keys().next().value! : sqlName);
  }

  #getLog(sqlName: string): FunctionLog {
    return this.#logs.getOrInsertComputed(
      sqlName,
      () => new FunctionLog(sqlName, (record) => this.#post({ logs: [record] }), this.redact),
    );
  }

  #timeSpan<T>(timings: CallTimings, phase: Phase, action: () => T): T {
    this.#recordTimeAndReport();
    const span = this.#tracker.beginSpan(timings, phase);
    this.#updateProfiledCall();
    let result: T | undefined;
    try {
      return (result = action());
    } finally {
      if (result instanceof Promise) this.#endSpanAfter(result, span);
      else this.#endSpan(span);
    }
  }

  #endSpanAfter(promise: Promise<unknown>, span: Span): void {
    const onSettled = (): void => this.#endSpan(span);
    promise.then(onSettled, onSettled);
  }

  #endSpan(span: Span): void {
    this.#recordTimeAndReport();
    this.#tracker.endSpan(span);
    this.#updateProfiledCall();
  }

  #resumeSpan(timings: CallTimings): void {
    if (!this.#tracker.isPreempted(timings)) return;
    this.#recordTimeAndReport();
    this.#tracker.resumeSpan(timings);
    this.#updateProfiledCall();
  }

  #updateProfiledCall(): void {
    if (!this.#recording || !this.isOpen) return;
    const { sqlName } = this.#tracker.running;
    if (sqlName) this.#recording.switchTo(sqlName);
  }

  /** Records the elapsed time, and posts the statistics and the profile if they are due. */
  #recordTimeAndReport(): void {
    const now = performance.now();
    this.#tracker.recordElapsedTime(now);
    if (!this.isOpen || now - this.#lastStatsTime < STATS_INTERVAL_MS) return;
    this.#lastStatsTime = now;
    this.#postStats(now);
    if (!this.#recording || now - this.#lastProfileTime < PROFILE_INTERVAL_MS) return;
    this.#lastProfileTime = now;
    this.#postProfile(this.#recording.takeProfile());
  }

  #postProfile({ lines, stacks }: Profile): void {
    // Source text can contain a secret, and a function can be named after one.
    const { redact } = this;
    const redactFrame = (frame: StackFrame): StackFrame => ({
      ...frame,
      symbol: redact(frame.symbol),
    });
    for (const line of lines) {
      line.source = redact(line.source);
      line.frame &&= redactFrame(line.frame);
    }
    for (const stack of stacks) stack.frames = stack.frames.map(redactFrame);
    this.#post({ lines, stacks });
  }

  #postStats(now: number): void {
    for (const log of this.#logs.values()) log.reportDropped(now);
    const traffic = this.#traffic.takeTraffic();
    if (traffic) this.#options.onTraffic?.(traffic);
    const usage = this.#tracker.takeUsage();
    const stats = Array.from(this.#calls, ([udf, call]) => ({
      udf,
      ...call.takeCounts(),
      ...usage.get(udf),
    }));
    if (stats.length > 0) this.#post({ stats });
  }

  #post(report: MessageInitShape<typeof TelemetryReportSchema>): void {
    if (this.isOpen) this.#options.post(create(TelemetryReportSchema, report));
  }
}
