import { INTERRUPTED_EXIT_CODE } from './errors.ts';

/**
 * Until the result is disposed, SIGINT or SIGTERM aborts `signal`, so that a command can clean up.
 * A second signal exits the process.
 */
export function catchInterrupts(): Disposable & { signal: AbortSignal } {
  const controller = new AbortController();
  const onSignal = (): void =>
    controller.signal.aborted ? process.exit(INTERRUPTED_EXIT_CODE) : controller.abort();
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return {
    signal: controller.signal,
    [Symbol.dispose]: () => void process.off('SIGINT', onSignal).off('SIGTERM', onSignal),
  };
}

/** Returns a signal that aborts when a write to stdout fails. main.ts reports the error. */
export function createStdoutErrorSignal(): AbortSignal {
  const controller = new AbortController();
  process.stdout.on('error', () => controller.abort());
  return controller.signal;
}
