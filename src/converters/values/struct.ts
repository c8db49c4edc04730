// Code is generated for each struct type, so that V8 sees constant property names and monomorphic
// calls of readers and writers. Field names enter that code only as JSON strings.
import type { FieldSpec, SpecOf } from '../../sdk/types/index.ts';
import type { Column } from '../../arrow/index.ts';
import { formatFieldAccess, prependErrorPath, ValueError } from '../errors.ts';
import type { Reader, ReaderFactory } from '../reader.ts';
import { CompositeWriter, type Writer } from '../writer.ts';
import { KeyChecker, KeyError } from './key-check.ts';

export type Row = Record<string, unknown>;

/** In `code`, the elements of `bindings` are the constants p0, p1 and so on. */
export function compileFunction<T>(bindings: readonly unknown[], code: string): T {
  const names = bindings.map((_, i) => `p${i} = bindings[${i}]`);
  return new Function('bindings', `${names.length ? `const ${names.join()};` : ''} return ${code}`)(
    bindings,
  );
}

export function createFieldsReader(
  fields: readonly FieldSpec[],
  columns: readonly Column[],
  path: string,
  createChildReader: ReaderFactory,
): Reader<Row> {
  if (new Set(fields.map(({ name }) => name)).size < fields.length) {
    return () => {
      throw new ValueError('Cannot read a STRUCT', 'two of its fields have the same name.', path);
    };
  }
  const readers = fields.map(({ name, type }, i) =>
    createChildReader(type, columns[i]!, path + formatFieldAccess(name)),
  );
  // In an object literal, `__proto__` is an ordinary property only as a computed key.
  const keys = fields.map(({ name }) =>
    name === '__proto__' ? '["__proto__"]' : JSON.stringify(name),
  );
  const optionalIndex = fields.findIndex(({ type }) => type.schema?.isOptional);
  const literalCount = optionalIndex < 0 ? fields.length : optionalIndex;
  const properties = keys.slice(0, literalCount).map((key, i) => `${key}: p${i}(row)`);
  if (optionalIndex < 0) return compileFunction(readers, `(row) => ({ ${properties.join()} })`);
  // A missing property has no key, because some validators reject one whose value is `undefined`.
  const assignments = fields.slice(literalCount).map(({ name }, offset) => {
    const key = keys[literalCount + offset];
    const assignment =
      name === '__proto__' ? `object = { ...object, ${key}: value }` : `object[${key}] = value`;
    return `if ((value = p${literalCount + offset}(row)) !== undefined) ${assignment};`;
  });
  return compileFunction(
    readers,
    `(row) => { let value, object = { ${properties.join()} }; ${assignments.join('')} return object; }`,
  );
}

/**
 * Returns false for arrays, Maps, promises, dates and other objects whose data is not in
 * properties.
 */
export function isRecord(value: unknown): value is Row {
  if (typeof value !== 'object' || value === null) return false;
  return (
    value.constructor === Object || Object.prototype.toString.call(value) === '[object Object]'
  );
}

export class StructWriter extends CompositeWriter {
  declare readonly type: SpecOf<'struct'>;
  readonly #writeFields: (row: Row) => void;
  readonly #sumByteLengths: () => number;

  /** A key in `knownNames` is not a misspelled field, even if it is not written. */
  constructor(type: SpecOf<'struct'>, children: Writer[], knownNames?: readonly string[]) {
    super(type, children);
    const checker = new KeyChecker(knownNames ?? type.fields.map(({ name }) => name));
    // A schema's writer has already rejected all undeclared keys.
    const check = type.schema
      ? ''
      : `if (value === undefined && !checked) { checked = true; p${children.length}.check(row); }`;
    const writes = type.fields.map(
      ({ name }, i) => `value = ${generateFieldAccess(name)}; ${check} p${i}.write(value);`,
    );
    const code = `(row) => { let value, checked = false; ${writes.join('')} }`;
    const byteLengths = children.map((_, i) => ` + p${i}.byteLength`);
    [this.#writeFields, this.#sumByteLengths] = compileFunction<[(row: Row) => void, () => number]>(
      [...children, checker],
      `[${code}, () => 0${byteLengths.join('')}]`,
    );
  }

  override get byteLength(): number {
    return this.#sumByteLengths();
  }

  write(value: unknown): void {
    if (!isRecord(value)) return this.writeNullOrThrow(value, 'an object');
    try {
      this.#writeFields(value);
    } catch (error) {
      const failedIndex = this.children.findIndex((child) => child.length === this.length);
      this.truncate(this.length);
      if (error instanceof KeyError && error.row === value) throw error;
      throw prependErrorPath(error, formatFieldAccess(this.type.fields[failedIndex]!.name));
    }
    this.length++;
  }
}

/** A missing field with a name such as `constructor` must not resolve to the inherited property. */
export function generateFieldAccess(name: string): string {
  const key = JSON.stringify(name);
  return name in Object.prototype
    ? `Object.hasOwn(row, ${key}) ? row[${key}] : undefined`
    : `row[${key}]`;
}
