// Runs one call of a scalar or vector function with its timeout, retries and rate limit.
// The clock is imported because a test may replace the global with a fake one.
import { performance } from 'node:perf_hooks';
import { isThenable, raceWithAbort } from '../../common/index.ts';
import { ValueError } from '../../converters/index.ts';
import type { CallPolicy } from '../../sdk/functions/index.ts';
import { type RetryHooks, runAttempts, runWithTimeout } from '../../sdk/retry/index.ts';
import type { CallContext } from '../context/call-context.ts';
import { startTimer } from '../context/retry-host.ts';
import { runWithSignal } from '../context/task.ts';

type ResultCallback = (result: unknown) => void;

export function needsRetryRunner(policy: CallPolicy): boolean {
  const { timeoutMs, retries, maxCallsPerSecondPerTask } = policy;
  return timeoutMs !== undefined || retries > 0 || maxCallsPerSecondPerTask !== undefined;
}

/** Like `RetryRunner.run`, for one attempt. The caller must be inside `runUserCode`. */
export function callOnce(
  invoke: () => unknown,
  onResult: ResultCallback,
  signal?: AbortSignal,
): Promise<void> | void {
  const result = invoke();
  if (!isThenable(result)) return onResult(result);
  const handled = Promise.resolve(result).then((value) =>
    signal?.aborted ? undefined : onResult(value),
  );
  return signal ? raceWithAbort(handled, signal) : handled;
}

export class RetryRunner {
  readonly #context: CallContext;
  readonly #policy: CallPolicy;
  readonly #hooks: RetryHooks;

  constructor(context: CallContext, policy: CallPolicy) {
    const { monitor, observer, throttle } = context;
    this.#context = context;
    this.#policy = policy;
    this.#hooks = {
      waitForSlot: () => throttle.waitForSlot(policy),
      recordFailure(thrown) {
        monitor.throwIfStopped();
        throttle.applyRetryAfter(thrown);
        // Another attempt would return the same refused value.
        if (thrown instanceof ValueError) throw thrown;
      },
      waitForRetry(delayMs) {
        observer.retryCount++;
        return throttle.sleepUntil(performance.now() + delayMs);
      },
    };
  }

  /**
   * Passes the result of `invoke` to `onResult` immediately, before another call can mutate it.
   * Returns a promise only if it cannot complete synchronously.
   */
  run(invoke: () => unknown, onResult: ResultCallback): Promise<void> | void {
    const runAttempt = (): Promise<void> | void => this.#runAttempt(invoke, onResult);
    if (!needsRetryRunner(this.#policy)) return runAttempt();
    return runAttempts(runAttempt, this.#policy.retries, this.#hooks);
  }

  #runAttempt(invoke: () => unknown, onResult: ResultCallback): Promise<void> | void {
    const context = this.#context;
    const { timeoutMs } = this.#policy;
    context.monitor.throwIfStopped();
    if (timeoutMs === undefined) return context.runUserCode(() => callOnce(invoke, onResult));
    const runWithin = (signal: AbortSignal): Promise<void> | void =>
      context.runUserCode(() => runWithSignal(signal, () => callOnce(invoke, onResult, signal)));
    return runWithTimeout(runWithin, timeoutMs, context.monitor.signal, startTimer);
  }
}
