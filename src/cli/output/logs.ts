import { setTimeout as sleep } from 'node:timers/promises';
import { styleText } from 'node:util';
import { type Session, SparkError } from '../../client/index.ts';
import { escapeControlCharacters } from './escape.ts';
import { clearStatus } from './status-line.ts';

interface LogRow {
  seq: bigint;
  ts: Temporal.Instant;
  level: string;
  udf: string | null;
  msg: string;
  context: Map<string, string>;
  exception: { class: string; msg: string; stacktrace: StackFrame[] } | null;
}

interface StackFrame {
  method: string | null;
  file: string;
  line: string;
}

// Errors that fail a task are excluded, because the statement's error already reports them.
const NEW_RECORDS_SQL = `SELECT seq, ts, level, udf, msg, context, exception FROM tsudf_logs()
WHERE seq > :seq AND NOT (logger = 'tsudf' AND level = 'ERROR')`;

// Each poll is a query in Spark's UI, so a long statement is polled less often.
const MIN_POLL_MS = 300;
const MAX_POLL_MS = 3000;
const POLL_INTERVAL_RATIO = 0.1;
const LEVEL_COLORS: Record<string, 'dim' | 'yellow' | 'red'> = {
  DEBUG: 'dim',
  WARNING: 'yellow',
  ERROR: 'red',
  CRITICAL: 'red',
};

/** Prints each log record of a session's functions once, on stderr. */
export class LogPrinter {
  readonly #session: Session;
  #lastSeq = 0n;
  #isPluginMissing = false;

  constructor(session: Session) {
    this.#session = session;
  }

  /**
   * Yields `results` unchanged. Prints new records periodically, and when `results` ends or throws.
   */
  async *printLogsDuring<T>(results: AsyncIterable<T>, signal: AbortSignal): AsyncGenerator<T> {
    const pollController = new AbortController();
    const polling = this.#poll(pollController.signal, signal);
    let isReachable = true;
    try {
      yield* results;
    } catch (error) {
      isReachable = error instanceof SparkError && error.errorClass !== undefined;
      throw error;
    } finally {
      pollController.abort();
      if (isReachable) await polling.then(() => this.#printNewRecords(signal));
    }
  }

  async #poll(stopSignal: AbortSignal, signal: AbortSignal): Promise<void> {
    const startedAt = performance.now();
    for (;;) {
      const scaledMs = (performance.now() - startedAt) * POLL_INTERVAL_RATIO;
      const intervalMs = Math.min(Math.max(scaledMs, MIN_POLL_MS), MAX_POLL_MS);
      if (!(await sleep(intervalMs, true, { signal: stopSignal }).catch(() => false))) return;
      await this.#printNewRecords(signal);
    }
  }

  /** Ignores query errors, so that a failure to read the logs does not fail the statement. */
  async #printNewRecords(signal: AbortSignal): Promise<void> {
    if (this.#isPluginMissing) return;
    const query = this.#session
      .query<LogRow>(NEW_RECORDS_SQL, { seq: this.#lastSeq })
      .with({ signal });
    const rows = await query.catch((error) => {
      this.#isPluginMissing =
        (error as SparkError).errorClass === 'UNRESOLVABLE_TABLE_VALUED_FUNCTION';
      return [];
    });
    const newRows = rows.filter(({ seq }) => seq > this.#lastSeq);
    if (newRows.length === 0) return;
    this.#lastSeq = newRows.at(-1)!.seq;
    clearStatus();
    process.stderr.write(newRows.map(formatRecord).join(''));
  }
}

function formatRecord({ ts, level, udf, msg, context, exception }: LogRow): string {
  const style = (format: Parameters<typeof styleText>[0], text: string): string =>
    styleText(format, escapeControlCharacters(text), { stream: process.stderr });
  const time = new Date(ts.epochMilliseconds).toTimeString().slice(0, 8);
  const fields = [...context].map(([key, value]) => ` ${key}=${value}`).join('');
  const showsException = exception && !msg.includes(exception.msg);
  const details = [
    ...(showsException ? [`\n  ${exception.class}: ${exception.msg}`] : []),
    ...(exception?.stacktrace.map(formatFrame) ?? []),
  ];
  const prefix = `${style('dim', time)} ${style(LEVEL_COLORS[level] ?? 'cyan', level)}`;
  const text = escapeControlCharacters(udf ? `${udf}: ${msg}` : msg);
  return `${prefix} ${text}${style('dim', fields + details.join(''))}\n`;
}

function formatFrame({ method, file, line }: StackFrame): string {
  return `\n    at ${method ? `${method} (${file}:${line})` : `${file}:${line}`}`;
}
