// Applies `timeoutMs` to a synchronous function, which blocks the event loop and so every timer.
import { performance } from 'node:perf_hooks';
import { isAsyncFunction } from 'node:util/types';
import { createContext, Script } from 'node:vm';
import { debugSettings, isThenable } from '../../common/index.ts';
import type { AnyRun } from '../../sdk/functions/index.ts';
import { createTimeoutError } from '../../sdk/retry/index.ts';

/** A first call often loads a library, which an interruption would leave partly initialized. */
const MIN_FIRST_INTERRUPT_MS = 1000;

// With this file's name, the script's stack frame is not taken for user code.
const script = new Script('action()', { filename: import.meta.filename });
let sandbox: { action?: (() => void) | undefined } | undefined;

/**
 * Returns `run`, interrupted after `timeoutMs`. `vm` starts a watchdog thread for each call, so a
 * function that has returned a promise is left to the timer of its `RetryRunner`.
 */
export function limitSyncTime(run: AnyRun, timeoutMs: number | undefined): AnyRun {
  if (timeoutMs === undefined || debugSettings || isAsyncFunction(run)) return run;
  let returnsPromises = false;
  let interruptMs = Math.max(timeoutMs, MIN_FIRST_INTERRUPT_MS);
  return (...args) => {
    if (returnsPromises) return run(...args);
    const outcome = runInterruptibly(() => run(...args), interruptMs);
    interruptMs = timeoutMs;
    if (outcome && 'thrown' in outcome) throw outcome.thrown;
    returnsPromises = isThenable(outcome?.result);
    if (outcome && (returnsPromises || outcome.elapsedMs <= timeoutMs)) return outcome.result;
    throw createTimeoutError(timeoutMs);
  };
}

type Outcome = { result: unknown; elapsedMs: number } | { thrown: unknown };

/** Returns `undefined` if `action` was interrupted. */
function runInterruptibly(action: () => unknown, timeoutMs: number): Outcome | undefined {
  let outcome: Outcome | undefined;
  sandbox ??= createContext({});
  sandbox.action = () => {
    const startTime = performance.now();
    try {
      outcome = { result: action(), elapsedMs: performance.now() - startTime };
    } catch (thrown) {
      outcome = { thrown };
    }
  };
  try {
    script.runInContext(sandbox, { timeout: timeoutMs });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
  } finally {
    sandbox.action = undefined;
  }
  return outcome;
}
