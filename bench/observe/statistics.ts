// Statistics cannot be disabled, so this runs the worker's runtime alone, once with its observer
// and once with a no-op observer. A whole query also spends time in Spark, so its overhead is
// smaller.
import { create } from '@bufbuild/protobuf';
import { createWriter } from '../../src/converters/index.ts';
import { encodeBatch, encodeSchema } from '../../src/arrow/index.ts';
import type { Definition } from '../../src/sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../../src/sdk/types/index.ts';
import { computeHash, loadModule } from '../../src/modules/index.ts';
import { createSharedState } from '../../src/common/index.ts';
import { getKindHandler, openExecution } from '../../src/runtime/index.ts';
import { StageListSchema, CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { observeStream, type StreamObserver } from '../../src/telemetry/index.ts';
import { compareRuns, measureMs } from './compare.ts';

// The size to which the plugin grows the batches of a fast function.
const BATCH_BYTES = 2 ** 20;
const MIN_STREAM_MS = 50;
const GROUP_ROW_COUNT = 100;

const runDirectly = <T>(work: () => T): T => work();
const noop = (): void => {};
const counts = { rowsIn: 0, rowsOut: 0, errorCount: 0, retryCount: 0, batchCount: 0 };
const noopObserver: StreamObserver = {
  redact: (text) => text,
  getCallObserver: () => ({
    ...counts,
    timeUserCode: runDirectly,
    timeConversion: runDirectly,
    timeWait: runDirectly,
    markResumed: noop,
    logError: noop,
  }),
  timeConversion: runDirectly,
  recordInputBatch: noop,
  recordResponse: noop,
  end: noop,
};

const VALUES: Record<string, (row: number) => unknown> = {
  long: BigInt,
  string: (row) => `{"id":${row},"name":"user ${row}","city":"Lisbon"}`,
  boolean: (row) => row % GROUP_ROW_COUNT === 0,
  int: (row) => Math.floor(row / GROUP_ROW_COUNT),
};

export async function measureStatistics(bundle: Uint8Array, seconds: number): Promise<object> {
  const moduleHash = computeHash(bundle);
  const results: Record<string, object> = {};
  for (const [name, definition] of await loadModule(moduleHash, () => bundle)) {
    const { inputs, outputs } = getWireFields(definition);
    const mode = definition.kind === 'aggregate' ? CallMode.PARTIAL : CallMode.CALL;
    const column = { source: { case: 'column', value: 0 } } as const;
    const stage = {
      calls: [{ mode, moduleHash, exportName: name, sqlName: name, inputs: [column] }],
      groupColumn: inputs.length > 1 ? 1 : undefined,
      inputSchema: encodeSchema(inputs),
      outputSchema: encodeSchema(outputs),
    };
    const request = { calls: create(StageListSchema, { stages: [stage] }), getBlob: () => bundle };
    const batch = createBatch(inputs);
    let batchCount = 1;
    const run = async (observer: StreamObserver): Promise<void> => {
      const host = {
        signal: new AbortController().signal,
        state: createSharedState(),
        observer,
      };
      const execution = await openExecution(request, host);
      for await (const _ of execution.run(repeat(batch, batchCount)));
      observer.end();
    };
    while (
      (await measureMs(() => run(noopObserver))) < MIN_STREAM_MS ||
      (await measureMs(() => run(noopObserver))) < MIN_STREAM_MS
    )
      batchCount *= 2;
    const observed = async (): Promise<void> => run(await observeStream({ post: structuredClone }));
    results[name] = await compareRuns(() => run(noopObserver), observed, seconds);
  }
  return results;
}

function getWireFields(definition: Definition): { inputs: FieldSpec[]; outputs: FieldSpec[] } {
  const field = (type: object, name = 'extra'): FieldSpec => ({
    name,
    type: { nullable: true, ...type } as TypeSpec,
  });
  const [inputs, outputs] = [
    [...definition.args],
    [...getKindHandler(definition).getSignature(definition).results],
  ];
  if (definition.kind === 'table') outputs.unshift(field({ kind: 'int' }));
  if (definition.kind === 'partition') inputs.push(field({ kind: 'boolean' }));
  if (definition.kind === 'aggregate') {
    inputs.push(field({ kind: 'int' }));
    outputs[0] = field({ kind: 'struct', fields: [field(definition.state, 'state')] });
  }
  return { inputs, outputs };
}

function createBatch(fields: FieldSpec[]): Uint8Array {
  const writers = fields.map(({ type }) => createWriter(type));
  let length = 0;
  for (; writers.reduce((sum, { byteLength }) => sum + byteLength, 0) < BATCH_BYTES; length++) {
    for (const writer of writers) writer.write(VALUES[writer.type.kind]!(length));
  }
  return encodeBatch({ length, columns: writers.map((writer) => writer.finish()) });
}

async function* repeat(batch: Uint8Array, repeatCount: number): AsyncGenerator<Uint8Array> {
  for (let count = 0; count < repeatCount; count++) yield batch.slice();
}
