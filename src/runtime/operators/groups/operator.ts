// The operator and the signature of the kinds that run once for each group of rows.
import { createProtocolError } from '../../../common/index.ts';
import { encodeSchema } from '../../../arrow/index.ts';
import type { CallList } from '../../../generated/tsudf/stream_pb.ts';
import type { Definition, GroupedDefinition } from '../../../sdk/functions/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import { OutputBuffer } from '../../calls/output-buffer.ts';
import { BOOLEAN, checkOptionalColumn, INT } from '../../calls/type-traits.ts';
import type { Call, CallSpec, KindSignature, Operator } from '../operator.ts';
import type { GroupCursor } from './cursor.ts';

type AnyGroupedDefinition = Extract<Definition, GroupedDefinition>;

export type GroupedCall<D extends Definition = AnyGroupedDefinition> = Call<D, D['run']>;

/** How one kind runs the groups of a stream. */
export interface GroupRunner extends Partial<Disposable> {
  readonly cursor: GroupCursor;
  /** Calls the function on the group at the cursor. Returns a promise only if it has to wait. */
  callGroup(): Promise<void> | undefined;
  /** Runs after the last group. */
  finish?(): Promise<void>;
}

type CursorArguments = ConstructorParameters<typeof GroupCursor>;

export type RunnerFactory<D extends Definition> = (
  call: GroupedCall<D>,
  output: OutputBuffer,
  cursorArguments: CursorArguments,
  list: CallList,
) => GroupRunner;

export function createGroupOperator<D extends AnyGroupedDefinition>(
  name: string,
  createRunner: RunnerFactory<D>,
): Operator<GroupedCall<D>> {
  return {
    name,
    composition: 'single',
    checkColumns: ({ groupColumn }, fields) =>
      checkOptionalColumn('group', BOOLEAN, fields, groupColumn),
    run({ calls, list, inputFields }, input) {
      const call = calls[0]!;
      const { context, definition, outputFields } = call;
      const hasIndexColumn = returnsKeys(definition);
      const wireFields = outputFields.slice(hasIndexColumn ? 1 : 0);
      const output = new OutputBuffer(context, definition.columns, wireFields, { hasIndexColumn });
      output.inputRowIndex = -1;
      const shownKeys = list.shownKeys.map(({ name, column }) => {
        const type = inputFields[column]?.type;
        if (type) return { name, column, type };
        throw createProtocolError(`The column ${column} of the key ${name} does not exist.`);
      });
      const groupColumns = { groupColumn: list.groupColumn, shownKeys };
      return output.runProducer(async () => {
        const runner = createRunner(call, output, [call, groupColumns, input, output], list);
        const { cursor } = runner;
        try {
          while (cursor.nextGroupInBatch() || (await cursor.nextGroupInLaterBatch())) {
            const pending = runner.callGroup();
            if (pending) await pending;
          }
          await runner.finish?.();
        } finally {
          runner[Symbol.dispose]?.();
        }
      });
    },
  };
}

/** Adds what a call returned to `output`. Returns a promise only if it has to wait. */
export function addResult(
  { batches }: GroupedDefinition,
  output: OutputBuffer,
  result: unknown,
): Promise<void> | undefined {
  return batches ? output.addBatches(result) : output.addRows(result);
}

/** `extraInputs` follow the keys and `args`: see CALL_MODE_CALL in stream.proto. */
export function createGroupSpec(
  operator: Operator,
  definition: AnyGroupedDefinition,
  extraInputs: readonly FieldSpec[] = [],
): CallSpec {
  const { keys = [], args, columns, batches } = definition;
  return {
    operator,
    args: [...keys, ...args, ...extraInputs],
    results: [...(returnsKeys(definition) ? [INT] : []), ...columns.map(({ type }) => type)],
    // Numeric columns and apache-arrow vectors are views of the input.
    retainsInput: batches,
  };
}

export function describeGrouping({
  keys = [],
  order = [],
}: GroupedDefinition): NonNullable<KindSignature['grouping']> {
  return { keys: encodeSchema(keys), order: [...order] };
}

/** Returns true if the plugin puts each group's key in front of the rows that its call returns. */
export function returnsKeys(definition: AnyGroupedDefinition): boolean {
  return !!definition.keys && !(definition.kind === 'partition' && definition.passThrough);
}
