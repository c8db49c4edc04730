import { inspect } from 'node:util';
import { escapeControlCharacters } from './output/escape.ts';

export const INTERRUPTED_EXIT_CODE = 130;

/** Prints the message of `error` and sets the exit code. TSUDF_DEBUG adds the stack and causes. */
export function reportError(error: unknown): void {
  printError(error);
  process.exitCode = isAbortError(error) ? INTERRUPTED_EXIT_CODE : 1;
}

export function reportOutputError({ code, message }: NodeJS.ErrnoException): void {
  // EPIPE means that a reader such as `head` has closed the pipe, which is not an error.
  if (code !== 'EPIPE') reportError(new Error(`Cannot write the output: ${message}`));
}

export function printError(error: unknown): void {
  const isMessageOnly = error instanceof Error && !process.env.TSUDF_DEBUG;
  if (isAbortError(error)) console.error('tsudf: interrupted');
  else
    console.error(
      `tsudf: ${escapeControlCharacters(isMessageOnly ? error.message : inspect(error))}`,
    );
}

export function isAbortError(error: unknown): boolean {
  return error instanceof Error && error.name === 'AbortError';
}
