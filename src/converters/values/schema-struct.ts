// The structs of `t.fromSchema`: objects, discriminated unions and tuples.
import type { FieldSpec, SpecOf } from '../../sdk/types/index.ts';
import type { Column } from '../../arrow/index.ts';
import {
  createWriteError,
  formatFieldAccess,
  formatValue,
  prependErrorPath,
  ValueError,
} from '../errors.ts';
import type { Reader, ReaderFactory } from '../reader.ts';
import { CompositeWriter, type Writer } from '../writer.ts';
import { createNormalizer, describeAllowedValues } from './schema-rules.ts';
import {
  compileFunction,
  createFieldsReader,
  generateFieldAccess,
  isRecord,
  type Row,
  StructWriter,
} from './struct.ts';

type Struct = SpecOf<'struct'>;

export function createSchemaStructReader(
  { fields, schema }: Struct,
  { children }: Column,
  path: string,
  createChildReader: ReaderFactory,
): Reader {
  if (schema!.isTuple) {
    const readers = fields.map(({ type }, i) =>
      createChildReader(type, children[i]!, `${path}[${i}]`),
    );
    return (row) => {
      const tuple = readers.map((read) => read(row));
      while (tuple.length > 0 && tuple.at(-1) === undefined) tuple.pop();
      return tuple;
    };
  }
  if (!schema!.union) return createFieldsReader(fields, children, path, createChildReader);
  const { discriminator, members } = schema!.union;
  const columns = new Map(fields.map(({ name }, i) => [name, children[i]!]));
  const readTag = createChildReader(
    fields.find(({ name }) => name === discriminator)!.type,
    columns.get(discriminator)!,
    path + formatFieldAccess(discriminator),
  );
  const readers = mapByTag(members, discriminator, (member) => {
    const memberColumns = member.map(({ name }) => columns.get(name)!);
    return createFieldsReader(member, memberColumns, path, createChildReader);
  });
  return (row) => readers.get(readTag(row))!(row);
}

export function createSchemaStructWriter(type: Struct, children: Writer[]): Writer {
  if (type.schema!.isTuple) return new TupleWriter(type, children);
  return new (type.schema!.union ? UnionWriter : ObjectWriter)(type, children);
}

class ObjectWriter extends StructWriter {
  readonly #checkKeys = createKeyCheck(this.type.fields);

  override write(value: unknown): void {
    if (isRecord(value)) this.#checkKeys(value);
    super.write(value);
  }
}

/** The columns accept the values of all members, so each member checks its own rules first. */
class UnionWriter extends StructWriter {
  readonly #discriminator = this.type.schema!.union!.discriminator;
  readonly #normalizers = mapByTag(
    this.type.schema!.union!.members,
    this.#discriminator,
    createMemberNormalizer,
  );

  override write(value: unknown): void {
    if (!isRecord(value)) return super.write(value);
    const tag = value[this.#discriminator];
    const normalize = this.#normalizers.get(tag);
    if (normalize) return super.write(normalize(value));
    const reason = describeAllowedValues([...this.#normalizers.keys()]);
    const path = formatFieldAccess(this.#discriminator);
    throw new ValueError(`Cannot store ${formatValue(tag)}`, reason, path);
  }
}

class TupleWriter extends CompositeWriter {
  write(value: unknown): void {
    if (!Array.isArray(value)) return this.writeNullOrThrow(value, 'an array');
    const { children } = this;
    if (value.length > children.length)
      throw this.createValueError(value, `the tuple has at most ${children.length} elements.`);
    let index = 0;
    try {
      for (; index < children.length; index++) children[index]!.write(value[index]);
    } catch (error) {
      this.truncate(this.length);
      throw prependErrorPath(error, `[${index}]`);
    }
    this.length++;
  }
}

/** Returns the result of `create` for each member, by each of its values of the discriminator. */
function mapByTag<T>(
  members: readonly (readonly FieldSpec[])[],
  discriminator: string,
  create: (member: readonly FieldSpec[]) => T,
): Map<unknown, T> {
  const entries = members.flatMap((member) => {
    const result = create(member);
    const { values } = member.find(({ name }) => name === discriminator)!.type.schema!;
    return values!.map((tag) => [tag, result] as const);
  });
  return new Map(entries);
}

/** Its code is generated for the same reason as a struct's. It copies a row only to change it. */
function createMemberNormalizer(fields: readonly FieldSpec[]): (row: Row) => Row {
  const normalizers = fields.map(({ name, type }) => {
    const normalize = createNormalizer(type);
    return (given: unknown): unknown => {
      try {
        const value = normalize ? normalize(given) : given;
        if (value != null || type.nullable) return value;
        throw createWriteError(value, type, 'this member of the union requires a value.');
      } catch (error) {
        throw prependErrorPath(error, formatFieldAccess(name));
      }
    };
  });
  const statements = fields.map(({ name, type }, i) => {
    const needsCall = type.schema?.values;
    return `given = ${generateFieldAccess(name)};
      if (${needsCall ? '' : 'given == null && '}(value = p${i}(given)) !== given)
        row = { ...row, [${JSON.stringify(name)}]: value };`;
  });
  return compileFunction(
    [...normalizers, createKeyCheck(fields)],
    `(row) => { let given, value; p${fields.length}(row); ${statements.join('')} return row; }`,
  );
}

/** Returns a function that throws if a row has a value under a key that is not one of `fields`. */
function createKeyCheck(fields: readonly FieldSpec[]): (row: Row) => void {
  const names = new Set(fields.map(({ name }) => name));
  // Most rows have the keys of the previous row, and a comparison costs less than a lookup.
  const previousKeys: string[] = [];
  return (row) => {
    let index = 0;
    for (const key in row) {
      if (key === previousKeys[index]) index++;
      else if (names.has(key)) previousKeys[index++] = key;
      else if (row[key] !== undefined) {
        throw new ValueError(
          `Cannot store ${formatValue(row[key])}`,
          'the schema does not declare this property, so it would be lost. Remove it, or add it to the schema.',
        ).prependPath(formatFieldAccess(key), true);
      }
    }
  };
}
