import type { LogFields, LogLevel } from './records.ts';
import type { LoggedError } from './thrown-values.ts';

const LEVELS: Record<string, LogLevel> = {
  trace: 'DEBUG',
  debug: 'DEBUG',
  info: 'INFO',
  warn: 'WARNING',
  error: 'ERROR',
  fatal: 'CRITICAL',
};
// pino numbers these levels 10, 20 and so on.
const LEVELS_BY_TENS = Object.values(LEVELS);

/** Returns the level of a line that pino wrote, without parsing the rest of the line. */
export function readPinoLevel(line: string): LogLevel | undefined {
  const [, number, label] = /^\{"level":(?:(\d+)|"(\w+)")[,}]/.exec(line) ?? [];
  if (label)
    return Object.entries(LEVELS).find(([name]) => name === label.toLowerCase())?.[1] ?? 'INFO';
  return LEVELS_BY_TENS.findLast((_, i) => (i + 1) * 10 <= Number(number));
}

/** Returns `undefined` if `line` starts like a pino record but is not one. */
export function parsePinoLine(line: string): LogFields | undefined {
  const fields = parseJsonExactly(line);
  if (!fields || !('msg' in fields || 'hostname' in fields)) return undefined;
  const { level: _, time: _time, pid: _pid, hostname: _host, name, msg = '', ...rest } = fields;
  const serialized = parseSerializedError(rest.err);
  if (serialized) {
    delete rest.err;
    for (const [key, value] of Object.entries(serialized.fields)) rest[`err.${key}`] = value;
  }
  return {
    logger: toText(name ?? 'pino'),
    message: toText(msg),
    context: Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, toText(value)])),
    error: serialized?.error,
  };
}

// pino writes a bigint as a bare number, whose digits a double would lose.
function parseJsonExactly(line: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(line, (_, value: unknown, context?: { source?: string }) =>
      typeof value === 'number' && context?.source ? JSON.rawJSON(context.source) : value,
    );
  } catch {
    return undefined;
  }
}

function parseSerializedError(err: unknown): { error: LoggedError; fields: object } | undefined {
  const { type, message, stack, ...fields } = Object(err);
  if (typeof type !== 'string' || typeof stack !== 'string') return undefined;
  return { error: { name: type, message: toText(message ?? ''), stack }, fields };
}

function toText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
