import {
  isPlainNumeric,
  type NumericArray,
  type SpecOf,
  type TypeSpec,
} from '../../sdk/types/index.ts';
import { type ArrayView, type Column, isNull } from '../../arrow/index.ts';
import { prependErrorPath } from '../errors.ts';
import type { Reader, ReaderFactory } from '../reader.ts';
import { OffsetsWriter, type Writer } from '../writer.ts';
import { getNumericValues, getTypedArrayName, getTypedArrayTag } from './numbers.ts';

export type RangeReader<T = unknown> = (start: number, end: number) => T;

/** Reads a range of rows as a typed array that is a view of the column's data. */
export function createTypedRangeReader(column: Column, readRow: Reader): RangeReader<NumericArray> {
  const values = getNumericValues(column);
  const { buffer, byteOffset, BYTES_PER_ELEMENT: width } = values;
  const View = values.constructor as unknown as ArrayView<NumericArray>;
  return (start, end) => {
    // `readRow` throws the error for a NULL.
    if (column.nullCount > 0) for (let i = start; i < end; i++) if (isNull(column, i)) readRow(i);
    return new View(buffer, byteOffset + start * width, end - start);
  };
}

/** Reads a range of rows as a plain array. */
export function createRangeReader(
  type: TypeSpec,
  column: Column,
  readRow: Reader,
): RangeReader<unknown[]> {
  const isDirect = isPlainNumeric({ ...type, nullable: false }) && column.nullCount === 0;
  const values = isDirect && type.kind === column.type.kind ? getNumericValues(column) : undefined;
  // There are two function literals, so that V8 can keep numbers unboxed in the arrays of the
  // first.
  if (values) {
    return (start, end) => {
      // oxlint-disable-next-line no-new-array -- several times faster than Array.from
      const array = new Array<unknown>(end - start);
      for (let i = start; i < end; i++) array[i - start] = values[i];
      return array;
    };
  }
  return (start, end) => {
    // oxlint-disable-next-line no-new-array -- as above
    const array = new Array<unknown>(end - start);
    for (let i = start; i < end; i++) array[i - start] = readRow(i);
    return array;
  };
}

export function createArrayReader(
  type: SpecOf<'array'>,
  { offsets, children: [elements] }: Column,
  path: string,
  createChildReader: ReaderFactory,
): Reader {
  const readElement = createChildReader(type.element, elements!, `${path}[]`);
  const read =
    type.as && elements!.type.kind !== 'void'
      ? createTypedRangeReader(elements!, readElement)
      : createRangeReader(type.element, elements!, readElement);
  return (row) => read(offsets[row]!, offsets[row + 1]!);
}

/**
 * Returns the reason for rejecting `value` if it is a typed array of a type other than `element`.
 */
export function findTypedArrayMismatch(value: unknown, element: TypeSpec): string | undefined {
  const expected = getTypedArrayName(element);
  const actual = getTypedArrayTag(value);
  if (!actual || actual === expected) return undefined;
  return `${actual} may already have changed the values. Use ${expected ? `${expected} or ` : ''}a plain array.`;
}

/** A writer whose rows are ranges of one child. */
export abstract class ListWriter<Child extends Writer = Writer> extends OffsetsWriter {
  protected readonly child: Child;

  constructor(type: TypeSpec, child: Child) {
    super(type);
    this.child = child;
  }

  get byteLength(): number {
    return this.child.byteLength + 4 * this.length;
  }

  override truncate(length: number): void {
    super.truncate(length);
    this.child.truncate(this.offsets[this.length]!);
  }

  protected override transferBuffers(column: Column): void {
    column.children = [this.child.finish()];
    super.transferBuffers(column);
  }
}

export class ArrayWriter extends ListWriter {
  readonly #typedArrayName = getTypedArrayName(this.child.type) ?? 'none';

  write(value: unknown): void {
    if (!Array.isArray(value) && getTypedArrayTag(value) !== this.#typedArrayName) {
      const mismatch = findTypedArrayMismatch(value, this.child.type);
      if (mismatch) throw this.createValueError(value, mismatch);
      return this.writeNullOrThrow(value, 'an array');
    }
    try {
      this.child.writeAll(value as ArrayLike<unknown>);
    } catch (error) {
      const index = this.child.length - this.offsets[this.length]!;
      this.truncate(this.length);
      throw prependErrorPath(error, `[${index}]`);
    }
    this.addRow(this.child.length);
  }
}
