// Decides whether a row's error fails the task, from `onError` and `maxErrorsPerTask`.
import type { TsudfError } from '../../common/index.ts';
import type { ErrorPolicy } from '../../sdk/functions/index.ts';
import { MAX_RETRY_AFTER_MS } from '../../sdk/retry/index.ts';
import type { CallContext } from '../context/call-context.ts';
import type { ReadInput } from '../context/input-text.ts';

export class RowErrorHandler {
  readonly #context: CallContext;
  readonly #policy: ErrorPolicy;
  #errorCount = 0;

  constructor(context: CallContext, policy: ErrorPolicy) {
    this.#context = context;
    this.#policy = policy;
  }

  /** Counts and logs `thrown`. Returns the error that fails the task, unless the task continues. */
  handleError(thrown: unknown, readInput: ReadInput): TsudfError | undefined {
    const context = this.#context;
    const { onError, maxErrorsPerTask = Infinity } = this.#policy;
    const failTask = (reason: string): TsudfError =>
      context.recordFailure(thrown, `Function ${context.sqlName} ${reason}`, readInput);
    if (onError === 'fail') return context.recordFailure(thrown, undefined, readInput);
    if (++this.#errorCount > maxErrorsPerTask)
      return failTask(`has more errors than maxErrorsPerTask (${maxErrorsPerTask}). It last`);
    const delayMs = context.throttle.applyRetryAfter(thrown);
    if (delayMs > MAX_RETRY_AFTER_MS) {
      // Continuing would send every remaining row to a server that rejects it.
      const [delay, limit] = [Math.ceil(delayMs / 1000), MAX_RETRY_AFTER_MS / 1000];
      return failTask(`received a Retry-After of ${delay} s, over the limit of ${limit} s. It`);
    }
    context.recordHandledError(thrown, readInput);
    return undefined;
  }
}
