// Resolves a polymorphic function for one call. That happens once, while Spark analyzes the query.
// The plugin then sends the result with each call, so that tasks need not run a `returns` function.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { decodeSchema, encodeSchema } from '../arrow/index.ts';
import { SignatureSchema } from '../generated/tsudf/module_pb.ts';
import type { ControlRequest } from '../generated/tsudf/stream_pb.ts';
import { findFunction, getDefinitionSite, loadModule, toUserError } from '../modules/index.ts';
import type { Definition } from '../sdk/functions/index.ts';
import {
  ALL_COLUMNS_NAME,
  type FieldSpec,
  replaceAny,
  type TypeSpec,
  withRawNull,
} from '../sdk/types/index.ts';
import { decodeConstants } from './calls/constants.ts';
import { createTask, runInTask } from './context/task.ts';
import type { ExecutionRequest } from './contract.ts';
import { getKindHandler } from './operators/index.ts';

const FIELD_LISTS = ['args', 'constants', 'keys', 'right'] as const;

/** The properties of a definition that can have `t.any`. */
export type FieldLists = Partial<Record<(typeof FIELD_LISTS)[number], readonly FieldSpec[]>>;

/** The JSON in `Call.resolved_types`. */
interface ResolvedTypes extends FieldLists {
  /** The literal constants in base64. It is set if a computed type has a codec, which JSON loses. */
  literals?: Record<string, string>;
}

const resolvedDefinitions = new WeakMap<Definition, Map<string, Definition>>();

/**
 * Returns the value of `Call.resolved_types`: the definition's changed properties, as JSON.
 * `getLiteral` returns a constant as a batch of one value, if it is a literal.
 */
export async function resolveTypes(
  definition: Definition,
  actual: FieldLists,
  getLiteral: (constant: FieldSpec) => Uint8Array | undefined,
): Promise<string> {
  const lists: FieldLists = {};
  for (const name of FIELD_LISTS) {
    const declared = (definition as FieldLists)[name];
    const actualFields = actual[name] ?? [];
    if (isAllColumns(declared)) lists[name] = actualFields.map(withRawNull);
    else if (declared) {
      lists[name] = declared.map(({ name, type }, i) => ({
        name,
        type: replaceAny(type, actualFields[i]!.type),
      }));
    }
  }
  const literals = new Map<string, Uint8Array>();
  for (const field of definition.computeTypes ? mergeTypes(definition, lists).constants : []) {
    const value = getLiteral(field);
    if (value) literals.set(field.name, value);
  }
  const computed = await computeTypes(definition, lists, literals);
  if (!hasCodec(computed)) return JSON.stringify({ ...lists, ...computed });
  const entries = [...literals].map(([name, value]) => [name, value.toBase64()]);
  return JSON.stringify({ ...lists, ...computed, literals: Object.fromEntries(entries) });
}

/**
 * Call this before `applyResolvedTypes`. If a computed type has a codec, it runs the `returns` and
 * `state` functions again to get that codec, once in each thread.
 */
export async function restoreCodecs(definition: Definition, resolvedTypes: string): Promise<void> {
  const definitions = resolvedDefinitions.getOrInsertComputed(definition, () => new Map());
  if (definitions.has(resolvedTypes)) return;
  const { literals, ...types } = JSON.parse(resolvedTypes) as ResolvedTypes;
  if (!literals) return;
  const entries = Object.entries(literals).map(
    ([name, text]) => [name, Uint8Array.fromBase64(text)] as const,
  );
  const lists = Object.fromEntries(
    FIELD_LISTS.filter((name) => types[name]).map((name) => [name, types[name]]),
  );
  const computed = await computeTypes(definition, lists, new Map(entries));
  if (JSON.stringify({ ...types, ...computed }) !== JSON.stringify(types))
    throw new TypeError('returns or state computed another type than during analysis.');
  definitions.set(resolvedTypes, mergeTypes(definition, { ...types, ...computed }));
}

async function computeTypes(
  definition: Definition,
  lists: FieldLists,
  literals: ReadonlyMap<string, Uint8Array>,
): Promise<object | undefined> {
  const resolved = mergeTypes(definition, lists);
  const constants = resolved.constants
    .filter(({ name }) => literals.has(name))
    .flatMap((field) => Object.entries(decodeConstants([field], literals.get(field.name))));
  return definition.computeTypes?.(resolved, Object.fromEntries(constants));
}

/** `value` is a tree of specs and fields. */
function hasCodec(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (
    typeof (value as TypeSpec).codec?.decode === 'function' || Object.values(value).some(hasCodec)
  );
}

/** Returns `definition` with the types that `resolveTypes` has returned for it. */
export function applyResolvedTypes(definition: Definition, resolvedTypes: string): Definition {
  if (!resolvedTypes) return definition;
  return resolvedDefinitions
    .getOrInsertComputed(definition, () => new Map())
    .getOrInsertComputed(resolvedTypes, () => mergeTypes(definition, JSON.parse(resolvedTypes)));
}

/** Runs the control method "resolve": see stream.proto. */
export async function runResolveRequest(
  { moduleHash, exportName, sqlName, arguments: argumentBytes }: ControlRequest,
  request: Omit<ExecutionRequest, 'calls'>,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const functions = await loadModule(moduleHash, () => request.getBlob(moduleHash));
  const definition = findFunction(functions, exportName);
  const call = fromBinary(SignatureSchema, argumentBytes);
  const actual = {
    args: decodeSchema(call.arguments),
    constants: decodeSchema(call.constants),
    keys: decodeSchema(call.grouping!.keys),
    right: decodeSchema(call.grouping!.right),
  };
  const getLiteral = ({ name }: FieldSpec): Uint8Array | undefined =>
    call.defaults.find((literal) => literal.name === name)?.value;
  const taskEnd = new AbortController();
  try {
    const task = createTask(request, AbortSignal.any([signal, taskEnd.signal]));
    const resolvedTypes = await runInTask(task, () => resolveTypes(definition, actual, getLiteral));
    // `applyResolvedTypes` would cache this definition, whose computed codecs have no functions.
    const resolved = mergeTypes(definition, JSON.parse(resolvedTypes));
    const { results, state = [] } = getKindHandler(resolved).getSignature(resolved);
    const fields = { results: encodeSchema(results), state: encodeSchema(state), resolvedTypes };
    return toBinary(SignatureSchema, create(SignatureSchema, fields));
  } catch (error) {
    throw toUserError(error, `Computing the types of ${sqlName}`, getDefinitionSite(definition));
  } finally {
    taskEnd.abort();
  }
}

/** A default and a codec are not JSON, so they come from the declared field. */
function mergeTypes(definition: Definition, types: FieldLists): Definition {
  const lists: FieldLists = {};
  for (const name of FIELD_LISTS) {
    const declared = (definition as FieldLists)[name];
    if (!declared || isAllColumns(declared)) continue;
    lists[name] = declared.map((field, i) => ({
      ...field,
      type: replaceAny(field.type, types[name]![i]!.type),
    }));
  }
  return { ...definition, ...types, ...lists, computeTypes: undefined } as Definition;
}

function isAllColumns(fields: readonly FieldSpec[] | undefined): boolean {
  return fields?.[0]?.name === ALL_COLUMNS_NAME && !!fields[0].type.isAny;
}
