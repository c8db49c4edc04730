// The TypeScript type of the values of a JSON Schema that is written as a literal.
import type { PlainType } from '../infer.ts';

/** The result of `t.fromSchema`. SQL has no `undefined`, so a whole value never is. */
export type SchemaType<Value> = PlainType<Exclude<Value, undefined>> & SchemaFields<Value>;

type SchemaFields<Value> = [Value] extends [readonly unknown[]]
  ? unknown
  : [Value] extends [object]
    ? string extends keyof Value
      ? unknown
      : {
          /** The types of the object's properties, for an option that takes columns. */
          readonly fields: { readonly [K in keyof Value]-?: PlainType<Value[K]> };
        }
    : unknown;

/** `Refs` has the references that lead to `S`. A reference inside its own target is `unknown`. */
export type FromJsonSchema<S, Root = S, Refs = '#'> = S extends false
  ? never
  : | (FromOwnKeywords<S, Root, Refs> &
        FromReference<S, Root, Refs> &
        (S extends { allOf: infer Parts } ? FromAllOf<Parts, Root, Refs> : unknown) &
        FromUnion<S, 'anyOf', Root, Refs> &
        FromUnion<S, 'oneOf', Root, Refs>)
    | (S extends { nullable: true } ? null : never);

type FromOwnKeywords<S, Root, Refs> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { type: infer Name }
      ? FromTypeName<Name extends readonly unknown[] ? Name[number] : Name, S, Root, Refs>
      : S extends { properties: object }
        ? FromObject<S, Root, Refs>
        : unknown;

type FromTypeName<Name, S, Root, Refs> = Name extends 'object'
  ? FromObject<S, Root, Refs>
  : Name extends 'array'
    ? FromArray<S, Root, Refs>
    : Name extends keyof Scalars
      ? Scalars[Name]
      : unknown;

interface Scalars {
  null: null;
  boolean: boolean;
  integer: number;
  number: number;
  string: string;
}

type FromReference<S, Root, Refs> = S extends { $ref: infer Ref extends string }
  ? Ref extends Refs
    ? unknown
    : Ref extends `#/${infer Pointer}`
      ? FromJsonSchema<FindTarget<Root, Pointer>, Root, Refs | Ref>
      : unknown
  : unknown;

type FindTarget<S, Pointer> = Pointer extends `${infer Key}/${infer Rest}`
  ? FindTarget<FindTarget<S, Key>, Rest>
  : Pointer extends keyof S
    ? S[Pointer]
    : true;

type FromAllOf<Parts, Root, Refs> = Parts extends readonly [infer First, ...infer Rest]
  ? FromJsonSchema<First, Root, Refs> & FromAllOf<Rest, Root, Refs>
  : unknown;

type FromUnion<S, Keyword extends string, Root, Refs> =
  S extends Record<Keyword, readonly (infer Member)[]>
    ? FromJsonSchema<Member, Root, Refs>
    : unknown;

type FromObject<S, Root, Refs> = S extends { properties: infer P }
  ? FromProperties<P, PresentKeys<S, P>, Root, Refs> &
      (S extends { additionalProperties: true | object } ? Record<string, unknown> : unknown)
  : Record<
      string,
      S extends { additionalProperties: infer Value } ? FromJsonSchema<Value, Root, Refs> : unknown
    >;

type PresentKeys<S, P> =
  | (S extends { required: readonly (infer Key)[] } ? Key : never)
  | { [K in keyof P]: P[K] extends { default: {} } ? K : never }[keyof P];

type FromProperties<P, Present, Root, Refs> = Flatten<
  { -readonly [K in keyof P & Present]: FromJsonSchema<P[K], Root, Refs> } & {
    -readonly [K in Exclude<keyof P, Present>]?: FromJsonSchema<P[K], Root, Refs>;
  }
>;

type FromArray<S, Root, Refs> = S extends { prefixItems: infer Items extends readonly unknown[] }
  ? FromTuple<Items, S, 'items', Root, Refs>
  : S extends { items: infer Items }
    ? Items extends readonly unknown[]
      ? FromTuple<Items, S, 'additionalItems', Root, Refs>
      : FromJsonSchema<Items, Root, Refs>[]
    : unknown[];

/** The elements are optional, unless `minItems` is their number. */
type FromTuple<
  Items extends readonly unknown[],
  S,
  RestKeyword extends string,
  Root,
  Refs,
  Elements extends unknown[] = {
    -readonly [K in keyof Items]: FromJsonSchema<Items[K], Root, Refs>;
  },
  Prefix extends unknown[] = S extends { minItems: Items['length'] } ? Elements : Partial<Elements>,
> =
  S extends Record<RestKeyword, infer Rest extends true | object>
    ? [...Prefix, ...FromJsonSchema<Rest, Root, Refs>[]]
    : Prefix;

type Flatten<T> = { [K in keyof T]: T[K] } & {};
