import type { LogRecord } from '../../generated/tsudf/report_pb.ts';
import type { Redact } from '../redaction/redact.ts';
import { LogRateLimiter, RATE_LIMIT_DESCRIPTION } from './rate-limiter.ts';
import { createRecord, type LogFields, type LogLevel } from './records.ts';
import { summarizeThrown } from './thrown-values.ts';

/** The log of one function in one stream. */
export class FunctionLog {
  readonly #sqlName: string;
  readonly #post: (record: LogRecord) => void;
  readonly #redact: Redact;
  /** Each level has its own limit, so that many INFO records cannot displace an ERROR. */
  readonly #limiters = new Map<LogLevel, LogRateLimiter>();

  constructor(sqlName: string, post: (record: LogRecord) => void, redact: Redact) {
    this.#sqlName = sqlName;
    this.#post = post;
    this.#redact = redact;
  }

  /** Calls `getFields` only if the record is admitted, so a dropped record is never formatted. */
  write(level: LogLevel, getFields: () => LogFields): void {
    const now = performance.now();
    const limiter = this.#limiters.getOrInsertComputed(level, () => new LogRateLimiter());
    if (!limiter.tryAdmit(now))
      return this.#postDroppedNotice(level, limiter.takeDroppedCount(now));
    const record = createRecord(this.#sqlName, level, getFieldsSafely(getFields), this.#redact);
    limiter.consumeTokens(countChars(record));
    this.#post(record);
  }

  /** Posts a notice for each level with unreported drops. Pass `Infinity` to post them regardless. */
  reportDropped(now: number): void {
    for (const [level, limiter] of this.#limiters) {
      this.#postDroppedNotice(level, limiter.takeDroppedCount(now));
    }
  }

  #postDroppedNotice(level: LogLevel, droppedCount: number): void {
    if (droppedCount === 0) return;
    const message = `Dropped ${droppedCount} ${level} records: ${RATE_LIMIT_DESCRIPTION}.`;
    this.#post(createRecord(this.#sqlName, 'WARNING', { logger: 'tsudf', message, droppedCount }));
  }
}

/** A getter of a logged value may throw, and logging must not fail the function. */
function getFieldsSafely(getFields: () => LogFields): LogFields {
  try {
    return getFields();
  } catch (thrown) {
    const message = `A logged value cannot be formatted: ${summarizeThrown(thrown)}`;
    return { logger: 'tsudf', message };
  }
}

function countChars({ message, context, exception }: LogRecord): number {
  const frames = exception?.stack.flatMap(({ symbol, file }) => [symbol, file]) ?? [];
  const texts = [message, exception?.message ?? '', ...Object.entries(context).flat(), ...frames];
  return texts.reduce((sum, text) => sum + text.length, 0);
}
