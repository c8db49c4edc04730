// The retry policy of `runWithRetry`, and of the `retries` and `timeoutMs` options of a function.
import { getRetryAfterMs, isBadRequest } from './http-failure.ts';

const INITIAL_BACKOFF_MS = 200;
const MAX_BACKOFF_MS = 30_000;
/** A failure with a longer `Retry-After` is not retried. */
export const MAX_RETRY_AFTER_MS = 15 * 60_000;

/** How the caller of `runAttempts` waits. Each method may throw, which ends the attempts. */
export interface RetryHooks {
  /** Runs before each attempt. */
  waitForSlot(): Promise<void> | void;
  /** Runs after each failed attempt, whether or not it is retried. */
  recordFailure(thrown: unknown): void;
  waitForRetry(delayMs: number): Promise<void>;
}

/** Calls `callback` after `delayMs`, unless the function that it returns is called first. */
export type StartTimer = (callback: () => void, delayMs: number) => () => void;

/** Calls `runAttempt` until it succeeds, and rethrows the first failure that is not retried. */
export async function runAttempts<T>(
  runAttempt: (attempt: number) => T | PromiseLike<T>,
  retries: number,
  hooks: RetryHooks,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    await hooks.waitForSlot();
    try {
      return await runAttempt(attempt);
    } catch (thrown) {
      hooks.recordFailure(thrown);
      const delayMs = attempt < retries ? getRetryDelayMs(thrown, attempt) : undefined;
      if (delayMs === undefined) throw thrown;
      await hooks.waitForRetry(delayMs);
    }
  }
}

/** Returns the delay before a retry in milliseconds, or `undefined` if a retry would not help. */
function getRetryDelayMs(thrown: unknown, attempt: number): number | undefined {
  const retryable = (thrown as { retryable?: unknown } | undefined)?.retryable;
  if (typeof retryable === 'boolean' ? !retryable : isBadRequest(thrown)) return undefined;
  const retryAfterMs = getRetryAfterMs(thrown) ?? 0;
  if (retryAfterMs > MAX_RETRY_AFTER_MS) return undefined;
  const jitter = 0.5 + Math.random() / 2;
  return retryAfterMs + Math.min(INITIAL_BACKOFF_MS * 2 ** attempt, MAX_BACKOFF_MS) * jitter;
}

export function createTimeoutError(timeoutMs: number): Error {
  const error = new Error(`The call took more than its timeoutMs of ${timeoutMs}.`);
  return Object.assign(error, { name: 'TimeoutError', code: 'ETIMEDOUT' });
}

/**
 * Passes `action` a signal that aborts after `timeoutMs` or with `parentSignal`. The result rejects
 * at that moment, even if `action` ignores the signal.
 */
export async function runWithTimeout<T>(
  action: (signal: AbortSignal) => T | PromiseLike<T>,
  timeoutMs: number,
  parentSignal: AbortSignal,
  startTimer: StartTimer,
): Promise<T> {
  const controller = new AbortController();
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const abort = (reason: unknown): void => {
    reject(reason);
    controller.abort(reason);
  };
  const onParentAbort = (): void => abort(parentSignal.reason);
  parentSignal.throwIfAborted();
  parentSignal.addEventListener('abort', onParentAbort);
  const stopTimer = startTimer(() => abort(createTimeoutError(timeoutMs)), timeoutMs);
  try {
    new Promise<T>((resolveAction) => resolveAction(action(controller.signal))).then(
      resolve,
      reject,
    );
    return await promise;
  } finally {
    stopTimer();
    parentSignal.removeEventListener('abort', onParentAbort);
  }
}
