// The MERGE and FINAL modes, which run after the shuffle. Each row has a group's partial states and
// its unaggregated rows, so both modes run as a scalar function of those two arrays.
import { ignore } from '../../../common/index.ts';
import type {
  AggregateDefinition,
  AnyRun,
  ScalarDefinition,
} from '../../../sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../../../sdk/types/index.ts';
import { checkState, type ResultWriter } from '../../calls/codegen.ts';
import { rowWiseOperator, type RowWiseSpec } from '../row-wise.ts';
import { ResultHandler, runScalar, type ScalarCall } from '../scalar/index.ts';
import { readMergeInput } from './failed-input.ts';
import { type AggregateCall, getStateType } from './partial.ts';

type Struct = Record<string, unknown>;

/** The result of a row whose merged state the next row continues from. It is written as NULL. */
const MERGE_CONTINUES = Symbol('merge continues');

/** While `add` runs, `addedIndex` is the index of its arguments among the group's rows. */
interface MergePosition {
  addedIndex?: number | undefined;
}

export function getMergeSpec(
  aggregate: AggregateDefinition,
  { isFinal }: { isFinal: boolean },
): RowWiseSpec<AggregateCall> {
  const definition = createMergeDefinition(aggregate, isFinal);
  return {
    operator: rowWiseOperator,
    args: definition.args,
    results: [definition.returns],
    appendResults(call, input, maxBytes) {
      const { context, args, outputFields } = call;
      const position: MergePosition = {};
      const run = createMergeFunction(call, isFinal, position);
      const results = new MergeResultHandler(context, definition, outputFields[0]?.type);
      // Results are written in chunks, so an earlier row can be refused after `add` has thrown.
      results.onRefused = () => (position.addedIndex = undefined);
      const readInput: ScalarCall['readInput'] = (columns, row) =>
        readMergeInput(aggregate.args, args.selectColumns(columns), row, position.addedIndex);
      return runScalar({ context, definition, run, args, results, maxBytes, readInput }, input);
    },
  };
}

function createMergeDefinition(aggregate: AggregateDefinition, isFinal: boolean): ScalarDefinition {
  const stateType = getStateType(aggregate);
  const fields = aggregate.args.map(({ name, type }) => ({
    name,
    type: { ...type, nullable: true },
  }));
  const createArrayField = (name: string, element: TypeSpec): FieldSpec => ({
    name,
    type: { kind: 'array', element, nullable: true },
  });
  return {
    ...aggregate,
    kind: 'scalar',
    args: [
      createArrayField('states', stateType),
      createArrayField('rows', { kind: 'struct', fields, nullable: true }),
    ],
    returns: isFinal ? aggregate.returns : stateType,
    run: undefined,
    setup: undefined,
    concurrency: 1,
    retries: 0,
    onError: 'fail',
  };
}

function createMergeFunction(
  { definition, run, context }: AggregateCall,
  isFinal: boolean,
  position: MergePosition,
): AnyRun {
  const { args } = definition;
  const isSkipped = (row: Struct): boolean =>
    args.some(({ name, type }) => !type.nullable && row[name] === null);
  let carriedState: unknown;
  const merge = (states: (Struct | null)[] | null, rows: (Struct | null)[] | null): unknown => {
    let state = carriedState;
    carriedState = undefined;
    for (const next of states ?? []) {
      if (next)
        state =
          state === undefined ? next.state : checkState('merge', run.merge(state, next.state));
      context.monitor.recordProgress();
    }
    if (!rows) {
      carriedState = state;
      return MERGE_CONTINUES;
    }
    if (state === undefined) state = checkState('init', run.init());
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      if (!row || isSkipped(row)) continue;
      position.addedIndex = index;
      state = checkState('add', run.add(state, ...args.map(({ name }) => row[name])));
      context.observer.rowsIn++;
      context.monitor.recordProgress();
    }
    position.addedIndex = undefined;
    if (!isFinal) return { state };
    context.observer.rowsOut++;
    return run.finish(state);
  };
  return merge as AnyRun;
}

class MergeResultHandler extends ResultHandler {
  onRefused: () => void = ignore;

  override createColumn(): ReturnType<ResultHandler['createColumn']> {
    const { writer } = super.createColumn();
    const resultWriter: ResultWriter = {
      get byteLength() {
        return writer.byteLength;
      },
      write: (value) => {
        try {
          if (value === MERGE_CONTINUES) writer.writeNull();
          else writer.write(value);
        } catch (error) {
          this.onRefused();
          throw error;
        }
      },
      writeNull: () => writer.writeNull(),
    };
    return { writer, resultWriter };
  }

  /** The statistics are about the aggregate's rows, which the merge function counts itself. */
  override countRows(): void {}
}
