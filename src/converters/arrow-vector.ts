// Reads an apache-arrow vector that a function returned. tsudf's readers decode its buffers,
// because the library's getters round timestamps, and drop a decimal's scale and a leading U+FEFF.
// The vector may come from the author's own copy of the library, so only its data is used.
import type { Data, Field, Vector } from 'apache-arrow';
import { formatSqlType, type TypeSpec } from '../sdk/types/index.ts';
import {
  ArrowError,
  type ArrowField,
  type Column,
  createColumn,
  fromArrowField,
  getBit,
  getLayout,
  packBits,
  viewAs,
} from '../arrow/index.ts';
import { createReader, matchesType } from './convert.ts';
import { ValueError } from './errors.ts';

export function isArrowVector(value: unknown): value is Vector {
  const { data, type } = (value ?? {}) as Partial<Vector>;
  return Array.isArray(data) && typeof type?.typeId === 'number';
}

export function readArrowVector(type: TypeSpec, vector: Vector): unknown[] {
  return vector.data.flatMap((data) => readData(type, data));
}

function readData(declared: TypeSpec, data: Data): unknown[] {
  const { length, dictionary } = data;
  if (dictionary) {
    const values = readArrowVector(declared, dictionary);
    return Array.from({ length }, (_, i) => (data.getValid(i) ? values[data.values[i]] : null));
  }
  const type = getSparkType(data);
  if (!type || !matchesType(declared, type)) {
    const problem = `Cannot store a vector of ${data.type} as a column of ${formatSqlType(declared)}`;
    throw new ValueError(problem, 'the types differ.');
  }
  // The writer rejects a NULL later, so that the rows before it are still sent.
  const read = createReader({ ...declared, nullable: true }, toColumn(type, data));
  return Array.from({ length }, (_, row) => read(row));
}

function getSparkType({ type }: Data): TypeSpec | undefined {
  const toField = ({ name, nullable, type, metadata }: Field): ArrowField => ({
    name,
    nullable,
    type,
    metadata,
    children: (type.children ?? []).map(toField),
  });
  try {
    return fromArrowField(toField({ name: '', nullable: true, type, metadata: new Map() } as Field))
      .type;
  } catch (error) {
    if (error instanceof ArrowError) return undefined;
    throw error;
  }
}

/**
 * In a sliced vector, `offset` is already applied to the values and offsets, but not to the
 * bitmaps.
 */
function toColumn(type: TypeSpec, data: Data): Column {
  const { length, offset, nullCount } = data;
  const { storage, children } = getLayout(type);
  const sliceBits = (bits: Uint8Array): Uint8Array =>
    packBits(length, (i) => getBit(bits, offset + i));
  const column = { ...createColumn(type, length), nullCount };
  if (storage === 'none') return column;
  if (nullCount > 0) column.validity = sliceBits(data.nullBitmap);
  if (storage === 'bits') column.data = sliceBits(data.values);
  if (storage === 'fixed' || storage === 'bytes') column.data = viewAs(Uint8Array, data.values);
  if (storage === 'bytes' || storage === 'list') {
    column.offsets = Int32Array.from(data.valueOffsets.subarray(0, length + 1), Number);
  }
  column.children = children.map((child, i) => toColumn(child.type, data.children[i]!));
  return column;
}
