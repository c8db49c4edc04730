// Random schemas, each written for zod, for valibot and as JSON Schema, with values that pass them.
import * as fc from 'fast-check';
import * as v from 'valibot';
import { z } from 'zod';

function createSample(zod, valibot, json, values) {
  return { zod, valibot, json, values };
}

const texts = fc.string({ unit: 'grapheme', maxLength: 4 });
// An integer column has no -0.
const numbers = fc.double({ noNaN: true, noDefaultInfinity: true }).map((x) => x + 0);
const recordKeys = fc.constantFrom('a', 'A', '', '7', 'toString', 'é');

const Tree = z.object({
  size: z.number(),
  get branches() {
    return z.array(Tree);
  },
});
const ValibotTree = v.object({ size: v.number(), branches: v.array(v.lazy(() => ValibotTree)) });
const { trees } = fc.letrec((tie) => ({
  trees: fc.record(
    { size: numbers, branches: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.tuple(tie('trees'))) },
    { noNullPrototype: true },
  ),
}));

/** The targets of the samples' `$ref`s. */
export const DEFINITIONS = {
  Tree: {
    type: 'object',
    properties: {
      size: { type: 'number' },
      branches: { type: 'array', items: { $ref: '#/$defs/Tree' } },
    },
    required: ['size', 'branches'],
  },
};

const LEAVES = [
  [z.string(), v.string(), { type: 'string' }, texts],
  [z.boolean(), v.boolean(), { type: 'boolean' }, fc.boolean()],
  [z.number(), v.number(), { type: 'number' }, numbers],
  [z.int(), v.pipe(v.number(), v.safeInteger()), { type: 'integer' }, fc.maxSafeInteger()],
  [
    z.int32(),
    v.pipe(v.number(), v.integer(), v.minValue(-(2 ** 31)), v.maxValue(2 ** 31 - 1)),
    { type: 'integer', minimum: -(2 ** 31), exclusiveMaximum: 2 ** 31 },
    fc.integer(),
  ],
  [z.enum(['a', 'b']), v.picklist(['a', 'b']), { enum: ['a', 'b'] }, fc.constantFrom('a', 'b')],
  [z.literal(1.5), v.literal(1.5), { const: 1.5 }, fc.constant(1.5)],
  [
    z.iso.datetime({ offset: true }),
    v.pipe(v.string(), v.isoTimestamp()),
    { type: 'string', format: 'date-time' },
    fc.constantFrom('2027-01-08T10:00:00.123456789+02:00', '0001-01-01T00:00:00Z'),
  ],
  [z.unknown(), v.unknown(), {}, fc.constantFrom(null, 0.1, 'a', [null], { a: { b: null } })],
  [Tree, ValibotTree, { $ref: '#/$defs/Tree' }, trees],
].map(([zod, valibot, json, values]) => createSample(zod, valibot, json, values));

function createNullable({ zod, valibot, json, values }) {
  const nullableJson = { anyOf: [json, { type: 'null' }] };
  const nullableValues = fc.oneof(fc.constant(null), values);
  return createSample(zod.nullable(), v.nullable(valibot), nullableJson, nullableValues);
}

function createArray({ zod, valibot, json, values }) {
  const arrays = fc.array(values, { maxLength: 3 });
  return createSample(z.array(zod), v.array(valibot), { type: 'array', items: json }, arrays);
}

function createRecord({ zod, valibot, json, values }) {
  return createSample(
    z.record(z.string(), zod),
    v.record(v.string(), valibot),
    { type: 'object', additionalProperties: json },
    fc.array(fc.tuple(recordKeys, values), { maxLength: 3 }).map(Object.fromEntries),
  );
}

function createTuple(items) {
  return createSample(
    z.tuple(items.map(({ zod }) => zod)),
    v.strictTuple(items.map(({ valibot }) => valibot)),
    {
      type: 'array',
      prefixItems: items.map(({ json }) => json),
      minItems: items.length,
      items: false,
    },
    fc.tuple(...items.map(({ values }) => values)),
  );
}

function createObject(properties) {
  const mapProperties = (get) =>
    Object.fromEntries(properties.map((property) => [property.name, get(property)]));
  const entries = properties.map(({ name, isOptional, sample }) =>
    fc
      .tuple(sample.values, fc.boolean())
      .map(([value, isMissing]) => (isOptional && isMissing ? [] : [[name, value]])),
  );
  return createSample(
    z.strictObject(
      mapProperties(({ isOptional, sample: { zod } }) => (isOptional ? zod.optional() : zod)),
    ),
    v.strictObject(
      mapProperties(({ isOptional, sample: { valibot } }) =>
        isOptional ? v.exactOptional(valibot) : valibot,
      ),
    ),
    {
      type: 'object',
      properties: mapProperties(({ sample }) => sample.json),
      required: properties.filter(({ isOptional }) => !isOptional).map(({ name }) => name),
      additionalProperties: false,
    },
    fc.tuple(...entries).map((list) => Object.fromEntries(list.flat())),
  );
}

function createUnion(members) {
  return createSample(
    z.union(members.map(({ zod }) => zod)),
    v.union(members.map(({ valibot }) => valibot)),
    { anyOf: members.map(({ json }) => json) },
    fc.oneof(...members.map(({ values }) => values)),
  );
}

function createTaggedObject(properties, tag) {
  const sample = createSample(z.literal(tag), v.literal(tag), { const: tag }, fc.constant(tag));
  return createObject([{ name: 'tag', isOptional: false, sample }, ...properties]);
}

function createSchemas(depth) {
  if (depth === 0) return fc.constantFrom(...LEAVES);
  const children = createSchemas(depth - 1);
  const properties = fc.uniqueArray(
    fc.record({
      name: fc.constantFrom('a', 'b', 'c d'),
      isOptional: fc.boolean(),
      sample: children,
    }),
    { minLength: 1, selector: ({ name }) => name },
  );
  const listOf = (items) => fc.array(items, { minLength: 2, maxLength: 3 });
  return fc.oneof(
    createSchemas(0),
    children.map(createNullable),
    children.map(createArray),
    children.map(createRecord),
    listOf(children).map(createTuple),
    listOf(children).map(createUnion),
    properties.map(createObject),
    listOf(properties.map(createObject)).map(createUnion),
    listOf(properties).map((lists) => createUnion(lists.map(createTaggedObject))),
  );
}

export const schemaSamples = createSchemas(3).chain((sample) =>
  fc.array(sample.values, { minLength: 4, maxLength: 4 }).map((values) => ({ ...sample, values })),
);

/** Removes the keys that a round trip adds: a missing nullable property comes back as `null`. */
export function omitAddedNulls(returned, original) {
  if (typeof returned !== 'object' || !returned || typeof original !== 'object' || !original)
    return returned;
  if (Array.isArray(returned)) return returned.map((item, i) => omitAddedNulls(item, original[i]));
  const entries = Object.entries(returned)
    .filter(([key, value]) => value !== null || Object.hasOwn(original, key))
    .map(([key, value]) => [key, omitAddedNulls(value, original[key])]);
  return Object.fromEntries(entries);
}
