import { isGeneratorFunction } from 'node:util/types';
import { fromBinary } from '@bufbuild/protobuf';
import { decodeSchema } from '../arrow/index.ts';
import {
  type AnyRun,
  DEFAULT_CONCURRENCY,
  type Definition,
  FUNCTION_BRAND,
} from '../sdk/functions/index.ts';
import type { TypeSpec } from '../sdk/types/index.ts';
import { FunctionKind, SignatureSchema } from '../generated/tsudf/module_pb.ts';
import { preserveJsonNull } from './inline-variants.ts';
import { isThenable } from '../common/index.ts';

/**
 * Defines the function of a `CREATE FUNCTION` statement from its body and its signature in base64.
 */
export function defineInline(body: AnyRun, encodedSignature: string): Definition {
  const signature = fromBinary(SignatureSchema, Uint8Array.fromBase64(encodedSignature));
  const { name, comment, deterministic } = signature;
  const results = decodeSchema(signature.results);
  const isTable = signature.kind === FunctionKind.TABLE;
  const resultType: TypeSpec = isTable
    ? { kind: 'struct', fields: results, nullable: false }
    : { ...results[0]!.type, nullable: true };
  const { args, run } = preserveJsonNull(
    decodeSchema(signature.arguments),
    resultType,
    isTable ? defaultToNoRows(body) : body,
    isTable,
  );
  const common = {
    [FUNCTION_BRAND]: true,
    name,
    comment,
    deterministic,
    args,
    constants: [],
    run,
  } as const;
  if (isTable) return { ...common, kind: 'table', onError: 'fail', columns: results };
  return {
    ...common,
    kind: 'scalar',
    returns: resultType,
    concurrency: signature.concurrency || DEFAULT_CONCURRENCY,
    retries: 0,
    memoize: signature.memoize,
    onError: 'fail',
  };
}

/** A table's body without `yield` is a plain function, and may return nothing on some paths. */
function defaultToNoRows(body: AnyRun): AnyRun {
  if (isGeneratorFunction(body)) return body;
  return (...args) => {
    const rows = (body as AnyRun)(...args);
    return isThenable(rows) ? rows.then((awaited) => awaited ?? []) : (rows ?? []);
  };
}
