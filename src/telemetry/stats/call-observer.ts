import type { CallStats } from '../../generated/tsudf/report_pb.ts';
import type { FunctionLog } from '../logs/function-log.ts';
import { getErrorFields, summarizeThrown, toLoggedError } from '../logs/thrown-values.ts';
import type { Phase } from './time-tracker.ts';

/**
 * Counts and times one function of a stream. The counters are reset at each report, so only add
 * to them.
 *
 * Each `time…` method runs `action` and times it, until its promise settles if it returns one. The
 * spans may nest, in which case the innermost counts, and they may overlap. Each costs about 1 µs,
 * so wrap a batch and not a row.
 */
export interface CallObserver {
  rowsIn: number;
  rowsOut: number;
  /** Rows or calls that failed after all retries, whether or not that failed the task. */
  errorCount: number;
  retryCount: number;
  /** Input batches of the stages that call this function. */
  batchCount: number;
  /** Calls with the same arguments as an earlier call. They are counted only if `isProfiled`. */
  repeatedRowCount: number;
  readonly isProfiled: boolean;
  /** For module loading, `setup` and `run`. Output from `action` is logged under this function. */
  timeUserCode<T>(action: () => T): T;
  /** For conversion between Arrow columns and JavaScript values. */
  timeConversion<T>(action: () => T): T;
  /** Inside `timeUserCode`: excludes a wait for input or for the client from the function's time. */
  timeWait<T>(action: () => T): T;
  /** Inside `timeUserCode`, after an await: this function is running again. It is very cheap. */
  markResumed(): void;
  /**
   * Logs a thrown value with its class and stack. Above the log's rate limit it is very cheap, and
   * does not call `getContext`.
   */
  logError(error: unknown, level?: 'WARNING' | 'ERROR', getContext?: GetContext): void;
}

type GetContext = () => Record<string, string>;

interface SpanTimer {
  timeSpan<T>(phase: Phase, action: () => T): T;
  resumeSpan(): void;
}

export class CallRecorder implements CallObserver {
  rowsIn = 0;
  rowsOut = 0;
  errorCount = 0;
  retryCount = 0;
  batchCount = 0;
  repeatedRowCount = 0;
  readonly isProfiled: boolean;
  readonly #log: FunctionLog;
  readonly #timer: SpanTimer;

  constructor(log: FunctionLog, timer: SpanTimer, isProfiled: boolean) {
    this.isProfiled = isProfiled;
    this.#log = log;
    this.#timer = timer;
  }

  timeUserCode<T>(action: () => T): T {
    return this.#timer.timeSpan('user', action);
  }

  timeConversion<T>(action: () => T): T {
    return this.#timer.timeSpan('convert', action);
  }

  timeWait<T>(action: () => T): T {
    return this.#timer.timeSpan('wait', action);
  }

  markResumed(): void {
    this.#timer.resumeSpan();
  }

  logError(error: unknown, level: 'WARNING' | 'ERROR' = 'ERROR', getContext?: GetContext): void {
    this.#log.write(level, () => {
      const context = getContext?.();
      return {
        logger: 'tsudf',
        message: summarizeThrown(error),
        // The size limit drops the last entries, and an error's own property must not replace one.
        context: { ...context, ...getErrorFields(error), ...context },
        error: toLoggedError(error),
      };
    });
  }

  /** Returns the counts since the previous call, and resets them. */
  takeCounts(): Pick<
    CallStats,
    'rowsIn' | 'rowsOut' | 'errors' | 'retries' | 'batches' | 'repeatedRows'
  > {
    const repeatedRows = this.repeatedRowCount;
    this.repeatedRowCount = 0;
    const { rowsIn, rowsOut, errorCount: errors, retryCount: retries, batchCount: batches } = this;
    this.rowsIn = this.rowsOut = this.errorCount = this.retryCount = this.batchCount = 0;
    return { rowsIn, rowsOut, errors, retries, batches, repeatedRows };
  }
}
