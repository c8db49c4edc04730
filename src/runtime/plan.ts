// Checks a CallList against its functions and schemas, and binds each argument to its source.
import { type Column, decodeBatch, decodeSchema } from '../arrow/index.ts';
import { createProtocolError } from '../common/index.ts';
import {
  type CallInput,
  type CallList,
  CallModeSchema,
  type Call as CallRequest,
} from '../generated/tsudf/stream_pb.ts';
import type { Definition } from '../sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../sdk/types/index.ts';
import { type ArgumentSource, CallArguments } from './calls/arguments.ts';
import { BOOLEAN, checkColumnType } from './calls/type-traits.ts';
import type { CallContext } from './context/call-context.ts';
import { getCallSpec } from './operators/index.ts';
import type { CallSpec, Operator, Stage } from './operators/operator.ts';
import { applyResolvedTypes } from './resolve-types.ts';

/** `contexts` has one element for each call of `list`, with its definition loaded. */
export function planStage(list: CallList, contexts: readonly CallContext[]): Stage {
  if (list.inputSchema.length === 0 || list.outputSchema.length === 0)
    throw createProtocolError('A CallList needs both input_schema and output_schema.');
  const inputFields = decodeSchema(list.inputSchema);
  const outputFields = decodeSchema(list.outputSchema);
  const definitions = list.calls.map(({ resolvedTypes }, i) =>
    applyResolvedTypes(contexts[i]!.definition!, resolvedTypes),
  );
  const specs = list.calls.map((request, i) => requireCallSpec(request, definitions[i]!));
  const operator = getSharedOperator(specs);
  const outputTypes = specs.map(({ results }, i) =>
    operator.composition === 'chained' && list.calls[i]!.intermediate ? [] : results,
  );
  checkOutputSchema(outputTypes.flat(), outputFields);
  operator.checkColumns?.(list, inputFields);
  const binder = new ArgumentBinder(list, inputFields, specs);
  const remainingFields = [...outputFields];
  const calls = list.calls.map((request, i) => ({
    request,
    context: contexts[i]!,
    definition: definitions[i]!,
    spec: specs[i]!,
    args: binder.bindArguments(i),
    outputFields: remainingFields.splice(0, outputTypes[i]!.length),
    run: undefined,
  }));
  return { list, operator, calls, inputFields, outputFields };
}

function requireCallSpec(request: CallRequest, definition: Definition): CallSpec {
  const { mode, sqlName } = request;
  const spec = getCallSpec(definition, mode, request);
  if (spec) return spec;
  const modeName = CallModeSchema.value[mode]?.localName ?? mode;
  throw createProtocolError(`The ${definition.kind} function ${sqlName} has no mode ${modeName}.`);
}

function getSharedOperator(specs: readonly CallSpec[]): Operator {
  const operators = specs.map(({ operator }) => operator);
  const [first, ...others] = operators;
  if (!first) throw createProtocolError('The list of calls is empty.');
  if (others.every((other) => other === first && first.composition !== 'single')) return first;
  const names = operators.map(({ name }) => name).join(', ');
  throw createProtocolError(`These calls cannot share a stage: ${names}.`);
}

function checkOutputSchema(types: readonly TypeSpec[], fields: readonly FieldSpec[]): void {
  if (types.length !== fields.length) {
    throw createProtocolError(
      `The output schema has ${fields.length} columns, but the calls return ${types.length}.`,
    );
  }
  types.forEach((type, i) => checkColumnType(`Output column ${i}`, type, fields[i]!.type));
}

/** Finds each argument among the input columns, the literals and the results of earlier calls. */
class ArgumentBinder {
  readonly #requests: readonly CallRequest[];
  readonly #inputFields: readonly FieldSpec[];
  readonly #specs: readonly CallSpec[];
  readonly #literals: readonly Column[] = [];
  /** For each column index, one element for each argument or response that reads the column. */
  readonly #usesByColumn: Map<number | undefined, unknown[]>;

  constructor(list: CallList, inputFields: readonly FieldSpec[], specs: readonly CallSpec[]) {
    this.#requests = list.calls;
    this.#inputFields = inputFields;
    this.#specs = specs;
    if (list.literals.length > 0) {
      const { length, columns } = decodeBatch(list.literals, decodeSchema(list.literalSchema));
      if (length !== 1) throw createProtocolError(`The literals have ${length} rows, not 1.`);
      this.#literals = columns;
    }
    const uses = list.calls.flatMap(({ inputs, intermediate }, i) => [
      ...inputs.map((input) => this.#getColumnIndex(input)),
      intermediate ? undefined : inputFields.length + i,
    ]);
    this.#usesByColumn = Map.groupBy(uses, (columnIndex) => columnIndex);
  }

  bindArguments(callIndex: number): CallArguments {
    const { sqlName, inputs, guardColumn, nullGuards } = this.#requests[callIndex]!;
    const { args, rereadsInput } = this.#specs[callIndex]!;
    if (inputs.length !== args.length) {
      throw createProtocolError(
        `${sqlName} takes ${args.length} arguments, but the call has ${inputs.length}.`,
      );
    }
    if (guardColumn !== undefined)
      checkColumnType(`The guard of ${sqlName}`, BOOLEAN, this.#inputFields[guardColumn]?.type);
    const sources = inputs.map((input, i) => {
      const actualType = this.#getType(input, callIndex);
      checkColumnType(`Argument ${i + 1} of ${sqlName}`, args[i]!.type, actualType);
      return this.#toSource(input, rereadsInput);
    });
    if (nullGuards.some((input) => !this.#getType(input, callIndex)))
      throw createProtocolError(`A null guard of ${sqlName} does not exist.`);
    const nullGuardSources = nullGuards.map((input) => this.#toSource(input));
    return new CallArguments(args, sources, guardColumn, nullGuardSources);
  }

  #toSource(input: CallInput, isReread = false): ArgumentSource {
    const column = this.#getColumnIndex(input);
    if (column === undefined) return { literal: this.#literals[input.source.value!]! };
    return { column, isShared: isReread || (this.#usesByColumn.get(column)?.length ?? 0) > 1 };
  }

  /** The results of chained calls follow the input columns. A literal has no column index. */
  #getColumnIndex({ source }: CallInput): number | undefined {
    if (source.case === 'call') return this.#inputFields.length + source.value;
    return source.case === 'column' ? source.value : undefined;
  }

  /** Returns `undefined` if the source does not exist for the call at `callIndex`. */
  #getType({ source }: CallInput, callIndex: number): TypeSpec | undefined {
    if (source.case === 'column') return this.#inputFields[source.value]?.type;
    if (source.case === 'literal') return this.#literals[source.value]?.type;
    if (source.case !== 'call' || source.value >= callIndex) return undefined;
    const { operator, results } = this.#specs[source.value]!;
    return operator.composition === 'chained' ? results[0] : undefined;
  }
}
