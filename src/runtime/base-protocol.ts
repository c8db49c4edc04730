// Translates a stream of the base protocol into a list of one call. Its schemas come from the user
// who registered the function with Spark, so a mismatch is a user error, not a protocol error.
import { create } from '@bufbuild/protobuf';
import { decodeSchema, encodeSchema } from '../arrow/index.ts';
import { createUserError, matchExportName } from '../common/index.ts';
import { matchesType } from '../converters/index.ts';
import { type CallList, CallListSchema, CallMode } from '../generated/tsudf/stream_pb.ts';
import { findFunction, type Functions, readDescription } from '../modules/index.ts';
import { type Definition, isPolymorphic } from '../sdk/functions/index.ts';
import { type FieldSpec, formatSqlType } from '../sdk/types/index.ts';
import { encodeDefaults } from './calls/constants.ts';
import type { ExecutionRequest } from './contract.ts';
import { getCallSpec, getKindHandler } from './operators/index.ts';
import { rowWiseOperator } from './operators/row-wise.ts';

export function getOnlyFunctionName(bundle: Uint8Array): string {
  const names = readDescription(bundle).functions.map(({ name }) => name);
  if (names.length === 1) return names[0]!;
  throw createUserError(`No function is named. The module has: ${names.join(', ')}.`);
}

export function findBaseProtocolFunction(functions: Functions, sqlName: string): Definition {
  return findFunction(functions, matchExportName([...functions.keys()], sqlName) ?? sqlName);
}

export function createBaseProtocolCallList(
  sqlName: string,
  definition: Definition,
  request: ExecutionRequest,
): CallList {
  const { kind, args } = definition;
  if (getCallSpec(definition, CallMode.CALL)?.operator !== rowWiseOperator) {
    throw createUserError(`${sqlName} is a ${kind} function, which only tsudf's plugin can call.`);
  }
  if (isPolymorphic(definition))
    throw createUserError(`${sqlName} is polymorphic, so only tsudf's plugin can call it.`);
  const { results } = getKindHandler(definition).getSignature(definition);
  const { inputSchema = encodeSchema(args), outputSchema = encodeSchema(results) } = request;
  const [inputFields, outputFields] = [decodeSchema(inputSchema), decodeSchema(outputSchema)];
  const omittedArgs = args.slice(inputFields.length);
  if (
    !omittedArgs.every((field) => field.default) ||
    !matchesFields(args.slice(0, inputFields.length), inputFields)
  ) {
    throw createUserError(
      `${sqlName} takes (${formatTypes(args)}), and was given (${formatTypes(inputFields)}). Add a CAST.`,
    );
  }
  if (!matchesFields(results, outputFields)) {
    throw createUserError(
      `${sqlName} returns ${formatTypes(results)}, and was registered to return ${formatTypes(outputFields)}.`,
    );
  }
  const inputs = [
    ...inputFields.map((_, value) => ({ source: { case: 'column' as const, value } })),
    ...omittedArgs.map((_, value) => ({ source: { case: 'literal' as const, value } })),
  ];
  return create(CallListSchema, {
    calls: [{ sqlName, inputs }],
    inputSchema,
    outputSchema,
    ...(omittedArgs.length > 0 && {
      literalSchema: encodeSchema(omittedArgs),
      literals: encodeDefaults(omittedArgs),
    }),
  });
}

function matchesFields(declared: readonly FieldSpec[], actual: readonly FieldSpec[]): boolean {
  return (
    declared.length === actual.length &&
    declared.every(({ type }, i) => matchesType(type, actual[i]!.type))
  );
}

function formatTypes(fields: readonly FieldSpec[]): string {
  return fields.map(({ type }) => formatSqlType(type)).join(', ');
}
