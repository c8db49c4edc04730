// A source: `read` runs in a task for each partition, and the driver calls the other methods.
import { forEachItem, isIterable } from '../../../common/index.ts';
import { ValueError } from '../../../converters/index.ts';
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import {
  CallMode,
  type ScanFilter,
  type ScanHints as HintsMessage,
} from '../../../generated/tsudf/stream_pb.ts';
import type { SourceDefinition } from '../../../sdk/functions/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import { OutputBuffer } from '../../calls/output-buffer.ts';
import type { CallSpec, KindHandler, Operator } from '../operator.ts';
import {
  type ConnectorCall,
  createInputReader,
  createMethodSpec,
  decodeValue,
  ENCODED_VALUE,
  encodeValue,
  type Method,
} from './methods.ts';

type SourceCall = ConnectorCall<SourceDefinition>;

/** Spark runs a task for each partition, and its driver keeps all descriptors in memory. */
const MAX_PARTITION_COUNT = 100_000;

export const sourceHandler: KindHandler<SourceDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.SOURCE,
    results: definition.columns,
    state: listOffsetFields(definition, 'offset'),
  }),
  runMethods: [],
  modes: {
    [CallMode.READ]: (definition, request) => ({
      operator: readOperator,
      args: [...listOffsetFields(definition, 'start', 'end'), PARTITION_FIELD],
      results: selectColumns(definition, request?.hints).map(({ type }) => type),
    }),
    [CallMode.GET_PARTITIONS]: (definition) =>
      createSourceMethodSpec({
        name: 'getPartitions',
        args: listOffsetFields(definition, 'start', 'end'),
        result: ENCODED_VALUE,
        invoke: getPartitions,
      }),
    [CallMode.GET_INITIAL_OFFSET]: ({ offset }) =>
      createSourceMethodSpec({
        name: 'getInitialOffset',
        args: [],
        result: offset!,
        invoke: async ({ run: { methods, options } }) => [
          await methods.getInitialOffset!({ options }),
        ],
      }),
    [CallMode.GET_LATEST_OFFSET]: (definition) =>
      createSourceMethodSpec({
        name: 'getLatestOffset',
        args: listOffsetFields(definition, 'start'),
        result: definition.offset!,
        invoke: async ({ run: { methods, options } }, readInput) => [
          await methods.getLatestOffset!({ options, start: readInput(0) }),
        ],
      }),
    [CallMode.COMMIT]: (definition) =>
      createSourceMethodSpec({
        name: 'commit',
        args: listOffsetFields(definition, 'end'),
        invoke: async ({ run: { methods, options } }, readInput) =>
          void (await methods.commit?.({ options, end: readInput(0) })),
      }),
  },
};

const PARTITION_FIELD: FieldSpec = { name: 'partition', type: ENCODED_VALUE };

const createSourceMethodSpec: (method: Method<SourceDefinition>) => CallSpec = createMethodSpec;

const readOperator: Operator<SourceCall> = {
  name: 'read',
  composition: 'single',
  run({ calls }, input) {
    const call = calls[0]!;
    const { context, definition, request, outputFields } = call;
    const output = new OutputBuffer(
      context,
      selectColumns(definition, request.hints),
      outputFields,
      {
        knownNames: definition.columns.map(({ name }) => name),
      },
    );
    return output.runProducer(async () => {
      for (let next; !(next = await context.waitForHost(() => input.next())).done;) {
        const readInput = createInputReader(call, call.args.getColumns(next.value));
        const bytes = readInput(call.spec.args.length - 1);
        const partition = decodeValue('partition', definition.partition, bytes);
        const result = await call.run.methods.read!(partition, createContext(call, readInput));
        if (!isAnyIterable(result))
          throw new TypeError('read must yield its rows, or return an array or another iterable.');
        await (definition.yieldsBatches ? output.addBatches(result) : addRows(output, result));
        await output.flush(true);
      }
    });
  },
};

/** An item may be an array of rows, which saves an async generator an `await` for each row. */
function addRows(output: OutputBuffer, result: unknown): Promise<void> | undefined {
  if (isIterable(result)) return output.addRows(flattenRows(result));
  return forEachItem(result, (item) =>
    Array.isArray(item) ? output.addRows(item) : output.addRow(item),
  );
}

/** This is not a generator, which would cost as much for each row as the function's own. */
function flattenRows(items: Iterable<unknown>): Iterable<unknown> {
  const iterator = items[Symbol.iterator]();
  let rows: readonly unknown[] = [];
  let index = 0;
  function next(): IteratorResult<unknown> {
    while (index === rows.length) {
      const item = iterator.next();
      if (item.done || !Array.isArray(item.value)) return item;
      [rows, index] = [item.value, 0];
    }
    return { done: false, value: rows[index++] };
  }
  const close = (): IteratorResult<unknown> =>
    iterator.return?.() ?? { done: true, value: undefined };
  return { [Symbol.iterator]: () => ({ next, return: close }) };
}

async function getPartitions(
  call: SourceCall,
  readInput: (index: number) => unknown,
): Promise<unknown[]> {
  const { definition, run } = call;
  if (!definition.partition) return [null];
  const descriptors = await run.methods.getPartitions!(createContext(call, readInput));
  if (!isAnyIterable(descriptors))
    throw new TypeError('getPartitions must return an array or another iterable of partitions.');
  if (Array.isArray(descriptors)) checkPartitionCount(descriptors.length);
  const partitions: unknown[] = [];
  await forEachItem(descriptors, (descriptor): undefined => {
    checkPartitionCount(
      partitions.push(encodeValue('partition', definition.partition, descriptor)),
    );
  });
  return partitions;
}

function checkPartitionCount(count: number): void {
  if (count > MAX_PARTITION_COUNT)
    throw new RangeError(`It returned more than ${MAX_PARTITION_COUNT} partitions. Merge some.`);
}

function isAnyIterable(value: unknown): boolean {
  return isIterable(value) || Symbol.asyncIterator in Object(value);
}

/** The context of `getPartitions` and `read`, whose first inputs are a stream's offsets. */
function createContext(
  { definition, request: { hints }, run }: SourceCall,
  readInput: (index: number) => unknown,
): object {
  return {
    options: run.options,
    columns: selectColumns(definition, hints).map(({ name }) => name),
    filters: hints?.filters.flatMap((filter) => decodeFilter(definition, filter)) ?? [],
    limit: hints?.limit,
    ...(definition.offset && { start: readInput(0), end: readInput(1) }),
  };
}

/** Omits a filter whose value the column's JavaScript type cannot represent. */
function decodeFilter(
  { columns }: SourceDefinition,
  { column, operator, values }: ScanFilter,
): object[] {
  const { name, type } = columns[column]!;
  try {
    const element = { ...type, arrow: false };
    const list = decodeValue(
      'values',
      { kind: 'array', element, nullable: false },
      values,
    ) as unknown[];
    if (operator === 'in') return [{ column: name, operator, value: list }];
    return [{ column: name, operator, ...(list.length > 0 && { value: list[0] }) }];
  } catch (error) {
    if (error instanceof ValueError) return [];
    throw error;
  }
}

function selectColumns(
  { columns }: SourceDefinition,
  hints: HintsMessage | undefined,
): readonly FieldSpec[] {
  return hints?.columns.map((index) => columns[index]!) ?? columns;
}

/** Returns no fields for a batch source. */
function listOffsetFields({ offset }: SourceDefinition, ...names: string[]): FieldSpec[] {
  return offset ? names.map((name) => ({ name, type: offset })) : [];
}
