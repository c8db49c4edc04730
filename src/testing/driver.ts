// Does what the Spark plugin does: encodes rows, opens an execution, and decodes its responses.
import { randomUUID } from 'node:crypto';
import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { createReader, createWriter } from '../converters/index.ts';
import { decodeBatch, encodeBatch, encodeSchema, readBatchMetadata } from '../arrow/index.ts';
import type { Definition } from '../sdk/functions/index.ts';
import type { FieldSpec } from '../sdk/types/index.ts';
import { computeHash, registerLoadedModule } from '../modules/index.ts';
import {
  encodeDefaults,
  type ExecutionRequest,
  getCallSpec,
  openExecution,
} from '../runtime/index.ts';
import { createSharedState, raceWithAbort } from '../common/index.ts';
import type { LogRecord } from '../generated/tsudf/report_pb.ts';
import {
  type Call,
  type CallList,
  CallMode,
  CallSchema,
  type MicroBatch,
  StageListSchema,
} from '../generated/tsudf/stream_pb.ts';
import { observeStream } from '../telemetry/index.ts';
import { type Row, withConstantValue } from './arguments.ts';
import { toLosslessType, toNullableType } from './stored-values.ts';
import type { HarnessOptions, LogEntry } from './types.ts';

const EXPORT_NAME = 'f';

/** One task's worth of input for the function. */
export interface DriverInput {
  mode: CallMode;
  rows: readonly Row[];
  /** If set, each row ends with a group column of this type: see CallList.group_column. */
  groupColumnKind?: 'boolean' | 'int';
  /** Sets BatchMetadata.flush on the last batch. */
  flush?: boolean;
  microBatch?: Omit<MicroBatch, '$typeName'>;
  /** Receives each row of the responses that have BatchMetadata.state_updates. */
  onStateUpdate?: (values: unknown[]) => void;
  /** The fields for a source or a sink. */
  call?: Pick<Call, 'hints' | 'write'>;
  /** Overrides `HarnessOptions.partition`. */
  partition?: number;
}

export interface OutputRecord {
  values: unknown[];
  /** The index in `DriverInput.rows` of the first row of the input batch that produced this row. */
  batchStart: number;
}

export class Driver {
  readonly logs: LogEntry[] = [];
  readonly #definition: Definition;
  readonly #options: HarnessOptions;

  constructor(definition: Definition, options: HarnessOptions) {
    this.#definition = definition;
    this.#options = options;
    const { batchRows = 1 } = options;
    if (!Number.isInteger(batchRows) || batchRows < 1)
      throw new RangeError(`batchRows must be a positive integer, not ${batchRows}.`);
  }

  /** Returns the first column of the output. */
  collectValues(input: DriverInput): Promise<unknown[]> {
    return Array.fromAsync(this.run(input), ({ values }) => values[0]);
  }

  async *run(input: DriverInput): AsyncGenerator<OutputRecord> {
    const { mode, rows, groupColumnKind, flush, microBatch, onStateUpdate } = input;
    const { batchRows = 1024, secrets = {}, signal = new AbortController().signal } = this.#options;
    const { args, results, stateUpdateFields } = getCallSpec(this.#definition, mode, input.call)!;
    const inputFields = [...args];
    if (groupColumnKind)
      inputFields.push({ name: 'group', type: { kind: groupColumnKind, nullable: false } });
    const outputFields = results.map((type, i) => ({ name: `_${i}`, type }));
    const batches = encodeRows(inputFields, rows, batchRows, flush);
    const moduleHash = randomUUID();
    using cleanUp = new DisposableStack();
    cleanUp.use(registerLoadedModule(moduleHash, new Map([[EXPORT_NAME, this.#definition]])));
    const observer = await observeStream({
      post: ({ logs }) => this.logs.push(...logs.map(toLogEntry)),
      secrets: Object.values(secrets),
    });
    cleanUp.defer(() => observer.end());
    const request = this.#createRequest(
      {
        ...input.call,
        mode,
        moduleHash,
        inputs: args.map((_, value) => ({ source: { case: 'column', value } })),
      },
      {
        groupColumn: groupColumnKind && args.length,
        inputSchema: encodeSchema(inputFields),
        outputSchema: encodeSchema(outputFields),
        microBatch,
      },
      input.partition,
    );
    const execution = await openExecution(request, {
      signal,
      observer,
      state: createSharedState(),
    });
    let batchStart = 0;
    for await (const message of makeAbortable(execution.run(toAsyncIterable(batches)), signal)) {
      const metadata = readBatchMetadata(message);
      const fields = metadata?.stateUpdates ? stateUpdateFields! : outputFields;
      const { length, columns } = decodeBatch(message, fields);
      // A state goes back to the function, so it stays in its stored form.
      const isState = metadata?.stateUpdates || mode === CallMode.PARTIAL;
      const readers = fields.map(({ type }, i) =>
        createReader(isState ? toLosslessType(type) : { ...type, nullable: true }, columns[i]!),
      );
      for (let row = 0; row < length; row++) {
        const values = readers.map((read) => read(row));
        if (metadata?.stateUpdates) onStateUpdate!(values);
        else yield { values, batchStart };
      }
      if (metadata?.lastForInput) batchStart += batchRows;
    }
  }

  #createRequest(
    call: MessageInitShape<typeof CallSchema>,
    stage: Pick<CallList, 'groupColumn' | 'inputSchema' | 'outputSchema'> &
      Pick<DriverInput, 'microBatch'>,
    partition = this.#options.partition ?? 0,
  ): ExecutionRequest {
    const { name = 'f', attempt = 0, timeZone, secrets } = this.#options;
    const { cpus = 1, resources = {}, filesDirectory } = this.#options;
    const constants = encodeConstants(this.#definition.constants, this.#options.constants ?? {});
    const fullCall = {
      ...create(CallSchema, call),
      exportName: EXPORT_NAME,
      sqlName: this.#definition.name ?? name,
      constantsHash: constants ? computeHash(constants) : '',
    };
    return {
      calls: create(StageListSchema, { stages: [{ ...stage, calls: [fullCall] }] }),
      taskContext: {
        partitionId: `${partition}`,
        attemptNumber: `${attempt}`,
        cpus: `${cpus}`,
        tsudfResources: JSON.stringify(resources),
        tsudfFileDirectories: JSON.stringify(filesDirectory ? [filesDirectory] : []),
      },
      timeZone,
      secrets,
      getBlob: () => constants!,
    };
  }
}

export function toObject(fields: readonly FieldSpec[], values: unknown[]): object {
  return Object.fromEntries(fields.map(({ name }, i) => [name, values[i]]));
}

function encodeConstants(
  fields: readonly FieldSpec[],
  values: Record<string, unknown>,
): Uint8Array | undefined {
  const unknownName = Object.keys(values).find(
    (name) => !fields.some((field) => field.name === name),
  );
  if (unknownName) throw new TypeError(`The function has no constant or option ${unknownName}.`);
  if (fields.length === 0) return undefined;
  return encodeDefaults(fields.map((field) => withConstantValue(field, values[field.name])));
}

function encodeRows(
  fields: readonly FieldSpec[],
  rows: readonly Row[],
  batchRows: number,
  flush = false,
): Uint8Array[] {
  const batchCount = Math.max(Math.ceil(rows.length / batchRows), flush ? 1 : 0);
  return Array.from({ length: batchCount }, (_, batchIndex) => {
    const slice = rows.slice(batchIndex * batchRows, (batchIndex + 1) * batchRows);
    const columns = fields.map(({ type }, i) => {
      const writer = createWriter(toNullableType(type));
      for (const row of slice) writer.write(row[i]);
      return writer.finish();
    });
    return encodeBatch({
      length: slice.length,
      columns,
      metadata: { flush: flush && batchIndex === batchCount - 1 },
    });
  });
}

/**
 * A worker terminates the thread of a function that ignores cancellation. A harness can only stop
 * waiting for it.
 */
function makeAbortable<T>(items: AsyncIterable<T>, signal: AbortSignal): AsyncIterable<T> {
  const iterator = items[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<T>> => raceWithAbort(iterator.next(), signal);
  return { [Symbol.asyncIterator]: () => ({ next, return: () => iterator.return!() }) };
}

async function* toAsyncIterable<T>(items: Iterable<T>): AsyncGenerator<T> {
  yield* items;
}

function toLogEntry({ level, message, logger, context, exception }: LogRecord): LogEntry {
  const exceptionField = exception && {
    exception: { className: exception.className, message: exception.message },
  };
  return { level, message, logger, context, ...exceptionField };
}
