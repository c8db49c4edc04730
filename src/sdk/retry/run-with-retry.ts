import { TASK_KEY, type TaskGlobal } from '../functions/task.ts';
import { createIntegerRule, findUnknownOptions } from '../functions/validate.ts';
import { runAttempts, runWithTimeout, type StartTimer } from './policy.ts';

export interface RetryOptions {
  /** The number of additional attempts after a failure. The default is 3. */
  retries?: number | undefined;
  /** The time limit for one attempt. */
  timeoutMs?: number | undefined;
  /** Ends the attempts when it aborts. Inside a task, `task().signal` also does. */
  signal?: AbortSignal | undefined;
}

export interface RetryAttempt {
  /** 0 for the first attempt, and incremented for each retry. */
  readonly attempt: number;
  /** Aborts when the attempt exceeds `timeoutMs`, or when the attempts are cancelled. */
  readonly signal: AbortSignal;
}

/** Connects `runWithRetry` to the task that calls it. */
export interface RetryHost {
  readonly startTimer: StartTimer;
  /** Like `startTimer`, for a delay between attempts, which is not a stall. */
  readonly startBackoff: StartTimer;
  /** Returns the time in milliseconds for which a `Retry-After` still delays the task's calls. */
  getPauseMs(): number;
  recordFailure(thrown: unknown): void;
  recordRetry(): void;
  /** Runs `action` with `signal` as `task().signal`. */
  runWithSignal<T>(signal: AbortSignal, action: () => T): T;
}

/** The runtime stores the function that returns the current host on `globalThis` under this key. */
export const RETRY_HOST_KEY: unique symbol = Symbol.for('tsudf.retryHost');

export interface RetryHostGlobal {
  [RETRY_HOST_KEY]?: () => RetryHost | undefined;
}

const DEFAULT_RETRIES = 3;

const startTimer: StartTimer = (callback, delayMs) => {
  const timer = setTimeout(callback, delayMs);
  return () => clearTimeout(timer);
};

/** The host outside a task, such as in a web app that imports the module. */
const standaloneHost: RetryHost = {
  startTimer,
  startBackoff: startTimer,
  getPauseMs: () => 0,
  recordFailure() {},
  recordRetry() {},
  runWithSignal: (_, action) => action(),
};

/**
 * Calls `action` until it succeeds, with the backoff and the HTTP rules of a function's `retries`
 * option. Rejects with the first failure that is not retried.
 */
export async function runWithRetry<T>(
  action: (attempt: RetryAttempt) => T | PromiseLike<T>,
  options: RetryOptions = {},
): Promise<T> {
  checkArguments(action, options);
  const { retries = DEFAULT_RETRIES, timeoutMs } = options;
  const host = (globalThis as RetryHostGlobal)[RETRY_HOST_KEY]?.() ?? standaloneHost;
  const signal = combineSignals(options.signal, (globalThis as TaskGlobal)[TASK_KEY]?.()?.signal);
  const runAttempt = (attempt: number): T | PromiseLike<T> => {
    const invoke = (attemptSignal: AbortSignal): T | PromiseLike<T> =>
      host.runWithSignal(attemptSignal, () => action({ attempt, signal: attemptSignal }));
    if (timeoutMs === undefined) return invoke(signal);
    return runWithTimeout(invoke, timeoutMs, signal, host.startTimer);
  };
  return runAttempts(runAttempt, retries, {
    async waitForSlot() {
      signal.throwIfAborted();
      for (let pauseMs; (pauseMs = host.getPauseMs()) > 0;) await sleep(pauseMs, signal, host);
    },
    recordFailure(thrown) {
      signal.throwIfAborted();
      host.recordFailure(thrown);
    },
    waitForRetry(delayMs) {
      host.recordRetry();
      return sleep(delayMs, signal, host);
    },
  });
}

function checkArguments(action: unknown, options: RetryOptions): void {
  if (typeof action !== 'function' || typeof options !== 'object' || options === null) {
    throw new TypeError(
      'runWithRetry takes a function and an object of options, such as runWithRetry(() => fetch(url), { retries: 5 }).',
    );
  }
  const [problem] = findUnknownOptions(['retries', 'timeoutMs', 'signal'], options);
  if (problem) throw new TypeError(`runWithRetry: ${problem}`);
  createIntegerRule(0)(options.retries, 'runWithRetry: retries');
  createIntegerRule(1)(options.timeoutMs, 'runWithRetry: timeoutMs');
}

function combineSignals(...optionalSignals: (AbortSignal | undefined)[]): AbortSignal {
  const signals = optionalSignals.filter((signal) => signal !== undefined);
  return signals.length === 1 ? signals[0]! : AbortSignal.any(signals);
}

function sleep(delayMs: number, signal: AbortSignal, host: RetryHost): Promise<void> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => {
      stopTimer();
      reject(signal.reason);
    };
    const stopTimer = host.startBackoff(() => {
      signal.removeEventListener('abort', onAbort);
      resolve();
    }, delayMs);
    signal.addEventListener('abort', onAbort);
  });
}
