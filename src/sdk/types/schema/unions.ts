// Finds the one Spark type that stores every member of a union. VARIANT is the last resort.
import { type FieldSpec, getChildTypes, type SpecOf, type TypeSpec } from '../spec.ts';
import { createSchemaError } from './alternatives.ts';

type Struct = SpecOf<'struct'>;

/** The type of a schema that allows every value, including null. */
export const ANY_VALUE: TypeSpec = { kind: 'variant', nullable: true };

/** Narrowest first. */
const NUMBER_KINDS = ['int', 'long', 'double'];

/** `members` must not be empty. */
export function unifyTypes(members: readonly TypeSpec[], path: string): TypeSpec {
  const types = members.filter(({ kind }) => kind !== 'void').map(withoutPresence);
  if (types.length === 0) return members[0]!;
  return { ...unifyNonNullTypes(types, path), nullable: members.some(({ nullable }) => nullable) };
}

/** Returns the VARIANT that stores `members`, or throws if a member would come back changed. */
export function createVariant(members: readonly TypeSpec[], path: string): TypeSpec {
  const isNative = (type: TypeSpec): boolean =>
    type.kind === 'timestamp' || isBigInt(type) || getChildTypes(type).some(isNative);
  if (!members.some(isNative)) return { kind: 'variant', nullable: false };
  throw createNativeInVariantError(path);
}

export function createNativeInVariantError(path: string): TypeError {
  return createSchemaError(
    path,
    'has no Spark type: it needs a VARIANT, which would not return its Date or bigint unchanged.',
  );
}

export function assertDistinctNames(fields: readonly FieldSpec[], path: string): void {
  for (const [first, second] of Map.groupBy(fields, ({ name }) => name.toLowerCase()).values()) {
    if (!second) continue;
    const names = `${first!.name} and ${second.name}`;
    throw createSchemaError(
      path,
      `has the properties ${names}, but SQL ignores the case of names.`,
    );
  }
}

function unifyNonNullTypes(types: readonly TypeSpec[], path: string): TypeSpec {
  const first = types[0]!;
  if (types.length === 1) return first;
  const firstText = JSON.stringify(first);
  if (types.every((type) => JSON.stringify(type) === firstText)) return first;
  if (types.every((type) => NUMBER_KINDS.includes(type.kind) && !isBigInt(type))) {
    const rank = ({ kind }: TypeSpec): number => NUMBER_KINDS.indexOf(kind);
    return withAllValues(types.toSorted((a, b) => rank(b) - rank(a))[0]!, types);
  }
  if (types.some(({ kind }) => kind !== first.kind)) return createVariant(types, path);
  if (first.kind === 'string' || first.kind === 'boolean') return withAllValues(first, types);
  const isObjectType = ({ kind, schema }: TypeSpec): boolean =>
    kind === 'struct' && !schema?.isTuple && !schema?.union;
  const struct = types.every(isObjectType) && unifyObjects(types as Struct[], path);
  return struct || createVariant(types, path);
}

/** Returns a struct with the fields of all `members`, unless a NULL in it would be ambiguous. */
function unifyObjects(members: readonly Struct[], path: string): Struct | undefined {
  const columns = [
    ...Map.groupBy(
      members.flatMap(({ fields }) => fields),
      ({ name }) => name,
    ),
  ].map(([name, fields]) => {
    const types = fields.map(({ type }) => type);
    const isOptional =
      types.length < members.length || types.some(({ schema }) => schema?.isOptional);
    return { name, types, isOptional, type: unifyTypes(types, `${path}.${name}`) };
  });
  assertDistinctNames(columns, path);
  const discriminator = columns.find(({ type, types, isOptional }) => {
    const valueCount = types.flatMap(({ schema }) => schema?.values ?? []).length;
    return !isOptional && !type.nullable && type.schema?.values?.length === valueCount;
  })?.name;
  if (discriminator === undefined) {
    const readsNull = ({ nullable, schema }: TypeSpec): boolean => nullable && !schema?.isOptional;
    if (columns.some(({ types, isOptional }) => isOptional && types.some(readsNull)))
      return undefined;
    const fields = columns.map(({ name, type, types, isOptional }) => {
      const defaults = new Set(types.map(({ schema }) => JSON.stringify(schema?.default)));
      const schema = { ...type.schema, default: types[0]!.schema?.default };
      if (!isOptional && defaults.size === 1)
        return { name, type: schema.default === undefined ? type : { ...type, schema } };
      const rules = { ...type.schema, isOptional: !types.some(readsNull) };
      return { name, type: { ...type, nullable: true, schema: rules } };
    });
    return { kind: 'struct', fields, nullable: false, schema: {} };
  }
  const typesByName = new Map(columns.map(({ name, type }) => [name, type]));
  const memberFields = members.map(({ fields }) =>
    fields.map(({ name, type }) => ({ name, type: toMemberType(type, typesByName.get(name)!) })),
  );
  const fields = columns.map(({ name, type, isOptional }) => ({
    name,
    type: { ...type, nullable: type.nullable || isOptional },
  }));
  const union = { discriminator, members: memberFields };
  return { kind: 'struct', fields, nullable: false, schema: { union } };
}

/** Returns the rules of a member's field `own`, for the values in a column of the type `shared`. */
function toMemberType(own: TypeSpec, shared: TypeSpec): TypeSpec {
  const { isOptional, default: defaultValue, values } = own.schema ?? {};
  const schema = { ...shared.schema, isOptional, default: defaultValue, values };
  return { ...shared, nullable: own.nullable, schema };
}

/** Removes the rules about a missing value. */
function withoutPresence({ schema, ...type }: TypeSpec): TypeSpec {
  const { isOptional: _, default: __, ...rules } = schema ?? {};
  const hasRules = Object.keys(rules).length > 0 || type.kind === 'struct' || type.kind === 'map';
  return { ...type, nullable: false, schema: hasRules ? rules : undefined };
}

/** Returns `type` with the literals of all `members`, or with none if a member allows any value. */
function withAllValues(type: TypeSpec, members: readonly TypeSpec[]): TypeSpec {
  const lists = members.map(({ schema }) => schema?.values);
  if (lists.includes(undefined)) return { ...type, schema: undefined };
  return { ...type, schema: { values: [...new Set(lists.flatMap((values) => values!))] } };
}

function isBigInt(type: TypeSpec): boolean {
  return type.kind === 'long' && !type.as;
}
