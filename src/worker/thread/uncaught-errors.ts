// Handles what no call's `try` block can catch: uncaught exceptions, unhandled rejections and
// `process.exit()`. It also provides the stack and the input of a stalled thread.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import { type InputText, SharedStateIndex, TsudfError } from '../../common/index.ts';
import { toUserError } from '../../modules/index.ts';
import { describeRunningInput, type ExecutionHost } from '../../runtime/index.ts';
import type { Redact } from '../../telemetry/index.ts';
import { formatSubject } from '../ipc/stream-request.ts';
import {
  STALL_REPORT_KEY,
  type StallReport,
  type UncaughtErrorMessage,
} from '../ipc/thread-messages.ts';

export interface ErrorContext {
  sqlNames: string[];
  methodName: string | undefined;
  host: ExecutionHost;
  /** Ends the stream immediately. The thread's state is then unknown, so it is not reused. */
  failStream(error: TsudfError): void;
}

/**
 * The `sqlNames` of the stream that scheduled the running code, which may have ended. Storing the
 * whole context would let a long-lived timer keep that stream's memory alive.
 */
const originSqlNames = new AsyncLocalStorage<string[]>();
let currentContext: ErrorContext | undefined;
/** The latest stream's `redact`, which also applies to errors after that stream has ended. */
let redact: Redact = (text) => text;

export async function runWithErrorContext(
  context: ErrorContext,
  action: () => Promise<void>,
): Promise<void> {
  currentContext = context;
  redact = context.host.observer.redact;
  try {
    await originSqlNames.run(context.sqlNames, action);
    // Node reports unhandled rejections after the microtasks, and one from the last batch must
    // still fail this stream.
    await setImmediate();
  } finally {
    currentContext = undefined;
  }
}

export function formatUncaughtError(thrown: unknown, subject: string): string {
  return redact(toUserError(thrown, subject).message);
}

process.on('uncaughtException', (thrown) => onUncaughtError(thrown, 'exception'));
process.on('unhandledRejection', (thrown) => onUncaughtError(thrown, 'rejection'));
process.on('exit', (code) => {
  if (!currentContext) return;
  const { sqlNames, host } = currentContext;
  const runningName = sqlNames[Atomics.load(host.state, SharedStateIndex.call)];
  const error = new Error(`process.exit(${code}) was called`);
  const input = describeRunningInput(host.state);
  const names = runningName ? [runningName] : sqlNames;
  reportFailure(currentContext, error, names, input?.lines ?? '', input?.context);
});

function onUncaughtError(thrown: unknown, kind: 'exception' | 'rejection'): void {
  const sqlNames = originSqlNames.getStore() ?? currentContext?.sqlNames ?? [];
  if (sqlNames === currentContext?.sqlNames) {
    // Any of the stream's calls may have caused the error, not only the running one.
    return reportFailure(currentContext, thrown, sqlNames, ` (unhandled ${kind})`);
  }
  const uncaughtError = formatUncaughtError(thrown, formatSubject(sqlNames));
  parentPort!.postMessage({ uncaughtError } satisfies UncaughtErrorMessage);
}

function reportFailure(
  { methodName, host, failStream }: ErrorContext,
  thrown: unknown,
  sqlNames: string[],
  messageSuffix: string,
  logContext: InputText['context'] = {},
): void {
  const error = toUserError(thrown, formatSubject(sqlNames, methodName)).redact(redact);
  const observer = host.observer.getCallObserver(sqlNames[0]!);
  observer.errorCount++;
  observer.logError(thrown, 'ERROR', () => logContext);
  failStream(new TsudfError('user', error.message + messageSuffix, error.toData()));
}

/** The watchdog calls this through the inspector, on top of whatever the thread is running. */
function getStallReport(): string {
  return JSON.stringify({
    stack: redact(toUserError(new Error()).traceback!.replace(/^.*\n?/, '')),
    input: currentContext && describeRunningInput(currentContext.host.state),
  } satisfies StallReport);
}
Object.defineProperty(globalThis, Symbol.for(STALL_REPORT_KEY), { value: getStallReport });
