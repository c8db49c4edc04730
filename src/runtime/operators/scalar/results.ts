// The result column of a scalar or vector call, including what `onError` stores for a failed row.
import type { Column } from '../../../arrow/index.ts';
import type { TsudfError } from '../../../common/index.ts';
import { createWriter, type Writer } from '../../../converters/index.ts';
import { describeThrown } from '../../../modules/index.ts';
import type { AnyRun, ErrorPolicy, ScalarDefinition } from '../../../sdk/functions/index.ts';
import type { TypeSpec } from '../../../sdk/types/index.ts';
import type { CallArguments } from '../../calls/arguments.ts';
import type { ResultWriter } from '../../calls/codegen.ts';
import { RowErrorHandler } from '../../calls/row-errors.ts';
import type { CallContext } from '../../context/call-context.ts';
import type { InputPart, ReadInput } from '../../context/input-text.ts';

/** A call as the synchronous and the asynchronous runner receive it. */
export interface ScalarCall {
  readonly context: CallContext;
  readonly definition: ScalarDefinition;
  readonly run: AnyRun;
  readonly args: CallArguments;
  readonly results: ResultHandler;
  /** This call's share of the bytes of a response. */
  readonly maxBytes: number;
  /** Reads what an error shows of `row`, from the columns of its batch. */
  readInput(columns: readonly Column[], row: number): InputPart[];
}

type ResultDefinition = ErrorPolicy & { readonly returns: TypeSpec };

/** Returns the type that Spark sees, which depends on `onError`. */
export function getResultType({ returns, onError }: ResultDefinition): TypeSpec {
  if (onError === 'fail') return returns;
  const value = { ...returns, nullable: true };
  if (onError === 'null') return value;
  const error = createNullableStruct({
    name: { kind: 'string', nullable: false },
    message: { kind: 'string', nullable: false },
    code: { kind: 'string', nullable: true },
  });
  return createNullableStruct({ value, error });
}

function createNullableStruct(types: Record<string, TypeSpec>): TypeSpec {
  const fields = Object.entries(types).map(([name, type]) => ({ name, type }));
  return { kind: 'struct', fields, nullable: true };
}

export interface ResultColumn {
  readonly writer: Writer;
  /** Accepts the values that the function returns, and writes them to `writer`. */
  readonly resultWriter: ResultWriter;
}

export class ResultHandler {
  readonly #context: CallContext;
  readonly #definition: ResultDefinition;
  readonly #wireType: TypeSpec | undefined;
  readonly #errors: RowErrorHandler;

  constructor(context: CallContext, definition: ResultDefinition, wireType: TypeSpec | undefined) {
    this.#context = context;
    this.#definition = definition;
    this.#wireType = wireType;
    this.#errors = new RowErrorHandler(context, definition);
  }

  createColumn(): ResultColumn {
    const { onError, returns } = this.#definition;
    if (onError !== 'capture') {
      const writer = createWriter(returns, this.#wireType);
      return { writer, resultWriter: writer };
    }
    const writer = createWriter(getResultType(this.#definition), this.#wireType);
    return { writer, resultWriter: new CaptureWriter(writer, returns) };
  }

  /** Records how many rows reached the function, and how many of those have a result. */
  countRows(calledCount: number, resultCount: number): void {
    this.#context.observer.rowsIn += calledCount;
    this.#context.observer.rowsOut += resultCount;
  }

  /** Writes the value of a row that threw, or returns the error that fails the task. */
  handleRowError(writer: Writer, thrown: unknown, readInput: ReadInput): TsudfError | undefined {
    const error = this.#errors.handleError(thrown, readInput);
    if (error) return error;
    if (this.#definition.onError === 'null') writer.writeNull();
    else writer.write({ value: null, error: this.#captureError(thrown) });
    return undefined;
  }

  #captureError(thrown: unknown): object {
    const { name, message, code } = describeThrown(thrown);
    const { redact } = this.#context;
    return { name: redact(name), message: redact(message), code: code && redact(code) };
  }
}

/** Writes each result as `{ value, error: null }`. */
class CaptureWriter implements ResultWriter {
  readonly #writer: Writer;
  readonly #valueType: TypeSpec;

  constructor(writer: Writer, valueType: TypeSpec) {
    this.#writer = writer;
    this.#valueType = valueType;
  }

  get byteLength(): number {
    return this.#writer.byteLength;
  }

  write(value: unknown): void {
    // The `value` field is nullable for failed rows, so check a NULL against the declared type.
    if (value == null) createWriter(this.#valueType).write(value);
    this.#writer.write({ value, error: null });
  }

  writeNull(): void {
    this.#writer.writeNull();
  }
}
