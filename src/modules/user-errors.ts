// Turns a value that user code threw into the error that Spark shows.
import { inspect } from 'node:util';
import {
  describeResponse,
  getErrorName,
  isResponse,
  parseStack,
  type StackFrame,
  truncateText,
  TsudfError,
} from '../common/index.ts';
import { getBundleAdvice, shortenPaths } from './bundle-advice.ts';
import { mapStack } from './stack-mapping.ts';

/** The name, message and code of a thrown value, which need not be an Error. */
interface ThrownSummary {
  name: string;
  message: string;
  code: string | null;
}

const MAX_MESSAGE_CHARS = 4000;
const MAX_CAUSES = 4;
// Only a bundle's files have relative paths. Those of tsudf and Node are absolute or have a scheme.
const NOT_BUNDLED = /^(?:[/\\<]|\w+:[/\\a-z]|eval at )/;

export function describeThrown(thrown: unknown): ThrownSummary {
  if (isResponse(thrown)) {
    const summary = describeResponse(thrown);
    return { ...summary, message: toBoundedText(summary.message) };
  }
  if (!isError(thrown)) return { name: 'Error', message: toBoundedText(thrown), code: null };
  const { code } = thrown as { code?: unknown };
  return {
    name: toBoundedText(getErrorName(thrown)),
    message: toBoundedText(thrown.message),
    code: code == null ? null : toBoundedText(code),
  };
}

/** Returns the innermost "file:line" of the stack in the user's own code, or else in a package. */
export function findUserLocation(thrown: unknown): string | undefined {
  const locations = getBundledFrames(thrown).map(({ file, line }) => `${file}:${line}`);
  return locations.find((location) => !location.includes('node_modules/')) ?? locations[0];
}

/**
 * Returns an error of the form "`subject` failed at file:line: …". If the stack has no frame in the
 * user's own code, the location comes from the stack of `definitionSite`.
 */
export function toUserError(
  thrown: unknown,
  subject = 'A function',
  definitionSite?: Error,
): TsudfError {
  if (thrown instanceof TsudfError) return thrown;
  const chain = getCauseChain(thrown);
  const thrownAt = findUserLocation(thrown);
  const location =
    thrownAt && !thrownAt.includes('node_modules/')
      ? thrownAt
      : (findUserLocation(definitionSite) ?? thrownAt);
  const chainText = shortenPaths(chain.map(formatThrown).join(', caused by '));
  const advice = chain.filter(isError).map(getBundleAdvice).find(Boolean);
  const causes = advice ? `${chainText}\n${advice}` : chainText;
  return new TsudfError(
    'user',
    `${subject} failed${location ? ` at ${location}` : ''}: ${causes}`,
    {
      errorClass: describeThrown(thrown).name,
      traceback: chain
        .map((error) =>
          [formatThrown(error), ...getBundledFrames(error).map(({ text }) => text)].join('\n'),
        )
        .join('\nCaused by: '),
      cause: thrown,
    },
  );
}

function getCauseChain(thrown: unknown): unknown[] {
  const chain = [thrown];
  let last = thrown;
  while (isError(last) && chain.length < MAX_CAUSES) {
    // An AggregateError, such as a refused connection's, has its details in `errors`, not in
    // `message`.
    last = last.cause ?? (last instanceof AggregateError ? last.errors[0] : undefined);
    if (last != null) chain.push(last);
  }
  return chain;
}

function formatThrown(thrown: unknown, depth = 0): string {
  const { name, message } = describeThrown(thrown);
  return isError(thrown) || isResponse(thrown)
    ? `${name}: ${message}`
    : `${depth === 0 ? 'it threw ' : ''}${toBoundedText(inspect(thrown))}`;
}

/** Returns the frames of `thrown` that are in a bundle's source files. */
function getBundledFrames(thrown: unknown): StackFrame[] {
  if (!isError(thrown)) return [];
  return parseStack(thrown, mapStack)
    .filter(({ file, line }) => !NOT_BUNDLED.test(`${file}:${line}`))
    .toArray();
}

function isError(value: unknown): value is Error {
  return value instanceof Error || Error.isError(value);
}

function toBoundedText(value: unknown): string {
  const text = typeof value === 'string' ? value : inspect(value);
  return truncateText(text, MAX_MESSAGE_CHARS).toWellFormed();
}
