import { create } from '@bufbuild/protobuf';
import { maskCredentials, truncateText } from '../../common/index.ts';
import {
  type LogRecord,
  LogRecordSchema,
  type TelemetryReport,
  TelemetryReportSchema,
} from '../../generated/tsudf/report_pb.ts';
import type { Redact } from '../redaction/redact.ts';
import { getUserFrames, type LoggedError } from './thrown-values.ts';

export type LogLevel = 'DEBUG' | 'INFO' | 'WARNING' | 'ERROR' | 'CRITICAL';

export interface LogFields {
  logger: string;
  message: string;
  context?: Record<string, string> | undefined;
  error?: LoggedError | undefined;
  droppedCount?: number;
}

const MAX_TEXT_CHARS = 8192;
const MAX_NAME_CHARS = 256;

export function createRecord(
  udf: string,
  level: LogLevel,
  fields: LogFields,
  redact?: Redact,
): LogRecord {
  const { error } = fields;
  // Redaction precedes truncation, which could otherwise leave a part of a secret.
  const sanitize = (text: string, maxChars: number): string =>
    truncate(redact?.(text) ?? text, maxChars, text.length);
  // An HTTP client's error has the request's URL and headers among its properties.
  const sanitizeErrorField = (text: string, maxChars: number): string =>
    truncate(maskCredentials(redact?.(text) ?? text), maxChars, text.length);
  return create(LogRecordSchema, {
    udf,
    level,
    epochMicros: Temporal.Now.instant().epochNanoseconds / 1000n,
    logger: sanitize(fields.logger, MAX_NAME_CHARS),
    message: sanitize(fields.message, MAX_TEXT_CHARS),
    context: sanitizeContext(fields.context ?? {}, error ? sanitizeErrorField : sanitize),
    exception: error && {
      className: sanitize(error.name, MAX_NAME_CHARS),
      message: sanitize(error.message, MAX_TEXT_CHARS),
      stack: getUserFrames(error, (text) => sanitize(text, Infinity)),
    },
    droppedCount: BigInt(fields.droppedCount ?? 0),
  });
}

export interface Notice {
  level: LogLevel;
  message: string;
  context?: Record<string, string> | undefined;
  /** The SQL name of the function that the notice is about. */
  udf?: string | undefined;
  /** Set if the function's thread was killed, and so could not count the error itself. */
  countsAsError?: boolean;
}

/** Creates a report with one record from the worker itself, such as the watchdog's warning. */
export function createNotice(notice: Notice): TelemetryReport {
  const { level, message, context, udf = '', countsAsError } = notice;
  return create(TelemetryReportSchema, {
    logs: [createRecord(udf, level, { logger: 'tsudf', message, context })],
    stats: countsAsError && udf ? [{ udf, errors: 1 }] : [],
  });
}

function sanitizeContext(
  context: Record<string, string>,
  sanitize: (text: string, maxChars: number) => string,
): Record<string, string> {
  const entries: [string, string][] = [];
  let remainingChars = MAX_TEXT_CHARS;
  for (const [key, value] of Object.entries(context)) {
    if (remainingChars <= 0) break;
    entries.push([sanitize(key, MAX_NAME_CHARS), sanitize(value, remainingChars)]);
    remainingChars -= key.length + value.length;
  }
  return Object.fromEntries(entries);
}

function truncate(text: string, maxChars: number, originalLength: number): string {
  const result =
    text.length > maxChars
      ? `${truncateText(text, maxChars)} (${originalLength} characters)`
      : text;
  return result.toWellFormed();
}
