// MLlib's vectors, which Spark stores as STRUCT<type, size, indices, values>.
import type { MlVector } from '../../sdk/types/index.ts';
import type { Reader } from '../reader.ts';
import { isRecord, type Row, StructWriter } from './struct.ts';

const [SPARSE, DENSE] = [0, 1];

export function createMlVectorReader(readStruct: Reader<Row>): Reader<MlVector> {
  return (row) => {
    const { size, indices, values } = readStruct(row) as unknown as MlVector;
    return { size: size ?? values.length, indices, values };
  };
}

export class MlVectorWriter extends StructWriter {
  override write(value: unknown): void {
    const vector = toNumbers(value) ? { values: value } : value;
    const values = isRecord(vector) && toNumbers(vector.values);
    if (!values)
      return this.writeNullOrThrow(value, 'an array of numbers, or { size, indices, values }');
    const { size, indices } = vector as Row;
    if (indices != null) {
      const checkedIndices = this.#checkIndices(value, toNumbers(indices), size, values.length);
      return super.write({ type: SPARSE, size, indices: checkedIndices, values });
    }
    if (size != null && size !== values.length)
      throw this.createValueError(value, `size is ${size}, but there are ${values.length} values.`);
    super.write({ type: DENSE, size: null, indices: null, values });
  }

  #checkIndices(
    vector: unknown,
    indices: ArrayLike<number> | undefined,
    size: unknown,
    valueCount: number,
  ): number[] {
    if (typeof size !== 'number' || size < 0)
      throw this.createValueError(vector, 'a vector with indices needs a size of at least 0.');
    if (indices?.length !== valueCount)
      throw this.createValueError(vector, `indices must be an array of ${valueCount} integers.`);
    const list = Array.from(indices);
    if (list.every((index, i) => index > (list[i - 1] ?? -1) && index < size)) return list;
    throw this.createValueError(vector, `indices must be increasing, from 0 to ${size - 1}.`);
  }
}

/** Returns `value` in a form that a writer of ARRAY<DOUBLE> accepts, if it is a numeric array. */
function toNumbers(value: unknown): ArrayLike<number> | undefined {
  if (Array.isArray(value) || value instanceof Float64Array) return value;
  return value instanceof Float32Array || value instanceof Int32Array
    ? Float64Array.from(value)
    : undefined;
}
