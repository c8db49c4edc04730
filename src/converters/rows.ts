import type { FieldSpec } from '../sdk/types/index.ts';
import type { Column } from '../arrow/index.ts';
import { createWriter } from './convert.ts';
import { describeClass, formatValue, ValueError } from './errors.ts';
import { isRecord, StructWriter } from './values/struct.ts';
import type { Writer } from './writer.ts';

/** Writes objects to one column for each field. */
export class RowWriter {
  readonly writers: Writer[];
  readonly #struct: StructWriter;

  constructor(
    fields: readonly FieldSpec[],
    wireFields?: readonly FieldSpec[],
    knownNames?: readonly string[],
  ) {
    this.writers = fields.map(({ type }, i) => createWriter(type, wireFields?.[i]?.type));
    this.#struct = new StructWriter(
      { kind: 'struct', fields, nullable: false },
      this.writers,
      knownNames,
    );
  }

  get length(): number {
    return this.#struct.length;
  }

  get byteLength(): number {
    return this.#struct.byteLength;
  }

  /** Writes the whole row, or throws and writes nothing. */
  write(row: unknown): void {
    if (isRecord(row)) return this.#struct.write(row);
    const names = this.#struct.type.fields.map(({ name }) => name).join(', ');
    throw new ValueError(
      `Cannot store ${formatValue(row)} as a row`,
      `expected { ${names} }, not ${describeClass(row)}.`,
    );
  }

  truncate(length: number): void {
    this.#struct.truncate(length);
  }

  finish(): Column[] {
    return this.#struct.finish().children;
  }
}

export function createRowWriter(
  fields: readonly FieldSpec[],
  wireFields?: readonly FieldSpec[],
  knownNames?: readonly string[],
): RowWriter {
  return new RowWriter(fields, wireFields, knownNames);
}
