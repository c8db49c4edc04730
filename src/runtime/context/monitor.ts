import { setMaxListeners } from 'node:events';
import { NO_CALL, SharedStateIndex } from '../../common/index.ts';
import type { ExecutionHost } from '../contract.ts';

/** A row-wise call sends its results so far after this many ticks, so that a LIMIT can stop it. */
const TIME_SLICE_TICKS = 3;

/** Publishes the running call and its progress for the watchdog, and detects cancellation. */
export class ExecutionMonitor {
  readonly state: Int32Array;
  readonly #hostSignal: AbortSignal;
  readonly #controller = new AbortController();
  /** For each call index, the number of its actions that have started and not ended. */
  readonly #activeCounts: number[] = [];
  readonly #onHostAbort = (): void => this.#controller.abort(this.#hostSignal.reason);

  constructor({ state, signal }: ExecutionHost) {
    this.state = state;
    this.#hostSignal = signal;
    // Each call in flight may add a listener.
    setMaxListeners(0, this.signal);
    signal.addEventListener('abort', this.#onHostAbort);
    if (signal.aborted) this.#onHostAbort();
  }

  /** Aborts when the execution is cancelled, fails or ends. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  adjustActiveCount(callIndex: number, delta: number): void {
    if (this.signal.aborted) return;
    const counts = this.#activeCounts;
    const count = (counts[callIndex] = (counts[callIndex] ?? 0) + delta);
    this.state[SharedStateIndex.call] =
      count > 0 ? callIndex : counts.findLastIndex((otherCount) => otherCount > 0);
    if (delta < 0) this.state[SharedStateIndex.progress]!++;
  }

  /** Returns the tick at which a time slice that starts now ends. */
  getDeadlineTick(): number {
    return this.state[SharedStateIndex.tick]! + TIME_SLICE_TICKS;
  }

  hasReached(deadlineTick: number): boolean {
    return this.state[SharedStateIndex.tick]! >= deadlineTick;
  }

  /** Counts one row, and throws if the execution has been cancelled. */
  recordProgress(): void {
    this.state[SharedStateIndex.progress]!++;
    if (this.state[SharedStateIndex.cancelled] !== 0) this.throwIfStopped();
  }

  /**
   * Checks the shared flag first, because a busy thread does not receive the host's abort event.
   */
  get isStopped(): boolean {
    if (this.state[SharedStateIndex.cancelled] !== 0) this.stop('The query was cancelled.');
    return this.signal.aborted;
  }

  throwIfStopped(): void {
    if (this.isStopped) throw this.signal.reason;
  }

  stop(reason: string): void {
    if (this.signal.aborted) return;
    this.#hostSignal.removeEventListener('abort', this.#onHostAbort);
    this.state[SharedStateIndex.call] = NO_CALL;
    this.#controller.abort(new DOMException(reason, 'AbortError'));
  }
}
