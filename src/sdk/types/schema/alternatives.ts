// Resolves `$ref`, `allOf`, `anyOf` and `oneOf`, which leaves a list of alternatives.
import { isObject, type Json } from './source.ts';

/** Each use of a `$ref` counts, since a Spark type repeats what a schema shares. */
const MAX_SUBSCHEMA_COUNT = 100_000;
const MAX_SCHEMA_DEPTH = 256;

/** A subschema, with the subschemas through which it was reached. */
export interface SchemaNode<Schema = unknown> {
  readonly schema: Schema;
  readonly ancestors: readonly unknown[];
}

/** A value matches an alternative if it matches the own keywords of all of its parts. */
export type Alternative = readonly SchemaNode<Json>[];

/** The keyword of the part that replaces a subschema inside itself. Its value is that subschema. */
export const RECURSION_TARGET = 'x-tsudf-recursion-target';

/** `path` is the location in a value, such as `.items[].price`. */
export function createSchemaError(path: string, problem: string): TypeError {
  return new TypeError(`t.fromSchema: ${path.replace(/^\./, '') || 'the schema'} ${problem}`);
}

export function createChildNode(parent: SchemaNode, schema: unknown): SchemaNode {
  return { schema, ancestors: [...parent.ancestors, parent.schema] };
}

/** Returns the subschemas that the parts of `alternative` have under `keyword`. */
export function listChildNodes(alternative: Alternative, keyword: string): SchemaNode[] {
  return alternative
    .filter(({ schema }) => schema[keyword] !== undefined)
    .map((part) => createChildNode(part, part.schema[keyword]));
}

export function listKeywordValues<T>(alternative: Alternative, keyword: string): T[] {
  return alternative
    .map(({ schema }) => schema[keyword] as T)
    .filter((value) => value !== undefined);
}

export class AlternativeResolver {
  readonly #root: unknown;
  #remainingCount = MAX_SUBSCHEMA_COUNT;

  constructor(root: unknown) {
    this.#root = root;
  }

  /** Returns the alternatives for a value that must match all `nodes`. */
  resolve(nodes: readonly SchemaNode[], path: string): Alternative[] {
    return this.#combine(
      nodes.map((node) => this.#resolveNode(node, path)),
      path,
    );
  }

  #resolveNode(node: SchemaNode, path: string): Alternative[] {
    const { schema, ancestors } = node;
    if (typeof schema === 'boolean') return schema ? [[]] : [];
    if (!isObject(schema) || Array.isArray(schema))
      throw createSchemaError(path, `must be a JSON Schema, which is an object or a boolean.`);
    if (ancestors.includes(schema))
      return [[{ schema: { [RECURSION_TARGET]: schema }, ancestors }]];
    if (ancestors.length > MAX_SCHEMA_DEPTH)
      throw createSchemaError(path, `is inside more than ${MAX_SCHEMA_DEPTH} subschemas.`);
    if (schema.not === true || (isObject(schema.not) && Object.keys(schema.not).length === 0))
      return [];
    const resolveChild = (child: unknown): Alternative[] =>
      this.#resolveNode(createChildNode(node, child), path);
    const { $ref = schema.$dynamicRef ?? schema.$recursiveRef, allOf = [], anyOf, oneOf } = schema;
    const unions = [anyOf, oneOf].filter((members) => members !== undefined);
    if (![allOf, ...unions].every(Array.isArray))
      throw createSchemaError(path, 'must have an array as allOf, anyOf or oneOf.');
    const alternatives = this.#combine(
      [
        [[{ schema, ancestors }]],
        ...($ref === undefined ? [] : [resolveChild(this.#findTarget(String($ref), path))]),
        ...(allOf as unknown[]).map(resolveChild),
        ...(unions as unknown[][]).map((members) => members.flatMap(resolveChild)),
      ],
      path,
    );
    // This keyword is OpenAPI 3.0's.
    if (schema.nullable === true) alternatives.push([{ schema: { type: 'null' }, ancestors }]);
    return alternatives;
  }

  /** Returns each way to choose one alternative from every one of `lists`. */
  #combine(lists: readonly Alternative[][], path: string): Alternative[] {
    let combined: Alternative[] = [[]];
    for (const list of lists) {
      if ((this.#remainingCount -= combined.length * list.length) < 0)
        throw createSchemaError(path, `exceeds the limit of ${MAX_SUBSCHEMA_COUNT} subschemas.`);
      combined = combined.flatMap((left) => list.map((right) => [...left, ...right]));
    }
    return combined;
  }

  #findTarget(reference: string, path: string): unknown {
    const [document, ...tokens] = reference.split('/');
    let target = document === '#' ? this.#root : undefined;
    for (const token of tokens) {
      const key = decodeURIComponent(token).replaceAll('~1', '/').replaceAll('~0', '~');
      target = isObject(target) && Object.hasOwn(target, key) ? target[key] : undefined;
    }
    if (target !== undefined) return target;
    throw createSchemaError(
      path,
      `has the $ref "${reference}", which is not a pointer into this schema, such as "#/$defs/Name".`,
    );
  }
}
