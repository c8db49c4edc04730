import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import * as v from 'valibot';
import { expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import { type Input, type Output, t, udf } from '../../src/sdk/index.ts';

const Order = z.object({
  status: z.enum(['open', 'paid']),
  point: z.tuple([z.string(), z.number()]),
  note: z.string().optional(),
});
const OrderType = t.fromSchema(Order);

test("a library's schema gives the type that its parser returns", () => {
  expectTypeOf<Input<typeof OrderType>>().toEqualTypeOf<z.infer<typeof Order>>();
  const valibot = t.fromSchema(toStandardJsonSchema(v.object({ n: v.optional(v.number(), 1) })));
  expectTypeOf<Input<typeof valibot>>().toEqualTypeOf<{ n: number }>();
  const ark = t.fromSchema(type({ 'tags?': 'string[]' }));
  expectTypeOf<Input<typeof ark>>().toEqualTypeOf<{ tags?: string[] }>();
  // @ts-expect-error a valibot schema needs toStandardJsonSchema
  t.fromSchema(v.string());
});

test('a literal JSON Schema gives its type', () => {
  const json = t.fromSchema({
    type: 'object',
    properties: {
      id: { $ref: '#/$defs/Id' },
      status: { enum: ['open', 'paid'] },
      note: { type: ['string', 'null'] },
      count: { type: 'integer', default: 1 },
      prices: { type: 'object', additionalProperties: { type: 'number' } },
      point: { type: 'array', prefixItems: [{ type: 'string' }, { type: 'number' }], minItems: 2 },
      parts: { type: 'array', items: { $ref: '#' } },
    },
    required: ['id', 'status'],
    $defs: { Id: { anyOf: [{ type: 'string' }, { const: 0 }] } },
  });
  expectTypeOf<Input<typeof json>>().toEqualTypeOf<{
    id: string | 0;
    status: 'open' | 'paid';
    count: number;
    note?: string | null;
    prices?: Record<string, number>;
    point?: [string, number];
    parts?: unknown[];
  }>();
  const declared = t.fromSchema<{ id: string }>(JSON.parse('{}') as object);
  expectTypeOf<Input<typeof declared>>().toEqualTypeOf<{ id: string }>();
});

test('a function without parameters keeps the literals and tuples of its result', () => {
  udf.scalar({ args: [], returns: OrderType, run: () => ({ status: 'open', point: ['a', 1] }) });
  udf.table({
    args: [],
    returns: OrderType.fields,
    *run() {
      yield { status: 'paid', point: ['a', 1] };
    },
  });
  udf.aggregate({
    args: [],
    returns: t.int,
    state: OrderType,
    run: {
      init: () => ({ status: 'open', point: ['a', 1] }),
      add: (state) => state,
      merge: (left) => left,
      finish: ({ point }) => point[1],
    },
  });
  // @ts-expect-error the status is not one of the literals
  udf.scalar({ args: [], returns: OrderType, run: () => ({ status: 'new', point: ['a', 1] }) });
});

test("a codec's type replaces the stored one, except for NULL", () => {
  const Url = t.string
    .nullable()
    .withCodec({ decode: (text) => new URL(text), encode: (url) => url.href });
  expectTypeOf<Input<typeof Url>>().toEqualTypeOf<URL | null>();
  expectTypeOf<Output<typeof Url>>().toEqualTypeOf<URL | null | undefined>();
  const Euros = t.int.withCodec({ decode: (cents) => cents / 100, encode: (euros) => euros * 100 });
  udf.vector({
    args: [Euros],
    returns: Euros,
    run(euros) {
      expectTypeOf(euros).toEqualTypeOf<readonly number[]>();
      return euros;
    },
  });
  // @ts-expect-error encode must return the stored type
  t.int.withCodec({ decode: String, encode: (text) => text });
});
