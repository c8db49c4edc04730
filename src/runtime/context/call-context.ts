import {
  type InputText,
  isThenable,
  maskCredentials,
  SharedStateIndex,
  TsudfError,
} from '../../common/index.ts';
import { ValueError } from '../../converters/index.ts';
import { getDefinitionSite, toUserError } from '../../modules/index.ts';
import type { Definition, Task } from '../../sdk/functions/index.ts';
import type { RetryHost } from '../../sdk/retry/index.ts';
import type { CallObserver, Redact, StreamObserver } from '../../telemetry/index.ts';
import { formatInput, type ReadInput } from './input-text.ts';
import type { ExecutionMonitor } from './monitor.ts';
import { createRetryHost } from './retry-host.ts';
import { runInTask } from './task.ts';
import type { Throttle } from './throttle.ts';

/** What the calls of one stream share. */
export interface StreamContext {
  readonly monitor: ExecutionMonitor;
  readonly observer: StreamObserver;
  readonly task: Task;
  readonly throttle: Throttle;
  /** See `ExecutionRequest.hidesValues`. */
  readonly hidesValues?: boolean | undefined;
}

/** The calls of each execution by their index, under the execution's `ExecutionHost.state`. */
const contextsByState = new WeakMap<Int32Array, CallContext[]>();

/**
 * Describes the input of the running call. It is safe to call from an interrupt, on top of the
 * function's own stack.
 */
export function describeRunningInput(state: Int32Array): InputText | undefined {
  return contextsByState.get(state)?.[state[SharedStateIndex.call]!]?.describeInput();
}

/**
 * Attributes time, logs, stalls and errors to one call of a stream. Each `run…` method covers
 * `action` until its promise settles, if it returns one.
 */
export class CallContext {
  readonly sqlName: string;
  readonly observer: CallObserver;
  readonly monitor: ExecutionMonitor;
  readonly task: Task;
  readonly throttle: Throttle;
  readonly redact: Redact;
  /** Set when the function's module has loaded. */
  definition: Definition | undefined;
  /** Reads the input that the function is working on. The call's operator sets it. */
  readRunningInput: ReadInput | undefined;
  /** True once a scalar or vector call has run asynchronously. The call's operator sets it. */
  isAsync = false;
  /** The index among the calls of all stages. */
  readonly #callIndex: number;
  readonly #retryHost: RetryHost;
  readonly #hidesValues: boolean;
  #lastFailure: TsudfError | undefined;

  constructor(stream: StreamContext, callIndex: number, sqlName: string) {
    this.#callIndex = callIndex;
    this.sqlName = sqlName;
    this.observer = stream.observer.getCallObserver(sqlName);
    this.monitor = stream.monitor;
    this.task = stream.task;
    this.throttle = stream.throttle;
    this.redact = stream.observer.redact;
    this.#retryHost = createRetryHost(this.monitor, this.throttle, this.observer);
    this.#hidesValues = stream.hidesValues ?? false;
    contextsByState.getOrInsert(this.monitor.state, [])[callIndex] = this;
  }

  runUserCode<T>(action: () => T): T {
    return runInTask(this.task, () => this.runModuleCode(action), this.#retryHost);
  }

  /** Like `runUserCode`, for a module's top-level code, which belongs to no task. */
  runModuleCode<T>(action: () => T): T {
    return this.observer.timeUserCode(() => this.#withActiveCount(1, action));
  }

  runConversion<T>(action: () => T): T {
    return this.observer.timeConversion(() => this.#withActiveCount(1, action));
  }

  /** Inside `runUserCode`, excludes a wait from the function's time and from stall detection. */
  waitForHost<T>(action: () => Promise<T>): Promise<T> {
    return this.observer.timeWait(() => this.#withActiveCount(-1, action));
  }

  /**
   * Counts and logs `thrown`, and returns the error that fails the task. If the execution has been
   * cancelled, it throws the reason for that instead.
   */
  recordFailure(
    thrown: unknown,
    subject = `Function ${this.sqlName}`,
    readInput = this.readRunningInput,
  ): TsudfError {
    this.monitor.throwIfStopped();
    if (thrown instanceof TsudfError && (thrown.kind !== 'user' || thrown === this.#lastFailure))
      return thrown;
    const shownError = this.#toShownError(thrown);
    const { lines, context } = this.describeInput(readInput);
    this.observer.errorCount++;
    this.observer.logError(shownError, 'ERROR', () => context);
    const definitionSite = this.definition && getDefinitionSite(this.definition);
    const error = toUserError(shownError, subject, definitionSite);
    return (this.#lastFailure = lines ? error.append(lines) : error);
  }

  /** Like `recordFailure`, for an error after which the task continues. */
  recordHandledError(thrown: unknown, readInput: ReadInput): void {
    this.monitor.throwIfStopped();
    this.observer.errorCount++;
    const getContext = (): Record<string, string> => this.describeInput(readInput).context;
    this.observer.logError(this.#toShownError(thrown), 'WARNING', getContext);
  }

  describeInput(readInput = this.readRunningInput): InputText {
    return formatInput(readInput && !this.#hidesValues ? readInput() : [], this.redact);
  }

  /** Runs the synchronous `action`, and passes anything that it throws to `recordFailure`. */
  attributeErrors<T>(action: () => T): T {
    try {
      return action();
    } catch (thrown) {
      throw this.recordFailure(thrown);
    }
  }

  /** Runs the synchronous `action` as user code, whose failure or stall shows `readInput`. */
  runOnInput<T>(readInput: ReadInput, action: () => T): T {
    this.readRunningInput = readInput;
    try {
      // Leaving `runUserCode` increments the progress counter, which a `LoopPosition` reads.
      return this.runUserCode(() => this.attributeErrors(action));
    } finally {
      this.readRunningInput = undefined;
    }
  }

  #toShownError(thrown: unknown): unknown {
    if (!(thrown instanceof ValueError)) return thrown;
    if (this.#hidesValues) return thrown.hideValue();
    return thrown.maskValue((text) => maskCredentials(this.redact(text)));
  }

  #withActiveCount<T>(delta: 1 | -1, action: () => T): T {
    const restore = (): void => this.monitor.adjustActiveCount(this.#callIndex, -delta);
    this.monitor.adjustActiveCount(this.#callIndex, delta);
    let result: T | undefined;
    try {
      result = action();
      // A thenable that is not a promise may restart its work on each call of then().
      if (isThenable(result)) result = Promise.resolve(result) as T;
      return result;
    } finally {
      if (result instanceof Promise) result.then(restore, restore);
      else restore();
    }
  }
}
