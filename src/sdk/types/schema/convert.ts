// Converts a JSON Schema to a Spark type. docs/schemas.md lists the rules.
import { type FieldSpec, MAX_TYPE_DEPTH, type TypeSpec } from '../spec.ts';
import {
  type Alternative,
  AlternativeResolver,
  createChildNode,
  createSchemaError,
  listChildNodes,
  listKeywordValues,
  RECURSION_TARGET,
  type SchemaNode,
} from './alternatives.ts';
import { completeDefault, isValidDefault } from './defaults.ts';
import { convertNativeType, convertScalar, listAllowedValues, listJsonTypes } from './scalars.ts';
import { isLibrarySchema, isObject, type Json, NATIVE_TYPE, toJsonSchema } from './source.ts';
import {
  ANY_VALUE,
  assertDistinctNames,
  createNativeInVariantError,
  createVariant,
  unifyTypes,
} from './unions.ts';

const VOID: TypeSpec = { kind: 'void', nullable: true };
const STRING: TypeSpec = { kind: 'string', nullable: false };
const ROOT_KEYWORD = /^(?:type|enum|const|properties|items|prefixItems|(?:all|any|one)Of|\$\w+)$/;

export function convertSchema(source: unknown): TypeSpec {
  const isLibrary = isLibrarySchema(source);
  const schema = isLibrary ? toJsonSchema(source) : source;
  const keys = isObject(schema) && !isLibrary ? Object.keys(schema) : [];
  if (keys.length > 0 && !keys.some((key) => ROOT_KEYWORD.test(key))) {
    const example = "z.object({ … }) or { type: 'object', properties: { … } }";
    throw createSchemaError('', `has no type. Pass a whole schema, such as ${example}.`);
  }
  const converter = new SchemaConverter(schema, isLibrary);
  const type = converter.convert([{ schema, ancestors: [] }], '');
  converter.checkRecursion();
  if (!type) throw createSchemaError('', 'allows no value.');
  return { ...markOmittableFields(type), schema: type.schema ?? {} };
}

/** Includes required properties that are nullable, because Spark's JSON writer omits NULLs. */
function markOmittableFields(type: TypeSpec): TypeSpec {
  if (type.kind === 'array') return { ...type, element: markOmittableFields(type.element) };
  if (type.kind === 'map') return { ...type, value: markOmittableFields(type.value) };
  if (type.kind !== 'struct') return type;
  const fields = type.fields.map(({ name, type: fieldType }) => {
    const marked = markOmittableFields(fieldType);
    const isOmittable = marked.nullable || marked.schema?.default !== undefined;
    return { name, type: isOmittable ? { ...marked, isOmittable } : marked };
  });
  return { ...type, fields };
}

class SchemaConverter {
  readonly #resolver: AlternativeResolver;
  readonly #isLibrary: boolean;
  /** The subschemas that contain a Date or a bigint. */
  readonly #nativeTypeParents = new Set<unknown>();
  /** For each recursive subschema, a path at which it contains itself. */
  readonly #recursionPaths = new Map<unknown, string>();
  #depth = 0;

  constructor(root: unknown, isLibrary: boolean) {
    this.#resolver = new AlternativeResolver(root);
    this.#isLibrary = isLibrary;
  }

  /** Returns the type of the values that match all `nodes`, or `undefined` if there are none. */
  convert(nodes: readonly SchemaNode[], path: string): TypeSpec | undefined {
    return this.#convertAlternatives(this.#resolver.resolve(nodes, path), path);
  }

  /** Call this after `convert`. A recursive part is a VARIANT, which cannot store every type. */
  checkRecursion(): void {
    for (const [target, path] of this.#recursionPaths)
      if (this.#nativeTypeParents.has(target)) throw createNativeInVariantError(path);
  }

  #convertAlternatives(alternatives: readonly Alternative[], path: string): TypeSpec | undefined {
    if (this.#depth++ > MAX_TYPE_DEPTH)
      throw createSchemaError(path, `is nested more than ${MAX_TYPE_DEPTH} levels deep.`);
    const members = alternatives.flatMap((alternative) => this.#listMembers(alternative, path));
    this.#depth--;
    return members.length > 0 ? unifyTypes(members, path) : undefined;
  }

  #listMembers(alternative: Alternative, path: string): TypeSpec[] {
    const nativePart = alternative.find(({ schema }) => schema[NATIVE_TYPE]);
    if (nativePart) {
      for (const ancestor of nativePart.ancestors) this.#nativeTypeParents.add(ancestor);
      return [convertNativeType(String(nativePart.schema[NATIVE_TYPE]), path)];
    }
    const [recursionTarget] = listKeywordValues(alternative, RECURSION_TARGET);
    if (recursionTarget) {
      this.#recursionPaths.set(recursionTarget, path);
      return [ANY_VALUE];
    }
    const members = listJsonTypes(alternative, path)?.map((jsonType) => {
      if (jsonType === 'null') return VOID;
      if (jsonType !== 'object' && jsonType !== 'array')
        return convertScalar(jsonType, alternative);
      if (listAllowedValues(alternative)) return createVariant([], path);
      return jsonType === 'object'
        ? this.#convertObject(alternative, path)
        : this.#convertArray(alternative, path);
    });
    return members ?? [ANY_VALUE];
  }

  #convertObject(alternative: Alternative, path: string): TypeSpec {
    const propertyLists = listKeywordValues<Json>(alternative, 'properties');
    const required = new Set(listKeywordValues<string[]>(alternative, 'required').flat());
    const declaredNames = new Set([...propertyLists.flatMap(Object.keys), ...required]);
    const otherNodes = [
      ...listChildNodes(alternative, 'additionalProperties'),
      ...listChildNodes(alternative, 'unevaluatedProperties'),
    ];
    const isRecord = propertyLists.length === 0;
    // An object that declares properties has no others, unless it says so.
    const otherTypes = [
      isRecord || otherNodes.length > 0 ? this.convert(otherNodes, `${path}.*`) : undefined,
      ...listChildNodes(alternative, 'patternProperties').flatMap((node) =>
        Object.values(node.schema as Json).map((schema) =>
          this.convert([{ ...node, schema }], `${path}.*`),
        ),
      ),
    ].filter((type) => type !== undefined);
    const nameType = this.convert(listChildNodes(alternative, 'propertyNames'), path);
    const keyValues = nameType?.kind === 'string' ? nameType.schema?.values : undefined;
    const isClosed =
      otherTypes.length === 0 || keyValues?.every((name) => declaredNames.has(name as string));
    if (!isClosed && propertyLists.every((properties) => Object.keys(properties).length === 0)) {
      const key = keyValues ? { ...STRING, schema: { values: keyValues } } : STRING;
      const value = unifyTypes(otherTypes, `${path}.*`);
      return { kind: 'map', key, value, nullable: false, schema: {} };
    }
    const fields = [...declaredNames].flatMap((name): FieldSpec[] => {
      const nodes = alternative.flatMap((part) => {
        const { properties } = part.schema;
        const isDeclared = isObject(properties) && Object.hasOwn(properties, name);
        return isDeclared ? [createChildNode(part, properties[name])] : [];
      });
      const fieldPath = `${path}.${name}`;
      const fieldNodes = nodes.length > 0 ? nodes : otherNodes;
      const type = this.#convertField(fieldNodes, fieldPath, required.has(name));
      return type ? [{ name, type }] : [];
    });
    if (!isClosed) return createVariant([...fields.map(({ type }) => type), ...otherTypes], path);
    assertDistinctNames(fields, path);
    return { kind: 'struct', fields, nullable: false, schema: {} };
  }

  #convertField(nodes: SchemaNode[], path: string, isRequired: boolean): TypeSpec | undefined {
    const alternatives = this.#resolver.resolve(nodes, path);
    const type = this.#convertAlternatives(alternatives, path);
    if (!type) return undefined;
    // A default of one member of a union is not the field's default.
    const [value] = listKeywordValues(
      alternatives[0]!.filter(({ schema }) =>
        alternatives.every((other) => other.some((part) => part.schema === schema)),
      ),
      'default',
    );
    if (value !== undefined && isValidDefault(type, value))
      return { ...type, schema: { ...type.schema, default: completeDefault(type, value) } };
    // A library's type says that a field with any default is present.
    if (isRequired || (value !== undefined && this.#isLibrary)) return type;
    // NULL can stand for only one of null and a missing value, but a VARIANT has a null of its own.
    if (type.nullable && type.kind !== 'variant') return type;
    return { ...type, nullable: true, schema: { ...type.schema, isOptional: true } };
  }

  #convertArray(alternative: Alternative, path: string): TypeSpec {
    // Before draft 2020-12, a tuple has an array as `items`, and the rest as `additionalItems`.
    const items = listChildNodes(alternative, 'items');
    const prefixes = [
      ...listChildNodes(alternative, 'prefixItems'),
      ...items.filter(({ schema }) => Array.isArray(schema)),
    ] as SchemaNode<unknown[]>[];
    const restNodes = items.filter(({ schema }) => !Array.isArray(schema));
    if (prefixes.length === 0)
      return {
        kind: 'array',
        element: this.convert(restNodes, `${path}[]`) ?? VOID,
        nullable: false,
      };
    restNodes.push(...listChildNodes(alternative, 'additionalItems'));
    const length = Math.max(...prefixes.map(({ schema }) => schema.length));
    const minLength = Math.max(0, ...listKeywordValues<number>(alternative, 'minItems'));
    const maxItems = Math.min(...listKeywordValues<number>(alternative, 'maxItems'));
    const hasRest = restNodes.length > 0 && maxItems > length;
    const restType = hasRest ? this.convert(restNodes, `${path}[]`) : undefined;
    const types = Array.from({ length }, (_, i) => {
      const nodes = prefixes.map((node) => ({ ...node, schema: node.schema[i] ?? true }));
      return this.convert(nodes, `${path}[${i}]`) ?? VOID;
    });
    const allTypes = restType ? [...types, restType] : types;
    if (new Set(allTypes.map((type) => JSON.stringify(type))).size <= 1) {
      const schema = { minLength, maxLength: restType ? undefined : length };
      return { kind: 'array', element: allTypes[0] ?? VOID, nullable: false, schema };
    }
    if (restType) return createVariant(allTypes, path);
    // These are the names that SQL's struct(1, 'a') gives its fields.
    const fields = types.map((type, i) => ({
      name: `col${i + 1}`,
      type:
        i < minLength || type.nullable
          ? type
          : { ...type, nullable: true, schema: { ...type.schema, isOptional: true } },
    }));
    return { kind: 'struct', fields, nullable: false, schema: { isTuple: true } };
  }
}
