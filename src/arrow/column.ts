// An Arrow array in memory, and the layout of each Spark type in its buffers.
import type { FieldSpec, TypeSpec } from '../sdk/types/index.ts';

/**
 * One validated Arrow array: its buffers contain `length` values, and its offsets are ascending and
 * in range. A buffer that the type's layout does not use is empty.
 */
export interface Column {
  type: TypeSpec;
  length: number;
  nullCount: number;
  /** A bit for each row, set unless it is NULL. Empty if no row is NULL, and for VOID. */
  validity: Uint8Array;
  /** Always 32 bits wide, even if the wire format has 64-bit offsets. */
  offsets: Int32Array;
  /** Aligned to the width of its values, up to 8 bytes. */
  data: Uint8Array;
  children: Column[];
  /** If set, this STRING column has no offsets, and `data` has 32-bit indexes of these values. */
  dictionary?: Column;
  /** Immutable JavaScript values by row, which readers share and fill in. */
  values?: unknown[];
}

export interface Layout {
  /** 'bytes' has offsets into its data, and 'list' has offsets into its only child. */
  storage: 'none' | 'bits' | 'fixed' | 'bytes' | 'list' | 'struct';
  /** The size in bytes of a 'fixed' value. */
  width: number;
  children: readonly FieldSpec[];
}

const createLeaf = (storage: Layout['storage'], width = 0): Layout => ({
  storage,
  width,
  children: [],
});
const createNested = (storage: Layout['storage'], types: Record<string, TypeSpec>): Layout => ({
  storage,
  width: 0,
  children: Object.entries(types).map(([name, type]) => ({ name, type })),
});

const SHORT: TypeSpec = { kind: 'short', nullable: false };
const INT: TypeSpec = { kind: 'int', nullable: false };
const LONG: TypeSpec = { kind: 'long', nullable: false };

export function getLayout(type: TypeSpec): Layout {
  const binary: TypeSpec = { kind: 'binary', nullable: false, layout: type.layout };
  switch (type.kind) {
    case 'void':
      return createLeaf('none');
    case 'boolean':
      return createLeaf('bits');
    case 'byte':
      return createLeaf('fixed', 1);
    case 'short':
      return createLeaf('fixed', 2);
    case 'int':
    case 'float':
    case 'date':
    case 'yearMonthInterval':
      return createLeaf('fixed', 4);
    case 'long':
    case 'double':
    case 'time':
    case 'dayTimeInterval':
      return createLeaf('fixed', 8);
    case 'decimal':
      return createLeaf('fixed', 16);
    case 'timestamp':
    case 'timestampNtz':
      return type.precision <= 6 || type.layout === 'flat'
        ? createLeaf('fixed', 8)
        : createNested('struct', { epochMicros: LONG, nanosWithinMicro: SHORT });
    case 'calendarInterval':
      return type.layout === 'flat'
        ? createLeaf('fixed', 16)
        : createNested('struct', { months: INT, days: INT, microseconds: LONG });
    case 'string':
    case 'binary':
      return createLeaf('bytes');
    case 'array':
      return createNested('list', { element: type.element });
    case 'map': {
      const fields = createNested('struct', { key: type.key, value: type.value }).children;
      return createNested('list', { entries: { kind: 'struct', fields, nullable: false } });
    }
    case 'struct':
      return { storage: 'struct', width: 0, children: type.fields };
    case 'variant':
      return createNested('struct', { value: binary, metadata: binary });
    case 'geometry':
    case 'geography':
      return createNested('struct', { srid: INT, wkb: binary });
  }
}

export const NO_BYTES: Uint8Array = new Uint8Array(0);
const NO_OFFSETS = new Int32Array(0);

export function createColumn(type: TypeSpec, length: number): Column {
  return {
    type,
    length,
    nullCount: 0,
    validity: NO_BYTES,
    offsets: NO_OFFSETS,
    data: NO_BYTES,
    children: [],
  };
}

export function createEmptyColumn(type: TypeSpec): Column {
  const children = getLayout(type).children.map((child) => createEmptyColumn(child.type));
  return { ...createColumn(type, 0), offsets: new Int32Array(1), children };
}

export function isNull(column: Column, row: number): boolean {
  return column.nullCount > 0 && (column.type.kind === 'void' || !getBit(column.validity, row));
}

export function getBit(bits: Uint8Array, index: number): boolean {
  return (bits[index >> 3]! & (1 << (index & 7))) !== 0;
}

export function packBits(length: number, isSet: (index: number) => boolean): Uint8Array {
  const bits = new Uint8Array(Math.ceil(length / 8));
  for (let i = 0; i < length; i++) if (isSet(i)) bits[i >> 3]! |= 1 << (i & 7);
  return bits;
}

export function countUnsetBits(bits: Uint8Array, length: number): number {
  let count = 0;
  for (let i = 0; i < length >> 3; i++) {
    for (let unset = bits[i]! ^ 0xff; unset; unset &= unset - 1) count++;
  }
  for (let i = length & ~7; i < length; i++) if (!getBit(bits, i)) count++;
  return count;
}

export interface ArrayView<T> {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): T;
  BYTES_PER_ELEMENT: number;
}

export function viewAs<T>(View: ArrayView<T>, bytes: ArrayBufferView): T {
  const length = Math.floor(bytes.byteLength / View.BYTES_PER_ELEMENT);
  return new View(bytes.buffer, length && bytes.byteOffset, length);
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** A smaller buffer is not worth the cost of the call, and may be shared. */
const MIN_RELEASE_BYTES = 16 * 1024;

/**
 * Frees the entire buffer behind this view, to which nothing else may refer. Buffers are outside
 * the JavaScript heap, where V8 lets garbage grow by 64 MiB and then runs a full collection.
 * Detaching one frees it immediately, and a later access finds it empty instead of reading stale
 * data.
 */
export function releaseBuffer({ buffer, byteLength }: ArrayBufferView): void {
  if (byteLength >= MIN_RELEASE_BYTES && buffer instanceof ArrayBuffer)
    buffer.transferToFixedLength(0);
}

export function releaseColumn({ offsets, data, children }: Column): void {
  releaseBuffer(offsets);
  releaseBuffer(data);
  children.forEach(releaseColumn);
}
