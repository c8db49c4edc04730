import { once } from 'node:events';
import { type ResultBatch, type Session, SparkError } from '../client/index.ts';
import { createReader } from '../converters/index.ts';
import { isAbortError } from './errors.ts';
import type { LogPrinter } from './output/logs.ts';
import type { CreateFormatter, ResultFormatter } from './output/formatter.ts';
import type { NamedParameters } from './parameters.ts';
import type { Script } from './script.ts';
import { clearStatus, showProgress } from './output/status-line.ts';

/** The result of `SET key = value` is not printed: it is noise in a pipe, and may be a secret. */
const ASSIGNMENT = /^SET\b[^=]+=/i;
/** Matches the partly analyzed plan that Spark appends to the message of an analysis error. */
const PLAN_AFTER_MESSAGE = /(?<=SQLSTATE: \w{5}(; line \d+ pos \d+)?);\n[^]*/;
const OUT_OF_MEMORY_HINT =
  'Spark ran out of memory. For a local Spark, raise the limit with -c spark.driver.memory=4g';

export interface RunOptions {
  logs?: LogPrinter;
  /** The values of the statements' `:name` markers. */
  parameters?: NamedParameters;
  /** The prompt's limit on the rows that are printed of each result. */
  maxRowCount?: number;
}

/** Runs `script` until a statement fails. Results are printed only if `createFormatter` is set. */
export async function runScript(
  session: Session,
  script: Script,
  createFormatter: CreateFormatter | undefined,
  signal: AbortSignal,
  { logs, parameters, maxRowCount }: RunOptions = {},
): Promise<void> {
  for (const { text, file, line } of script) {
    try {
      let query = session.query(text, parameters).with({ signal, onProgress: showProgress });
      // The extra row shows whether the result has more.
      if (maxRowCount !== undefined) query = query.limit(maxRowCount + 1);
      const batches = logs?.printLogsDuring(query.readBatches(), signal) ?? query.readBatches();
      if (createFormatter && !ASSIGNMENT.test(text))
        await printResult(batches, createFormatter, signal, maxRowCount);
      else for await (const _ of batches);
    } catch (error) {
      if (isAbortError(error) || !(error instanceof Error)) throw error;
      throw new Error(`${file ? `${file}:${line}: ` : ''}${formatErrorWithCauses(error)}`, {
        cause: error,
      });
    } finally {
      clearStatus();
    }
  }
}

async function printResult(
  batches: AsyncIterable<ResultBatch>,
  createFormatter: CreateFormatter,
  signal: AbortSignal,
  maxRowCount = Infinity,
): Promise<void> {
  let formatter: ResultFormatter | undefined;
  let rowCount = 0;
  for await (const { fields, columns, length: batchLength } of batches) {
    if (fields.length === 0) continue;
    const length = Math.min(batchLength, maxRowCount - rowCount);
    rowCount += batchLength;
    formatter ??= createFormatter(fields);
    const readers = fields.map(({ name, type }, i) => createReader(type, columns[i]!, name));
    const rows = Array.from({ length }, (_, row) => readers.map((read) => read(row)));
    await writeOutput(formatter.formatRows(rows), signal);
    if (rowCount > maxRowCount) break;
  }
  if (formatter) await writeOutput(formatter.finish(), signal);
  if (rowCount > maxRowCount) {
    console.error(
      `The result has more than ${maxRowCount} rows. Type '.limit off' to print all rows.`,
    );
  }
}

async function writeOutput(text: string, signal: AbortSignal): Promise<void> {
  if (text === '') return;
  clearStatus();
  if (!process.stdout.write(text)) await once(process.stdout, 'drain', { signal });
}

/**
 * Includes the causes, because Spark often reports the reason, such as a malformed file, only
 * there.
 */
function formatErrorWithCauses(error: Error): string {
  let text = error.message.replace(PLAN_AFTER_MESSAGE, '');
  for (let cause = error.cause; cause instanceof SparkError; cause = cause.cause) {
    if (!text.includes(cause.message)) text += `\nCaused by: ${cause.message}`;
  }
  return text.includes('Java heap space') ? `${text}\n${OUT_OF_MEMORY_HINT}` : text;
}
