// A sink: `write` runs in a task for each partition, and the driver calls `commit` or `abort`.
import { createWriter } from '../../../converters/index.ts';
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import type { SinkDefinition } from '../../../sdk/functions/index.ts';
import type { BatchSlice } from '../../calls/batch.ts';
import { OutputBuffer } from '../../calls/output-buffer.ts';
import {
  createRangeReader,
  GroupIterator,
  type RangeReader,
  type RowSource,
} from '../groups/cursor.ts';
import { GroupInput } from '../groups/group-input.ts';
import type { CallSpec, KindHandler, Operator } from '../operator.ts';
import {
  type ConnectorCall,
  createMethodSpec,
  decodeValue,
  ENCODED_VALUE,
  encodeValue,
} from './methods.ts';

type SinkCall = ConnectorCall<SinkDefinition>;

export const sinkHandler: KindHandler<SinkDefinition> = {
  getSignature: ({ modes }) => ({ kind: FunctionKind.SINK, results: [], writeModes: [...modes] }),
  runMethods: [],
  modes: {
    [CallMode.WRITE]: ({ args, batches }) => ({
      operator: writeOperator,
      args,
      results: [ENCODED_VALUE],
      // Numeric columns and apache-arrow vectors are views of the input.
      retainsInput: batches,
    }),
    [CallMode.COMMIT]: () => createCompletionSpec('commit'),
    [CallMode.ABORT]: () => createCompletionSpec('abort'),
  },
};

function createCompletionSpec(name: 'commit' | 'abort'): CallSpec {
  return createMethodSpec<SinkDefinition>({
    name,
    args: [{ name: 'messages', type: { kind: 'array', element: ENCODED_VALUE, nullable: false } }],
    async invoke(call, readInput) {
      const messages = (readInput(0) as unknown[]).map((bytes) =>
        decodeValue('message', call.definition.message, bytes),
      );
      await call.run.methods[name]?.(messages, createContext(call));
    },
  });
}

const writeOperator: Operator<SinkCall> = {
  name: 'write',
  composition: 'single',
  run({ calls }, input) {
    const call = calls[0]!;
    const output = new OutputBuffer(call.context, [], []);
    return output.runProducer(async () => {
      const rows = new PartitionRows(call, input, output);
      const message = await call.run.methods.write!(new GroupIterator(rows), createContext(call));
      if (rows.hasRow || (await rows.loadNextBatch()))
        throw new Error('write returned before it had read all rows, so the rest would be lost.');
      const writer = createWriter(ENCODED_VALUE);
      writer.write(encodeValue('message', call.definition.message, message));
      await output.send({ length: 1, columns: [writer.finish()], lastForInput: false });
    });
  },
};

function createContext({ definition, request, run }: SinkCall): object {
  const { mode, queryId, batchId } = request.write!;
  return {
    options: run.options,
    mode,
    queryId,
    batchId: batchId === undefined ? undefined : Number(batchId),
    columns: definition.args.map(({ name }) => name),
  };
}

/** The rows of a task. They end only after Finish, and reading throws if the task has failed. */
class PartitionRows implements RowSource {
  readonly groupId = 0;
  readonly isAtBatchEnd = true;
  readonly #call: SinkCall;
  readonly #input: AsyncIterator<BatchSlice>;
  readonly #output: OutputBuffer;
  /** The rows that an error shows. */
  readonly #lastInput: GroupInput;
  #readRange: RangeReader | undefined;
  #pendingLoad: Promise<boolean> | undefined;
  #row = 0;
  #batchLength = 0;

  constructor(call: SinkCall, input: AsyncIterator<BatchSlice>, output: OutputBuffer) {
    this.#call = call;
    this.#input = input;
    this.#output = output;
    this.#lastInput = new GroupInput([], call.definition.args, call.definition.batches);
    call.context.readRunningInput = () => this.#lastInput.read();
  }

  get hasRow(): boolean {
    return this.#row < this.#batchLength;
  }

  readNext(): unknown {
    const start = this.#row;
    this.#row = this.#call.definition.batches ? this.#batchLength : start + 1;
    this.#lastInput.recordRead(start, this.#row);
    this.#call.context.monitor.recordProgress();
    return this.#readRange!(start, this.#row);
  }

  /** The end of the input and a failure are kept, so that every later call repeats them. */
  loadNextBatch(): Promise<boolean> {
    return (this.#pendingLoad ??= this.#fetchBatch().then((hasBatch) => {
      if (hasBatch) this.#pendingLoad = undefined;
      return hasBatch;
    }));
  }

  async #fetchBatch(): Promise<boolean> {
    const { context, args, definition } = this.#call;
    this.#lastInput.finishBatch();
    if (this.#readRange) await this.#output.flush(true);
    const { done, value: batch } = await context.waitForHost(() => this.#input.next());
    context.monitor.throwIfStopped();
    if (done) return false;
    context.observer.rowsIn += batch.length;
    context.runConversion(() => {
      const columns = args.getColumns(batch);
      this.#lastInput.bindColumns(columns);
      this.#readRange = createRangeReader(definition.args, columns, definition.batches);
    });
    this.#batchLength = batch.length;
    this.#row = 0;
    return true;
  }
}
