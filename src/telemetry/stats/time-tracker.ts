import { getHeapStatistics } from 'node:v8';

export type Phase = 'user' | 'convert' | 'wait';

/** The times of one function. If `sqlName` is '', they are those of work for all the functions. */
export class CallTimings {
  readonly sqlName: string;
  cpuMs = 0;
  userMs = 0;
  convertMs = 0;
  /** The innermost span is last. */
  readonly openSpans: Span[] = [];

  constructor(sqlName: string) {
    this.sqlName = sqlName;
  }
}

export interface Span {
  readonly timings: CallTimings;
  readonly phase: Phase;
}

export interface ResourceUsage {
  cpuMs: number;
  userMs: number;
  convertMs: number;
  peakMemoryBytes: number;
}

export function getThreadCpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

// Sampling CPU time and memory costs microseconds. It must be frequent only if several functions
// share the thread, to divide the CPU time among them.
const SAMPLE_INTERVAL_MS = 20;
const SHARED_SAMPLE_INTERVAL_MS = 1;

/** Divides a thread's time among spans, which may nest and overlap. */
export class TimeTracker {
  /** Receives the time outside any function's span. */
  readonly sharedTimings: CallTimings = new CallTimings('');
  readonly #allTimings = [this.sharedTimings];
  readonly #openSpans: Span[] = [];
  #hasSeveralCalls = false;
  #lastRecordTime = performance.now();
  #lastSampleIndex = 0;
  #lastCpuMs = getThreadCpuMs();
  #peakMemoryBytes = 0;

  /** The timings of the function that is using the thread now. */
  get running(): CallTimings {
    const span = this.#openSpans.findLast(
      ({ timings }) => timings.openSpans.at(-1)?.phase !== 'wait',
    );
    return span?.timings ?? this.sharedTimings;
  }

  addCall(sqlName: string): CallTimings {
    const timings = new CallTimings(sqlName);
    this.#hasSeveralCalls = this.#allTimings.push(timings) > 2;
    return timings;
  }

  beginSpan(timings: CallTimings, phase: Phase): Span {
    const span = { timings, phase };
    this.#openSpans.push(span);
    timings.openSpans.push(span);
    return span;
  }

  endSpan(span: Span): void {
    removeSpan(this.#openSpans, span);
    removeSpan(span.timings.openSpans, span);
  }

  /** Returns true if another function has begun a span since the innermost one of `timings`. */
  isPreempted(timings: CallTimings): boolean {
    if (!this.#hasSeveralCalls || timings.openSpans.length === 0) return false;
    return this.#openSpans.at(-1)!.timings !== timings;
  }

  /** Makes the innermost span of `timings` the latest of all open spans. */
  resumeSpan(timings: CallTimings): void {
    const span = timings.openSpans.at(-1)!;
    removeSpan(this.#openSpans, span);
    this.#openSpans.push(span);
  }

  /** Adds the time since the previous call to the open spans. Call it before any span changes. */
  recordElapsedTime(now: number): void {
    const elapsedMs = now - this.#lastRecordTime;
    for (const timings of this.#allTimings) {
      const phase = timings.openSpans.at(-1)?.phase;
      if (phase === 'user') timings.userMs += elapsedMs;
      else if (phase === 'convert') timings.convertMs += elapsedMs;
    }
    this.#lastRecordTime = now;
    // Samples follow a fixed grid, so that a short span after a long one is not charged for both.
    const intervalMs = this.#hasSeveralCalls ? SHARED_SAMPLE_INTERVAL_MS : SAMPLE_INTERVAL_MS;
    const sampleIndex = Math.floor(now / intervalMs);
    if (sampleIndex !== this.#lastSampleIndex) this.#sampleCpuAndMemory();
    this.#lastSampleIndex = sampleIndex;
  }

  /** Returns each function's usage since the previous call, with an equal part of `sharedTimings`. */
  takeUsage(): Map<string, ResourceUsage> {
    this.#sampleCpuAndMemory();
    const shared = this.sharedTimings;
    const calls = this.#allTimings.slice(1);
    const entries = calls.map(({ sqlName, cpuMs, userMs, convertMs }): [string, ResourceUsage] => [
      sqlName,
      {
        cpuMs: cpuMs + shared.cpuMs / calls.length,
        userMs,
        convertMs: convertMs + shared.convertMs / calls.length,
        peakMemoryBytes: this.#peakMemoryBytes,
      },
    ]);
    for (const timings of this.#allTimings) timings.cpuMs = timings.userMs = timings.convertMs = 0;
    return new Map(entries);
  }

  #sampleCpuAndMemory(): void {
    const cpuMs = getThreadCpuMs();
    this.running.cpuMs += cpuMs - this.#lastCpuMs;
    this.#lastCpuMs = cpuMs;
    const { used_heap_size, external_memory } = getHeapStatistics();
    this.#peakMemoryBytes = Math.max(this.#peakMemoryBytes, used_heap_size + external_memory);
  }
}

function removeSpan(spans: Span[], span: Span): void {
  if (spans.at(-1) === span) spans.pop();
  else spans.splice(spans.lastIndexOf(span), 1);
}
