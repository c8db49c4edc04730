// Connects the SDK's `runWithRetry` to the call that uses it. The timers are imported because a
// test may replace the globals with fake timers.
import { clearTimeout, setInterval, setTimeout } from 'node:timers';
import { debugSettings, ignore, SharedStateIndex, TICK_MS } from '../../common/index.ts';
import type { RetryHost, StartTimer } from '../../sdk/retry/index.ts';
import type { CallObserver } from '../../telemetry/index.ts';
import type { ExecutionMonitor } from './monitor.ts';
import { runWithSignal } from './task.ts';
import type { Throttle } from './throttle.ts';

/** Starts the timer of a `timeoutMs`, which does not apply while a debugger may pause the call. */
export const startTimer: StartTimer = (callback, delayMs) => {
  if (debugSettings) return ignore;
  const timer = setTimeout(callback, delayMs);
  return () => clearTimeout(timer);
};

export function createRetryHost(
  { state }: ExecutionMonitor,
  throttle: Throttle,
  observer: CallObserver,
): RetryHost {
  return {
    startTimer,
    startBackoff(callback, delayMs) {
      // A backoff may be longer than the stall timeout, so it reports progress while it lasts.
      const interval = setInterval(() => state[SharedStateIndex.progress]!++, TICK_MS);
      const timer = setTimeout(() => (interval.close(), callback()), delayMs);
      return () => (interval.close(), clearTimeout(timer));
    },
    getPauseMs: () => throttle.pauseMs,
    recordFailure: (thrown) => void throttle.applyRetryAfter(thrown),
    recordRetry: () => void observer.retryCount++,
    runWithSignal,
  };
}
