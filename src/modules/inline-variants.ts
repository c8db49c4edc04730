// An inline function's types are all nullable, so its body sees both SQL's NULL and a variant's
// JSON null as `null`. This wrapper converts a `null` variant result back to the kind that the call
// received.
import { isRecord, JSON_NULL, ValueError } from '../converters/index.ts';
import type { AnyRun } from '../sdk/functions/index.ts';
import { type FieldSpec, getChildTypes, type TypeSpec, withRawNull } from '../sdk/types/index.ts';
import { isThenable, mapItems } from '../common/index.ts';

/** Returns the arguments and the function to define in place of `args` and `run`. */
export function preserveJsonNull(
  args: readonly FieldSpec[],
  resultType: TypeSpec,
  run: AnyRun,
  isTable: boolean,
): { args: readonly FieldSpec[]; run: AnyRun } {
  const variantIndexes = [...args.keys()].filter((index) => hasVariant(args[index]!.type));
  if (variantIndexes.length === 0 || !hasVariant(resultType)) return { args, run };
  const wrapped: AnyRun = (...values) => {
    let hasJsonNull = false;
    let hasSqlNull = false;
    for (const index of variantIndexes) {
      values[index] = mapVariants(args[index]!.type, values[index], (value) => {
        hasSqlNull ||= value === null;
        hasJsonNull ||= value === JSON_NULL;
        return value === JSON_NULL ? null : value;
      });
    }
    const result = run(...values);
    if (!hasJsonNull) return result;
    const restore = (value: unknown): unknown =>
      mapVariants(resultType, value, (variant) =>
        variant === null ? toJsonNull(hasSqlNull) : variant,
      );
    if (isTable) return mapItems(result, restore);
    return isThenable(result) ? result.then(restore) : restore(result);
  };
  return { args: args.map(withRawNull), run: wrapped };
}

function toJsonNull(isAmbiguous: boolean): unknown {
  if (!isAmbiguous) return JSON_NULL;
  throw new ValueError(
    'Cannot store null as VARIANT',
    "the arguments had both SQL's NULL and JSON's null. Return undefined for the first, or JSON.rawJSON('null') for the second.",
  );
}

function hasVariant(type: TypeSpec): boolean {
  return type.kind === 'variant' || getChildTypes(type).some(hasVariant);
}

/**
 * Copies `value` with each variant converted. A value of the wrong class is left for the writer to
 * reject.
 */
function mapVariants(
  type: TypeSpec,
  value: unknown,
  convert: (variant: unknown) => unknown,
): unknown {
  if (type.kind === 'variant') return convert(value);
  if (!hasVariant(type)) return value;
  if (type.kind === 'array' && Array.isArray(value)) {
    return value.map((element) => mapVariants(type.element, element, convert));
  }
  if (type.kind === 'map' && (value instanceof Map || isRecord(value))) {
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return new Map(entries.map(([key, item]) => [key, mapVariants(type.value, item, convert)]));
  }
  if (type.kind !== 'struct' || !isRecord(value)) return value;
  const fields = type.fields
    .filter(({ name }) => Object.hasOwn(value, name) || (name in value && !(name in {})))
    .map((field) => [field.name, mapVariants(field.type, value[field.name], convert)]);
  return { ...value, ...Object.fromEntries(fields) };
}
