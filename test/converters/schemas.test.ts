import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { type } from 'arktype';
import * as fc from 'fast-check';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as zodMini from 'zod/mini';
import { t, udf } from '../../src/sdk/index.ts';
import { formatSqlType } from '../../src/sdk/types/index.ts';
import { harness } from '../../src/testing/index.ts';
import { SEEDED } from '../support/samples.ts';
import { DEFINITIONS, omitAddedNulls, schemaSamples } from '../support/schemas.ts';
import { roundTrip } from './support.ts';

const ajv = new Ajv2020({ strict: false, validateFormats: false, validateSchema: false });
const fromValibot = (schema) => t.fromSchema(toStandardJsonSchema(schema));
const defineIdentity = (valueType) =>
  udf.scalar({ args: [valueType], returns: valueType, run: (value) => value });

test.for([
  ['zod', ({ zod }) => [t.fromSchema(zod), (value) => zod.safeParse(value).success]],
  ['valibot', ({ valibot }) => [fromValibot(valibot), (value) => v.is(valibot, value)]],
  [
    'JSON Schema',
    ({ json }) => {
      const schema = { ...json, $defs: DEFINITIONS };
      return [t.fromSchema(schema), ajv.compile(schema)];
    },
  ],
])('a value that passes a schema comes back and passes it again: %s', ([, prepare]) => {
  const property = fc.property(schemaSamples, (sample) => {
    const [valueType, isValid] = prepare(sample);
    const returned = roundTrip(valueType, sample.values);
    expect([...sample.values, ...returned].filter((value) => !isValid(value))).toEqual([]);
    expect(omitAddedNulls(returned, sample.values)).toStrictEqual(sample.values);
  });
  return fc.assert(property, { ...SEEDED, numRuns: 80 });
});

test('the harness passes and returns the values of any schema', async () => {
  const property = fc.asyncProperty(schemaSamples, async ({ zod, values }) => {
    const fn = harness(defineIdentity(t.fromSchema(zod)));
    const returned = await fn.callMany(values.map((value) => [value]));
    expect(omitAddedNulls(returned, values)).toStrictEqual(values);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 30 });
});

const Shape = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('circle'), radius: z.int32(), label: z.string().nullable() }),
  z.object({ kind: z.literal('ring'), radius: z.number(), unit: z.enum(['m']).default('m') }),
]);
const Category = z.object({
  name: z.string(),
  get children() {
    return z.array(Category);
  },
});
const STRING = { type: 'string' };
const Base = { type: 'object', properties: { id: STRING }, required: ['id'] };

test.for([
  [z.int32(), 'INT'],
  [z.uint32(), 'BIGINT'],
  [z.int().positive().max(9), 'INT'],
  [z.float32(), 'DOUBLE'],
  [z.iso.date(), 'STRING'],
  [z.literal([1, 2, null]), 'INT'],
  [z.union([z.int(), z.number()]), 'DOUBLE'],
  [z.union([z.string(), z.number()]), 'VARIANT'],
  [z.string().transform(Number).pipe(z.number()), 'DOUBLE'],
  [
    z.object({ at: z.date(), id: z.bigint(), data: z.json() }),
    'STRUCT<at: TIMESTAMP, id: BIGINT, data: VARIANT>',
  ],
  [z.tuple([z.number(), z.number()]), 'ARRAY<DOUBLE>'],
  [z.tuple([z.string(), z.number()]), 'STRUCT<col1: STRING, col2: DOUBLE>'],
  [z.tuple([z.string()], z.number()), 'VARIANT'],
  [z.record(z.string(), z.number()), 'MAP<STRING, DOUBLE>'],
  [z.record(z.enum(['a', 'b']), z.string()), 'STRUCT<a: STRING, b: STRING>'],
  [z.partialRecord(z.enum(['a', 'b']), z.string()), 'MAP<STRING, STRING>'],
  [z.looseObject({ a: z.string() }), 'VARIANT'],
  [Shape, 'STRUCT<kind: STRING, radius: DOUBLE, label: STRING, unit: STRING>'],
  [Category, 'STRUCT<name: STRING, children: ARRAY<VARIANT>>'],
  [z.toJSONSchema(zodMini.array(zodMini.string())), 'ARRAY<STRING>'],
  [toStandardJsonSchema(v.looseObject({ a: v.string() })), 'VARIANT'],
  [toStandardJsonSchema(v.pipe(v.string(), v.trim(), v.check(Boolean))), 'STRING'],
  [
    toStandardJsonSchema(v.object({ at: v.pipe(v.date(), v.minValue(new Date(0))) })),
    'STRUCT<at: TIMESTAMP>',
  ],
  [type({ at: 'Date', 'tags?': 'string[]' }), 'STRUCT<at: TIMESTAMP, tags: ARRAY<STRING>>'],
  [{ type: 'integer', format: 'int32', nullable: true }, 'INT'],
  [{ type: 'object' }, 'MAP<STRING, VARIANT>'],
  [
    { type: 'object', patternProperties: { '^x': STRING }, additionalProperties: false },
    'MAP<STRING, STRING>',
  ],
  [{ type: 'array', items: [STRING, { type: 'boolean' }] }, 'STRUCT<col1: STRING, col2: BOOLEAN>'],
  [{ $ref: '#/definitions/a~1b%20c', definitions: { 'a/b c': STRING } }, 'STRING'],
  [
    { allOf: [Base, { properties: { parent: Base } }] },
    'STRUCT<id: STRING, parent: STRUCT<id: STRING>>',
  ],
  [
    { properties: { a: STRING, b: STRING }, anyOf: [{ required: ['a'] }, { required: ['b'] }] },
    'STRUCT<a: STRING, b: STRING>',
  ],
])('schema %# has the Spark type $1', ([schema, expected]) => {
  expect(formatSqlType(t.fromSchema(schema).spec)).toBe(expected);
});

describe('a missing property', () => {
  const nullableString = t.string.nullable();
  const Stored = t.struct({
    a: nullableString,
    b: nullableString,
    c: nullableString,
    d: nullableString,
  });
  const nullableJson = { type: ['string', 'null'] };
  test.for([
    t.fromSchema(
      z.object({
        a: z.string().optional(),
        b: z.string().nullable(),
        c: z.string().nullish(),
        d: z.string().default('x'),
      }),
    ),
    fromValibot(
      v.object({
        a: v.optional(v.string()),
        b: v.nullable(v.string()),
        c: v.nullish(v.string()),
        d: v.optional(v.string(), 'x'),
      }),
    ),
    t.fromSchema({
      properties: {
        a: { ...STRING, default: null },
        b: nullableJson,
        c: nullableJson,
        d: { ...STRING, default: 'x' },
      },
      required: ['b'],
    }),
  ])('is NULL or its default: %#', (schemaType) => {
    expect(roundTrip(Stored, [{}], schemaType)).toStrictEqual([{ b: null, c: null, d: 'x' }]);
    expect(roundTrip(schemaType, [{ b: null }], Stored)).toEqual([
      { a: null, b: null, c: null, d: 'x' },
    ]);
  });

  test("has the defaults of its default's properties", () => {
    const Retry = v.object({ count: v.optional(v.number(), 3) });
    const Options = fromValibot(v.object({ retry: v.optional(Retry, {}) }));
    const StoredOptions = t.struct({ retry: t.struct({ count: t.double }).nullable() });
    expect(roundTrip(StoredOptions, [{}], Options)).toEqual([{ retry: { count: 3 } }]);
  });

  test('has its own copy of a default', () => {
    const Tagged = t.fromSchema(z.object({ tags: z.array(z.string()).default(() => []) }));
    const [first, second] = roundTrip(
      t.struct({ tags: t.array(t.string).nullable() }),
      [{}, {}],
      Tagged,
    );
    first.tags.push('a');
    expect(second).toEqual({ tags: [] });
  });

  test.for([
    t.fromSchema(z.object({ id: z.string().default(() => crypto.randomUUID()) })),
    t.fromSchema(z.object({ id: z.number().default(Date.now) })),
    t.fromSchema(z.object({ id: z.bigint().default(1n) })),
    fromValibot(v.object({ id: v.optional(v.number(), Math.random) })),
  ])('does not get one result of a computed default: %#', (schemaType) => {
    expect(() => roundTrip(schemaType, [{}])).toThrow(/Cannot store undefined as \w+ at id/);
  });
});

test.for([
  [z.object({ a: z.unknown().optional() }), [{}, { a: null }, { a: 1 }]],
  [z.object({ at: z.date(), id: z.bigint() }), [{ at: new Date(1), id: 2n ** 62n }]],
  [z.tuple([z.string(), z.number().optional()]), [['a'], ['a', 1]]],
  [z.looseObject({ a: z.string() }), [{ a: 'a', other: [1, null] }]],
  [z.record(z.string(), z.number()), [JSON.parse('{ "__proto__": 1, "a": 2 }')]],
  [
    JSON.parse('{ "properties": { "__proto__": { "type": "number" } } }'),
    [{}, JSON.parse('{ "__proto__": 1 }')],
  ],
  [
    Shape,
    [
      { kind: 'circle', radius: 1, label: null },
      { kind: 'ring', radius: 0.5, unit: 'm' },
    ],
  ],
  [type({ a: "'x' | 'y'", 'b?': 'number.integer' }), [{ a: 'x' }, { a: 'y', b: 1 }]],
])('the values of schema %# come back unchanged', ([schema, values]) => {
  expect(roundTrip(t.fromSchema(schema), values)).toStrictEqual(values);
});

test.for([
  [
    z.object({ a: z.array(z.object({ b: z.int() })) }),
    { a: [{ b: 1 }, { b: 1, c: 2 }] },
    'at a[1].c: the schema does not declare',
  ],
  [Base, { id: 'a', extra: true }, 'at extra: the schema does not declare'],
  [z.object({ a: z.enum(['x', 'y']) }), { a: 'z' }, "at a: the schema allows only 'x', 'y'."],
  [z.partialRecord(z.enum(['x']), z.int()), { z: 1 }, "the schema allows only 'x'."],
  [z.tuple([z.int(), z.int()]), [1], 'needs at least 2 elements'],
  [z.tuple([z.int(), z.string()]), [1, 'a', 2], 'has at most 2 elements'],
  [z.tuple([z.int(), z.string()]), [1, 2], 'as STRING at [1]'],
  [{ type: 'integer' }, 1e20, 'may have lost digits'],
  [Shape, { kind: 'square' }, "at kind: the schema allows only 'circle', 'ring'."],
  [Shape, { kind: 'ring', radius: 1, label: 'a' }, 'at label: the schema does not declare'],
  [Shape, { kind: 'ring' }, 'at radius: this member of the union requires a value'],
])('a result is rejected with its path: $2', ([schema, value, message]) => {
  expect(() => roundTrip(t.fromSchema(schema), [value])).toThrow(message);
});

test.for([
  [
    z.object({ a: z.enum(['x']) }),
    t.struct({ a: t.string }),
    { a: 'z' },
    "'z' at c.a: the schema allows only 'x'.",
  ],
  [z.array(z.literal(1)), t.array(t.int), [1, 2], '2 at c[]: the schema allows only 1.'],
  [z.int(), t.long, 2n ** 60n, 'cannot represent it exactly'],
  [z.tuple([z.string()]), t.array(t.string), ['a', 'b'], 'has at most 1 elements'],
])('an argument is rejected with its path: $3', ([schema, storedType, value, message]) => {
  expect(() => roundTrip(storedType, [value], t.fromSchema(schema))).toThrow(message);
});

const Event = z.object({
  at: z.date(),
  get causes() {
    return z.array(Event);
  },
});
const nestSchema = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, STRING);

test.for([
  [
    z.object({ a: z.array(z.object({ b: z.map(z.string(), z.int()) })) }),
    'a[].b has no Spark type',
  ],
  [z.object({ a: z.string().transform(Number) }), /a has no Spark type.*"transform"/],
  [toStandardJsonSchema(v.object({ a: v.set(v.string()) })), /a has no Spark type.*"set"/],
  [
    toStandardJsonSchema(v.object({ a: v.pipe(v.string(), v.transform(Number)) })),
    'a has no Spark type',
  ],
  [type({ a: 'symbol' }), /a has no Spark type.*"symbol"/],
  [z.object({ a: z.union([z.date(), z.string()]) }), 'a has no Spark type: it needs a VARIANT'],
  [Event, 'causes[] has no Spark type: it needs a VARIANT'],
  [z.object({ a: z.object({ id: z.int(), ID: z.int() }) }), 'a has the properties id and ID'],
  [{ properties: { a: { $ref: 'other.json' } } }, 'a has the $ref "other.json"'],
  [{ properties: { a: { type: 'int' } } }, 'a has the type "int"'],
  [{ properties: { a: 'string' } }, 'a must be a JSON Schema'],
  [{ name: z.string() }, 'the schema has no type'],
  [z.never(), 'the schema allows no value'],
  [v.string(), 'Pass toStandardJsonSchema(schema)'],
  [nestSchema(70, (items) => ({ items })), 'more than 64 levels'],
  [nestSchema(40, (a) => ({ properties: { a, b: a } })), 'limit of 100000 subschemas'],
])('a schema is rejected with its path: $1', ([schema, message]) => {
  expect(() => t.fromSchema(schema)).toThrow(message);
});

test("an object's fields are the columns of a function of rows", async () => {
  const { fields } = t.fromSchema(
    z.object({ n: z.int32().default(7), note: z.string().optional() }),
  );
  const copy = udf.partition({
    partitionBy: { key: t.fromSchema(z.object({ a: z.int().optional(), b: z.int().optional() })) },
    input: fields,
    returns: fields,
    run: (rows) => rows,
  });
  expect(await harness(copy).call([{ key: { a: 1 }, n: 1, note: 'x' }, { key: { b: 1 } }])).toEqual(
    [
      { key: { b: 1 }, n: 7 },
      { key: { a: 1 }, n: 1, note: 'x' },
    ],
  );
});

test('a vector function receives a plain array', async () => {
  const run = (numbers) => numbers.map(() => Array.isArray(numbers));
  const fn = udf.vector({ args: [t.fromSchema(z.number())], returns: t.boolean, run });
  expect(await harness(fn).call(1)).toBe(true);
});

test('a computed type may come from a schema', async () => {
  const parse = udf.scalar({
    args: [t.string],
    constants: { schema: t.string },
    returns: ({ constants }) => t.fromSchema(JSON.parse(constants.schema)),
    setup: () => JSON.parse,
  });
  const schema = JSON.stringify({ properties: { a: { type: 'object' }, b: STRING } });
  expect(await harness(parse, { constants: { schema } }).call('{"a":{"x":1}}')).toStrictEqual({
    a: { x: 1 },
  });
});
