// The base protocol has no fields for tsudf's settings. Spark's built-in client sends the session's
// settings as the task's local properties, in JSON, and some of them also in `session_conf`.
import { createProtocolError, TsudfError } from '../../common/index.ts';
import type { Init } from '../../generated/spark/udf_worker_pb.ts';
import { parseDurationMs } from '../config/units.ts';

const SECRET_PREFIX = 'spark.tsudf.secret.';
export const STALL_TIMEOUT_SETTING = 'spark.tsudf.stallTimeout';
const HIDE_VALUES_SETTING = 'spark.tsudf.hideValues';

export interface BaseSettings {
  /** The value of each `spark.tsudf.secret.<name>`, sorted by name. */
  secrets: Record<string, string>;
  stallTimeoutMs: number | undefined;
  hidesValues: boolean;
}

export function readBaseSettings({ taskContext, sessionConf }: Init): BaseSettings {
  const settings = { ...parseProperties(taskContext.localProperties ?? '{}'), ...sessionConf };
  const secrets = Object.entries(settings)
    .filter(([key, value]) => key.startsWith(SECRET_PREFIX) && typeof value === 'string')
    .map(([key, value]) => [key.slice(SECRET_PREFIX.length), value])
    .sort();
  const stallTimeout = settings[STALL_TIMEOUT_SETTING];
  return {
    secrets: Object.fromEntries(secrets),
    stallTimeoutMs: stallTimeout == null ? undefined : parseStallTimeoutMs(String(stallTimeout)),
    hidesValues: parseHideValues(String(settings[HIDE_VALUES_SETTING] ?? '')),
  };
}

function parseProperties(json: string): object {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message would quote the properties, which include secrets.
    throw createProtocolError('localProperties in Init.task_context is not valid JSON.');
  }
}

function parseHideValues(text: string): boolean {
  const flag = text.trim().toLowerCase();
  if (['', 'true', 'false'].includes(flag)) return flag === 'true';
  throw new TsudfError('user', `${HIDE_VALUES_SETTING} must be true or false, not '${text}'.`);
}

function parseStallTimeoutMs(text: string): number {
  const timeoutMs = parseDurationMs(text);
  if (timeoutMs) return timeoutMs;
  throw new TsudfError(
    'user',
    `${STALL_TIMEOUT_SETTING} must be a positive time with its unit, such as 30s or 10min, not '${text}'.`,
  );
}
