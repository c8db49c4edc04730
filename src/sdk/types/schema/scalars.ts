// The JSON types that an alternative allows, and the Spark types of those without children.
import type { Literal, TypeSpec } from '../spec.ts';
import { type Alternative, createSchemaError, listKeywordValues } from './alternatives.ts';
import { isObject } from './source.ts';

const JSON_TYPES = ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'] as const;
export type JsonType = (typeof JSON_TYPES)[number];

/** The keywords that imply a type if `type` is absent. */
const IMPLYING_KEYWORDS = {
  object: ['properties', 'additionalProperties', 'patternProperties', 'required'],
  array: ['items', 'prefixItems'],
};

const [MIN_INT, MAX_INT] = [-(2 ** 31), 2 ** 31 - 1];

/** The types for the values of `NATIVE_TYPE` that Spark can store. */
const NATIVE_TYPES = new Map<string, TypeSpec>([
  ['date', { kind: 'timestamp', precision: 6, as: 'date', nullable: false }],
  ['bigint', { kind: 'long', nullable: false }],
]);

/** Returns `undefined` if `alternative` allows every type. */
export function listJsonTypes(alternative: Alternative, path: string): JsonType[] | undefined {
  const lists = listKeywordValues<JsonType | JsonType[]>(alternative, 'type').map((type) =>
    [type].flat(),
  );
  for (const type of lists.flat()) {
    if (!JSON_TYPES.includes(type))
      throw createSchemaError(path, `has the type "${type}". Use one of ${JSON_TYPES.join(', ')}.`);
  }
  const values = listAllowedValues(alternative);
  if (values) lists.push(values.map(getJsonType));
  if (lists.length === 0) {
    const impliedTypes = (['object', 'array'] as const).filter((type) =>
      IMPLYING_KEYWORDS[type].some((keyword) => listKeywordValues(alternative, keyword).length > 0),
    );
    return impliedTypes.length > 0 ? impliedTypes : undefined;
  }
  const isAllowed = (type: JsonType): boolean =>
    lists.every((list) => list.includes(type) || (type === 'integer' && list.includes('number')));
  return JSON_TYPES.filter(isAllowed);
}

/** Returns the values that `enum` and `const` allow, or `undefined` if there is neither. */
export function listAllowedValues(alternative: Alternative): unknown[] | undefined {
  const [first, ...others] = [
    ...listKeywordValues<unknown[]>(alternative, 'enum'),
    ...listKeywordValues(alternative, 'const').map((value) => [value]),
  ];
  return first?.filter((value) => isObject(value) || others.every((list) => list.includes(value)));
}

export function convertScalar(
  jsonType: 'boolean' | 'integer' | 'number' | 'string',
  alternative: Alternative,
): TypeSpec {
  const values = listAllowedValues(alternative)?.filter(
    (value): value is Literal => getJsonType(value) === jsonType,
  );
  const common = { nullable: false, ...(values && { schema: { values } }) };
  if (jsonType === 'number') return { kind: 'double', ...common };
  if (jsonType !== 'integer') return { kind: jsonType, ...common };
  const isInt = values
    ? values.every((value) => Number(value) >= MIN_INT && Number(value) <= MAX_INT)
    : hasIntRange(alternative);
  return isInt ? { kind: 'int', ...common } : { kind: 'long', as: 'number', ...common };
}

export function convertNativeType(name: string, path: string): TypeSpec {
  const type = NATIVE_TYPES.get(name);
  if (type) return type;
  throw createSchemaError(
    path,
    `has no Spark type, because JSON Schema cannot describe its "${name}". Omit it, or give the schema of its result.`,
  );
}

function hasIntRange(alternative: Alternative): boolean {
  const hasBound = (keyword: string, isInRange: (bound: number) => boolean): boolean =>
    listKeywordValues(alternative, keyword).some(
      (bound) => typeof bound === 'number' && isInRange(bound),
    );
  const hasMinimum =
    hasBound('minimum', (bound) => bound >= MIN_INT) ||
    hasBound('exclusiveMinimum', (bound) => bound >= MIN_INT - 1);
  const hasMaximum =
    hasBound('maximum', (bound) => bound <= MAX_INT) ||
    hasBound('exclusiveMaximum', (bound) => bound <= MAX_INT + 1);
  return (hasMinimum && hasMaximum) || listKeywordValues(alternative, 'format').includes('int32');
}

function getJsonType(value: unknown): JsonType {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return Number.isSafeInteger(value) ? 'integer' : (typeof value as JsonType);
}
