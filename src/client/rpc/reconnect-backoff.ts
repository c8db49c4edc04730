import { setTimeout } from 'node:timers/promises';
import { isConnectionLoss } from './errors.ts';

/** Delays retries after a connection loss, for at most `timeoutMs` in total. */
export class ReconnectBackoff {
  readonly #timeoutMs: number;
  #disconnectedAtMs: number | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  reset(): void {
    this.#disconnectedAtMs = undefined;
  }

  /**
   * Waits before the next attempt. Throws `error` if it is not retryable or the timeout has
   * expired.
   */
  async waitOrThrow(error: unknown, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#disconnectedAtMs ??= Date.now();
    const elapsedMs = Date.now() - this.#disconnectedAtMs;
    if (!isConnectionLoss(error) || elapsedMs >= this.#timeoutMs) throw error;
    await setTimeout(Math.min(25 + elapsedMs / 2, 2000), undefined, { signal }).catch(() =>
      signal.throwIfAborted(),
    );
  }
}
