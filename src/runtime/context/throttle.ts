// Decides when a stream's calls may start: after a `Retry-After`, and within a rate limit. The
// clock and timer are imported because a test may replace the globals with fake timers.
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CallPolicy } from '../../sdk/functions/index.ts';
import { getRetryAfterMs, MAX_RETRY_AFTER_MS } from '../../sdk/retry/index.ts';

const MAX_TIMER_MS = 2 ** 31 - 1;

export class Throttle {
  readonly #signal: AbortSignal;
  /**
   * The time of each function's next rate-limit slot, which all of its calls in the stream share.
   */
  readonly #nextSlotTimes = new Map<CallPolicy, number>();
  #pausedUntil = 0;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  get isPaused(): boolean {
    return this.#pausedUntil !== 0 && this.pauseMs > 0;
  }

  /** The time until the pause ends. It is negative if there is no pause. */
  get pauseMs(): number {
    return this.#pausedUntil - performance.now();
  }

  /**
   * Pauses calls for the `Retry-After` of `thrown`, and returns that delay in milliseconds, or 0 if
   * there is none. A delay over `MAX_RETRY_AFTER_MS` starts no pause.
   */
  applyRetryAfter(thrown: unknown): number {
    const delayMs = getRetryAfterMs(thrown) ?? 0;
    if (delayMs > 0 && delayMs <= MAX_RETRY_AFTER_MS) {
      this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + delayMs);
    }
    return delayMs;
  }

  async waitUntilResumed(): Promise<void> {
    while (this.isPaused) await this.sleepUntil(this.#pausedUntil);
  }

  /** Waits for the end of any pause, and for a slot of `policy.maxCallsPerSecondPerTask`. */
  async waitForSlot(policy: CallPolicy): Promise<void> {
    const intervalMs = 1000 / (policy.maxCallsPerSecondPerTask ?? Infinity);
    do {
      const nextSlotTime = this.#nextSlotTimes.get(policy) ?? 0;
      const slotTime = Math.max(performance.now(), nextSlotTime, this.#pausedUntil);
      this.#nextSlotTimes.set(policy, slotTime + intervalMs);
      await this.sleepUntil(slotTime);
    } while (this.isPaused);
  }

  /** Loops because a timer can fire before `time`. */
  async sleepUntil(time: number): Promise<void> {
    for (let remainingMs; (remainingMs = time - performance.now()) > 0;) {
      await sleep(Math.min(remainingMs, MAX_TIMER_MS), undefined, { signal: this.#signal });
    }
  }
}
