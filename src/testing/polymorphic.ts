// Resolves the types of a polymorphic function, as Spark's analyzer has the worker do.
import {
  applyResolvedTypes,
  encodeDefaults,
  type FieldLists,
  resolveTypes,
  restoreCodecs,
} from '../runtime/index.ts';
import type { Definition } from '../sdk/functions/index.ts';
import {
  ALL_COLUMNS_NAME,
  containsAny,
  type FieldSpec,
  isType,
  requireFields,
  requireType,
} from '../sdk/types/index.ts';
import { withConstantValue } from './arguments.ts';
import { toNullableType } from './stored-values.ts';
import type { HarnessOptions } from './types.ts';

type TypesByName = Record<string | number, unknown>;

const AsyncGeneratorFunction = async function* () {}.constructor;

/**
 * Returns the methods of `createMethods`, which first resolve `definition` in place. A `returns`
 * function may be async, so `harness` itself cannot.
 */
export function createResolvingMethods(
  definition: Definition,
  options: HarnessOptions,
  createMethods: () => object,
): object {
  let resolvedMethods: Promise<object> | undefined;
  async function resolveMethods(): Promise<object> {
    const types = await resolveTypes(definition, getActualTypes(definition, options), getLiteral);
    await restoreCodecs(definition, types);
    Object.assign(definition, applyResolvedTypes(definition, types));
    return createMethods();
  }
  function getLiteral(field: FieldSpec): Uint8Array {
    return encodeDefaults([withConstantValue(field, options.constants?.[field.name])]);
  }
  const entries = Object.entries(createMethods()).map(([name, method]) => {
    const callMethod = async (...args: unknown[]): Promise<AsyncIterable<unknown>> =>
      Reflect.get(await (resolvedMethods ??= resolveMethods()), name)(...args);
    async function* streamMethod(...args: unknown[]): AsyncGenerator<unknown> {
      yield* await callMethod(...args);
    }
    return [name, method instanceof AsyncGeneratorFunction ? streamMethod : callMethod];
  });
  return Object.fromEntries(entries);
}

function getActualTypes(definition: Definition, options: HarnessOptions): FieldLists {
  const { args, constants, keys = [], right = [] } = definition as Definition & FieldLists;
  const argTypes = (options.argTypes ?? []) as TypesByName;
  const getSide = (side: string): TypesByName =>
    argTypes[side] && !isType(argTypes[side]) ? (argTypes[side] as TypesByName) : argTypes;
  const findTypes = (
    fields: readonly FieldSpec[],
    types: TypesByName,
    option: string,
  ): FieldSpec[] =>
    fields.flatMap((field, i) => {
      if (!containsAny(field.type)) return [field];
      if (field.name === ALL_COLUMNS_NAME && !Array.isArray(types)) {
        return requireFields(types, option)
          .filter(({ name }) => !keys.some((key) => key.name === name))
          .map(({ name, type }) => ({ name, type: toNullableType(type) }));
      }
      const index = Array.isArray(types) && !('batches' in definition) ? i : field.name;
      const subject = `The function has t.any, so the option ${option}[${JSON.stringify(index)}]`;
      return [{ name: field.name, type: toNullableType(requireType(types[index], subject).spec) }];
    });
  return {
    args: findTypes(args, getSide('left'), 'argTypes'),
    keys: findTypes(keys, getSide('left'), 'argTypes'),
    right: findTypes(right, getSide('right'), 'argTypes'),
    constants: findTypes(constants, options.constantTypes ?? {}, 'constantTypes'),
  };
}
