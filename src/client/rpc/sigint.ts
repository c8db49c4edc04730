// By default Node exits immediately on SIGINT, which would leave queries running on the server.
import { setTimeout } from 'node:timers/promises';

const interruptCallbacks = new Set<() => Promise<void>>();
let pendingExit: Promise<void> | undefined;

/**
 * Many packages load signal-exit, whose listener exits the process only if no other listener
 * remains. Each of its major versions stores its listener count in a different global.
 */
function countSignalExitListeners(): number {
  const emitters: ({ count: number } | undefined)[] = [
    Reflect.get(process, '__signal_exit_emitter__'),
    Reflect.get(globalThis, Symbol.for('signal-exit emitter')),
  ];
  return emitters.reduce((sum, emitter) => sum + (emitter?.count ?? 0), 0);
}

function handleSigint(): void {
  // A program that handles SIGINT itself can cancel its queries with an AbortSignal.
  if (process.listenerCount('SIGINT') > 1 + countSignalExitListeners()) return;
  // With this listener removed, the signal raised below or a second Ctrl-C exits the process. The
  // removal is deferred, because signal-exit would otherwise exit on the current signal.
  queueMicrotask(() => process.off('SIGINT', handleSigint));
  pendingExit = Promise.allSettled([...interruptCallbacks].map((interrupt) => interrupt())).then(
    () => {
      process.kill(process.pid, 'SIGINT');
      // signal-exit receives the signal in a later iteration of the event loop.
      return setTimeout(1000);
    },
  );
}

/** Until the result is disposed, SIGINT awaits `interrupt` before it exits the process. */
export function runBeforeSigintExit(interrupt: () => Promise<void>): AsyncDisposable {
  // The listener is prepended so that it counts a `once` listener before that is removed.
  if (interruptCallbacks.size === 0) process.prependListener('SIGINT', handleSigint);
  interruptCallbacks.add(interrupt);
  return {
    async [Symbol.asyncDispose]() {
      interruptCallbacks.delete(interrupt);
      if (interruptCallbacks.size === 0) process.off('SIGINT', handleSigint);
      // Blocks the caller during the exit, so that it does not report the interrupt as an error.
      await pendingExit;
    },
  };
}
