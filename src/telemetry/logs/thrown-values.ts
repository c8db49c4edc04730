import { inspect } from 'node:util';
import {
  describeResponse,
  getErrorName,
  isResponse,
  parseStack,
  type StackFrame,
} from '../../common/index.ts';

/** A thrown value, which need not be an Error, converted to text. */
export interface LoggedError {
  name: string;
  message: string;
  stack: string;
}

export function toLoggedError(thrown: unknown): LoggedError {
  if (isResponse(thrown)) {
    const { name, message } = describeResponse(thrown);
    return { name, message, stack: '' };
  }
  if (!Error.isError(thrown)) return { name: typeof thrown, message: toText(thrown), stack: '' };
  const { message, stack } = thrown;
  return { name: toText(getErrorName(thrown)), message: toText(message), stack: toText(stack) };
}

/** Returns the cause and the own properties of an Error, such as `code`, as text. */
export function getErrorFields(thrown: unknown): Record<string, string> {
  if (!Error.isError(thrown)) return {};
  const fields = Object.entries({
    ...thrown,
    ...('cause' in thrown && { cause: thrown.cause }),
    ...(thrown instanceof AggregateError && {
      errors: thrown.errors.map(summarizeThrown).join('\n'),
    }),
  });
  return Object.fromEntries(
    fields.filter(([key]) => key !== 'name').map(([key, value]) => [key, summarizeThrown(value)]),
  );
}

export function summarizeThrown(thrown: unknown): string {
  const { name, message } = toLoggedError(thrown);
  return Error.isError(thrown) || isResponse(thrown) ? `${name}: ${message}` : message;
}

const MAX_FRAMES = 32;

/** Returns the frames in the user's code and its packages, innermost first. */
export function getUserFrames(
  error: LoggedError,
  transform: (text: string) => string,
): StackFrame[] {
  return parseStack(error, transform)
    .filter(({ file }) => !file.startsWith('node:') && !file.includes(import.meta.dirname))
    .take(MAX_FRAMES)
    .toArray();
}

function toText(value: unknown): string {
  return typeof value === 'string' ? value : inspect(value);
}
