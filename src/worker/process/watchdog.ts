import { debugSettings, NO_CALL, SharedStateIndex } from '../../common/index.ts';
import { formatSeconds } from '../config/units.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import { STALL_REPORT_KEY, type StallReport } from '../ipc/thread-messages.ts';
import { evaluateInThread } from './inspector.ts';
import type { ThreadHandle } from './thread-handle.ts';

const MAX_WARNING_DELAY_MS = 60_000;
const STALL_REPORT_TIMEOUT_MS = 2000;

/** Each `predicate` completes a message whose subject is the function. */
export interface WatchdogOptions {
  thread: ThreadHandle;
  state: Int32Array;
  timeout: StreamRequest['stallTimeout'];
  /** True for a method that the driver calls, which has no rows. */
  isMethodCall: boolean;
  sendPing(): void;
  /** Returns true if the client has unread responses, so that the thread may be waiting for it. */
  isBackPressured(): boolean;
  onWarning(predicate: string, report: StallReport): void;
  onTimeout(predicate: string, report: StallReport): void;
}

/** Detects a thread that finishes no row although it is not waiting for the client. */
export class Watchdog implements Disposable {
  readonly #options: WatchdogOptions;
  readonly #timer: NodeJS.Timeout;
  readonly #intervalMs: number;
  #lastProgress = 0;
  /** Counted in intervals, not by the clock, so that a pause of the whole machine is not a stall. */
  #stalledMs = 0;
  #hasWarned = false;
  #isPingPending = false;

  constructor(options: WatchdogOptions) {
    this.#options = options;
    this.#intervalMs = Math.min(Math.max(options.timeout.durationMs / 10, 10), 1000);
    this.#timer = setInterval(() => this.#checkThread(), this.#intervalMs);
  }

  recordPong(): void {
    this.#isPingPending = false;
  }

  recordProgress(): void {
    this.#stalledMs = 0;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  #checkThread(): void {
    if (debugSettings) return;
    const { durationMs } = this.#options.timeout;
    const warningDelayMs = Math.min(durationMs / 3, MAX_WARNING_DELAY_MS);
    this.#stalledMs = this.#pollIsStalled() ? this.#stalledMs + this.#intervalMs : 0;
    if (this.#stalledMs > durationMs) {
      clearInterval(this.#timer);
      void this.#reportTimeout();
    } else if (!this.#hasWarned && this.#stalledMs >= warningDelayMs) {
      this.#hasWarned = true;
      void this.#reportWarning(this.#stalledMs);
    }
  }

  #pollIsStalled(): boolean {
    const { state, sendPing, isBackPressured } = this.#options;
    const previousProgress = this.#lastProgress;
    this.#lastProgress = Atomics.load(state, SharedStateIndex.progress);
    // A ping without a pong reveals a loop outside any call, such as one in a timer.
    const isBlocked = this.#isPingPending;
    if (!isBlocked) sendPing();
    this.#isPingPending = true;
    const isInCall = Atomics.load(state, SharedStateIndex.call) !== NO_CALL && !isBackPressured();
    return this.#lastProgress === previousProgress && (isInCall || isBlocked);
  }

  async #reportWarning(stalledMs: number): Promise<void> {
    const report = await this.#getStallReport();
    const predicate = this.#options.isMethodCall ? 'has not returned' : 'has finished no row';
    this.#options.onWarning(
      `${predicate} for ${formatSeconds(stalledMs)}.\n${report.stack}`.trim(),
      report,
    );
  }

  async #reportTimeout(): Promise<void> {
    const { timeout, isMethodCall, onTimeout } = this.#options;
    const report = await this.#getStallReport();
    const { stack } = report;
    const frames = stack.split('\n');
    const userFrame = frames.find((frame) => !frame.includes('node_modules/')) ?? frames[0]!;
    const location = stack
      ? `It is stuck ${userFrame.trim()}`
      : 'It is waiting for a promise that does not settle, or for a call that blocks';
    const limit = `${formatSeconds(timeout.durationMs)} (${timeout.setting})`;
    const predicate = isMethodCall ? 'did not return within' : 'finished no row for';
    onTimeout(`${predicate} ${limit}. ${location}`, report);
  }

  async #getStallReport(): Promise<StallReport> {
    // The absolute sourceURL keeps the expression's own frame from being taken for user code.
    const expression = `globalThis[Symbol.for('${STALL_REPORT_KEY}')]()//# sourceURL=/watchdog`;
    const json = await evaluateInThread(this.#options.thread, expression, STALL_REPORT_TIMEOUT_MS);
    return typeof json === 'string' ? JSON.parse(json) : { stack: '' };
  }
}
