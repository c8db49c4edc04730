import type { RecordBatch, Table } from 'apache-arrow';
import { type Column, decodeStream } from '../arrow/index.ts';
import { createRowReader, matchesType } from '../converters/index.ts';
import {
  type Fields,
  type FieldSpec,
  formatSqlType,
  type InputRow,
  requireFields,
} from '../sdk/types/index.ts';
import type { Progress } from './rpc/responses.ts';
import { createDuplicateColumnError } from './errors.ts';
import type { StreamingQuery } from './pipeline/streaming-query.ts';
import {
  createWritePlan,
  createWriteStreamPlan,
  type WriteOptions,
  type WriteStreamOptions,
} from './pipeline/write.ts';
import type { PlanRunner } from './plan-runner.ts';
import { EMBED, type ParameterBindings, type SqlFragment } from './sql/parameters.ts';
import { limitPlan, type Plan, type Relation, toSubquery } from './sql/plans.ts';
import { parseSecretAssignment } from './sql/secrets.ts';

export type Row = Record<string, unknown>;

export interface QueryOptions {
  /** Interrupts the query on the server. The query then fails with the signal's reason. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

/** A batch of a query's result, in columnar form. */
export interface ResultBatch {
  fields: FieldSpec[];
  columns: Column[];
  length: number;
}

/**
 * A lazily executed statement. `await` runs it once and returns all rows. Each `for await` runs it
 * again, and buffers only one batch at a time.
 */
export class Query<R = Row> implements Promise<R[]>, AsyncIterable<R>, SqlFragment {
  readonly [Symbol.toStringTag] = 'Query';
  readonly #runner: PlanRunner;
  readonly #plan: Plan;
  readonly #options: QueryOptions;
  readonly #declaredFields: FieldSpec[] | undefined;
  #rows: Promise<R[]> | undefined;

  /** @internal */
  constructor(
    runner: PlanRunner,
    plan: Plan,
    options: QueryOptions = {},
    declaredFields?: FieldSpec[],
  ) {
    this.#runner = runner;
    this.#plan = plan;
    this.#options = options;
    this.#declaredFields = declaredFields;
  }

  with(options: QueryOptions): Query<R> {
    return new Query(
      this.#runner,
      this.#plan,
      { ...this.#options, ...options },
      this.#declaredFields,
    );
  }

  /** Reads only `columns`, and checks their declared types against the result's schema. */
  as<const F extends Fields>(columns: F): Query<InputRow<F>> {
    return new Query(this.#runner, this.#plan, this.#options, requireFields(columns, 'columns'));
  }

  /** Runs the query, and writes its rows to files, a table or a sink. */
  async write(options: WriteOptions): Promise<void> {
    const plan = createWritePlan(this.#getRelation(), options);
    this.#runner.addCredentials(options);
    await this.#runner.runCommand(plan, this.#options);
  }

  /** Starts a streaming query, which writes the rows that this query computes from a stream. */
  async writeStream(options: WriteStreamOptions): Promise<StreamingQuery> {
    const plan = createWriteStreamPlan(this.#getRelation(), options);
    this.#runner.addCredentials(options);
    const { signal } = this.#options;
    return this.#runner.startStream(plan, { signal, onProgress: options.onProgress });
  }

  [EMBED](bindings: ParameterBindings): string {
    bindings.checkSession(this.#runner.sessionId);
    this.#rejectSecretAssignment();
    return toSubquery(this.#plan, bindings);
  }

  /** @internal Spark computes at most `rowCount` rows of a query. A command is unchanged. */
  limit(rowCount: number): Query<R> {
    const plan = limitPlan(this.#plan, rowCount);
    return new Query(this.#runner, plan, this.#options, this.#declaredFields);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<R> {
    for await (const batch of this.readBatches()) {
      const readRow = createResultReader(batch, this.#declaredFields);
      for (let rowIndex = 0; rowIndex < batch.length; rowIndex++) {
        this.#options.signal?.throwIfAborted();
        yield readRow(rowIndex) as R;
      }
    }
  }

  /** Returns the whole result as an apache-arrow table. */
  async arrow(): Promise<Table> {
    const { Table } = await import('apache-arrow');
    return new Table(await Array.fromAsync(this.arrowBatches()));
  }

  async *arrowBatches(): AsyncGenerator<RecordBatch> {
    const { RecordBatchReader } = await import('apache-arrow');
    for await (const stream of this.#runner.runStatement(this.#plan, this.#options))
      yield* RecordBatchReader.from(stream);
  }

  /** @internal An empty result yields one empty batch, which provides the fields. */
  async *readBatches(): AsyncGenerator<ResultBatch> {
    for await (const stream of this.#runner.runStatement(this.#plan, this.#options)) {
      const { fields, batches } = decodeStream(stream);
      for (const { columns, length } of batches) yield { fields, columns, length };
    }
  }

  // oxlint-disable-next-line unicorn/no-thenable -- awaiting a query is what runs it
  then<A = R[], B = never>(
    onRows?: ((rows: R[]) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return (this.#rows ??= this.#collect()).then(onRows, onError);
  }

  catch<B = never>(onError?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<R[] | B> {
    return this.then(undefined, onError);
  }

  finally(onEnd?: (() => void) | null): Promise<R[]> {
    return this.then().finally(onEnd);
  }

  #getRelation(): Relation {
    this.#rejectSecretAssignment();
    return this.#plan.opType!.value as Relation;
  }

  #rejectSecretAssignment(): void {
    if (parseSecretAssignment(this.#plan)) throw new TypeError('SET is not a query');
  }

  async #collect(): Promise<R[]> {
    const rows: R[] = [];
    for await (const batch of this.readBatches()) {
      const readRow = createResultReader(batch, this.#declaredFields);
      for (let rowIndex = 0; rowIndex < batch.length; rowIndex++) rows.push(readRow(rowIndex) as R);
    }
    return rows;
  }
}

/** Returns a reader of the `declaredFields`, or by default of all columns of `batch`. */
function createResultReader(
  batch: ResultBatch,
  declaredFields?: FieldSpec[],
): (rowIndex: number) => object {
  const fields = declaredFields ?? batch.fields;
  const columns = fields.map((field) => batch.columns[findColumnIndex(field, batch.fields)]!);
  return createRowReader(fields, columns);
}

function findColumnIndex({ name, type }: FieldSpec, fields: FieldSpec[]): number {
  const names = fields.map((field) => field.name);
  const index = names.indexOf(name);
  if (index < 0) {
    throw new TypeError(`The result has no column ${name}. Its columns are ${names.join(', ')}.`);
  }
  if (index !== names.lastIndexOf(name)) throw createDuplicateColumnError(name);
  const actualType = fields[index]!.type;
  if (type === actualType || matchesType(type, actualType)) return index;
  throw new TypeError(
    `Column ${name} is ${formatSqlType(actualType)}, but was declared as ${formatSqlType(type)}. ` +
      'Change the declaration, or CAST the column.',
  );
}
