import { create } from '@bufbuild/protobuf';
import { encodeSchema } from '../arrow/index.ts';
import type { Definition } from '../sdk/functions/index.ts';
import {
  computeHash,
  getDefinitionSite,
  loadModule,
  readDescription,
  toUserError,
} from '../modules/index.ts';
import { encodeDefaults, getKindHandler } from '../runtime/index.ts';
import {
  type ModuleDescription,
  ModuleDescriptionSchema,
  type Signature,
  SignatureSchema,
} from '../generated/tsudf/module_pb.ts';
import { createUserError } from '../common/index.ts';

/** Runs the bundle's top-level code in this thread, and describes the functions that it exports. */
export async function describeBundle(bundle: Uint8Array): Promise<ModuleDescription> {
  const { sourceName, contents } = readDescription(bundle);
  const functions = await loadModule(computeHash(bundle), () => bundle);
  if (functions.size === 0) {
    throw createUserError(
      `${sourceName} exports no functions. Export one from an ES module, as in: export const f = udf.scalar({ args, returns, run }).`,
    );
  }
  const signatures = [...functions].map(([name, definition]) => createSignature(name, definition));
  return create(ModuleDescriptionSchema, { sourceName, functions: signatures, contents });
}

function createSignature(name: string, definition: Definition): Signature {
  const { args, constants, deterministic, comment } = definition;
  const {
    kind,
    results,
    state,
    concurrency = 1,
    memoize,
    ...kindFields
  } = getKindHandler(definition).getSignature(definition);
  const defaults = [...args, ...constants]
    .filter((field) => field.default)
    .map((field) => {
      try {
        return { name: field.name, value: encodeDefaults([field]) };
      } catch (error) {
        throw toUserError(error, `A default of ${name}`, getDefinitionSite(definition));
      }
    });
  return create(SignatureSchema, {
    name,
    kind,
    arguments: encodeSchema(args),
    constants: encodeSchema(constants),
    defaults,
    results: encodeSchema(results),
    state: state && encodeSchema(state),
    deterministic,
    concurrency,
    memoize,
    comment,
    ...kindFields,
  });
}
