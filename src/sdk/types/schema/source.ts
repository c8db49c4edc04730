// Gets a JSON Schema from a library's schema, through https://standardschema.dev/json-schema.

/** A schema of a library such as zod, valibot or arktype, whose parsed values are `Value`. */
export interface LibrarySchema<Value = unknown> {
  readonly '~standard': {
    readonly vendor: string;
    readonly types?: { readonly output: Value } | undefined;
    readonly jsonSchema: {
      readonly output: (options: { target: 'draft-2020-12'; libraryOptions?: Json }) => Json;
    };
  };
}

export type Json = Record<string, unknown>;

/** A keyword with the library's name of a type that JSON Schema lacks, such as 'date'. */
export const NATIVE_TYPE = 'x-tsudf-native-type';

/** Replaces a `default` that a function computes, since one of its results must not fill all rows. */
const COMPUTED_DEFAULT = Symbol('computed default');
/** Ends the wait for the clock if a test has stopped the clock. */
const MAX_CLOCK_READ_COUNT = 1e6;

/** valibot's transformations that keep the type of their input. */
const SAME_TYPE_ACTION =
  /^(?:trim|to_\w+_case$|to_m(?:in|ax)_value$|normalize$|brand$|flavor$|readonly$|(?:sort|filter)_items$)/;

interface ValibotItem {
  kind: string;
  type: string;
}

/**
 * The libraries throw without a path at a type that JSON Schema lacks, or describe it as any value.
 * These options make them set `NATIVE_TYPE` instead.
 */
const OPTIONS_BY_VENDOR: Record<string, Json> = {
  zod: {
    unrepresentable: ({ zodSchema }: { zodSchema: { _zod: { def: { type: string } } } }) => {
      const { type } = zodSchema._zod.def;
      if (type === 'undefined') return { not: {} };
      return type === 'default' ? { default: COMPUTED_DEFAULT } : { [NATIVE_TYPE]: type };
    },
  },
  valibot: {
    errorMode: 'ignore',
    overrideSchema(context: { valibotSchema: ValibotItem; jsonSchema: Json; errors?: string[] }) {
      const { valibotSchema, jsonSchema, errors } = context;
      // Their JSON Schemas do not differ from those of `object` and `tuple`.
      if (valibotSchema.type === 'loose_object')
        return { ...jsonSchema, additionalProperties: true };
      if (valibotSchema.type === 'loose_tuple') return { ...jsonSchema, items: true };
      if (!errors || jsonSchema.type) return undefined;
      return valibotSchema.type === 'undefined'
        ? { not: {} }
        : { [NATIVE_TYPE]: valibotSchema.type };
    },
    overrideAction: ({ valibotAction: { kind, type } }: { valibotAction: ValibotItem }) =>
      kind === 'transformation' && !SAME_TYPE_ACTION.test(type)
        ? { [NATIVE_TYPE]: type }
        : undefined,
  },
  arktype: {
    fallback: ({ code, base, domain }: { code: string; base?: Json; domain?: string }) =>
      /^(?:predicate|pattern|default)/.test(code) ? base : { [NATIVE_TYPE]: domain ?? code },
  },
};

export function isLibrarySchema(schema: unknown): schema is LibrarySchema {
  return '~standard' in Object(schema);
}

/** Returns the JSON Schema of the values that the library's parser returns. */
export function toJsonSchema({ '~standard': standard }: LibrarySchema): Json {
  const { vendor, jsonSchema } = standard;
  if (!jsonSchema) {
    const wrapper =
      vendor === 'valibot'
        ? 'toStandardJsonSchema(schema), from @valibot/to-json-schema'
        : `${vendor}'s JSON Schema of it, such as z.toJSONSchema(schema)`;
    throw new TypeError(`t.fromSchema: this ${vendor} schema has no JSON Schema. Pass ${wrapper}.`);
  }
  const convert = (): Json =>
    jsonSchema.output({ target: 'draft-2020-12', libraryOptions: OPTIONS_BY_VENDOR[vendor] });
  const first = convert();
  if (!hasDefault(first)) return first;
  // A default such as `Date.now` differs only in a later millisecond.
  for (let i = 0, startMs = Date.now(); i < MAX_CLOCK_READ_COUNT && Date.now() === startMs;) i++;
  return markComputedDefaults(first, convert()) as Json;
}

function hasDefault(node: unknown): boolean {
  return isObject(node) && ('default' in node || Object.values(node).some(hasDefault));
}

/** Returns `first`, with `COMPUTED_DEFAULT` for each default that differs in `second`. */
function markComputedDefaults(first: unknown, second: unknown, key = ''): unknown {
  if (key === 'default') return isEqual(first, second) ? first : COMPUTED_DEFAULT;
  if (!isObject(first) || !isObject(second)) return first;
  // The keys of `properties` are the user's names, and not keywords.
  const entries = Object.entries(first).map(([name, value]) => [
    name,
    markComputedDefaults(value, second[name], key === 'properties' ? '' : name),
  ]);
  return Array.isArray(first) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}

function isEqual(first: unknown, second: unknown): boolean {
  if (!isObject(first) || !isObject(second)) return first === second;
  return Object.keys({ ...first, ...second }).every((key) => isEqual(first[key], second[key]));
}

export function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null;
}
