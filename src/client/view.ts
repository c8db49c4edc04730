import { createRowWriter, ValueError } from '../converters/index.ts';
import { encodeStream } from '../arrow/index.ts';
import type { FieldSpec } from '../sdk/types/index.ts';
import type { StreamingQuery } from './pipeline/streaming-query.ts';
import type { WriteOptions, WriteStreamOptions } from './pipeline/write.ts';
import type { PlanRunner } from './plan-runner.ts';
import { Query } from './query.ts';
import { EMBED, type ParameterBindings, type SqlFragment } from './sql/parameters.ts';
import { createCommandPlan, createSqlPlan, type Relation } from './sql/plans.ts';
import { quoteIdentifier } from './sql/tokenizer.ts';

/** All rows are sent in one request, and Spark limits a request to 128 MiB. */
const MAX_VIEW_BYTES = 100 * 2 ** 20;

/**
 * A temporary view, which stands for its name in a statement. Unlike a `Query` it is not a promise,
 * so an async function can return it.
 */
export class View implements SqlFragment, AsyncDisposable {
  readonly name: string;
  readonly #runner: PlanRunner;

  private constructor(runner: PlanRunner, name: string) {
    this.#runner = runner;
    this.name = name;
  }

  /** @internal Creates the view `name` of `input`, or replaces it. */
  static async create(runner: PlanRunner, name: string, input: Relation): Promise<View> {
    // Spark parses the name as SQL.
    const value = { input, name: quoteIdentifier(name), replace: true };
    await runner.runCommand(createCommandPlan({ case: 'createDataframeView', value }));
    return new View(runner, name);
  }

  /** Writes all rows of the view to files, a table or a sink. */
  write(options: WriteOptions): Promise<void> {
    return this.#query('SELECT * FROM ?').write(options);
  }

  /** Starts a streaming query that writes all rows of the view. */
  writeStream(options: WriteStreamOptions): Promise<StreamingQuery> {
    return this.#query('SELECT * FROM ?').writeStream(options);
  }

  /** Removes the view from its session. It deletes no data. */
  async drop(): Promise<void> {
    if (!this.#runner.isClosed) await this.#query('DROP VIEW IF EXISTS ?');
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.drop();
  }

  [EMBED](bindings: ParameterBindings): string {
    bindings.checkSession(this.#runner.sessionId);
    return quoteIdentifier(this.name);
  }

  #query(text: string): Query {
    return new Query(this.#runner, createSqlPlan(text, [this], this.#runner.sessionId));
  }
}

export async function createLocalRelation(
  viewName: string,
  fields: FieldSpec[],
  rows: Iterable<object> | AsyncIterable<object>,
): Promise<Relation> {
  const data = await encodeRows(viewName, fields, rows);
  return { relType: { case: 'localRelation', value: { data } } };
}

async function encodeRows(
  name: string,
  fields: FieldSpec[],
  rows: Iterable<object> | AsyncIterable<object>,
): Promise<Uint8Array> {
  const writer = createRowWriter(fields);
  for await (const row of rows) {
    try {
      writer.write(row);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      throw new TypeError(`Row ${writer.length + 1} of ${name}: ${error.message}`);
    }
    if (writer.byteLength > MAX_VIEW_BYTES) {
      throw new RangeError(
        `The view ${name} exceeds the limit of 100 MiB at row ${writer.length}. ` +
          'Write the rows to a file that Spark can read.',
      );
    }
  }
  return encodeStream(fields, [{ length: writer.length, columns: writer.finish() }]);
}
