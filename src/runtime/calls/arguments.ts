// Reads a call's arguments from a batch, and finds the rows on which the call is skipped.
import { type Column, sliceRows, takeRows } from '../../arrow/index.ts';
import {
  createColumnReader,
  createReader,
  createSharingReader,
  type Reader,
} from '../../converters/index.ts';
import { type FieldSpec, isPlainNumeric, type TypeSpec } from '../../sdk/types/index.ts';
import type { InputPart } from '../context/input-text.ts';
import type { BatchSlice } from './batch.ts';
import { ARGUMENTS_LABEL, ColumnSnapshot, readInputRows, type RowSelection } from './input-rows.ts';
import { BOOLEAN, isMutable, isView } from './type-traits.ts';

/**
 * A column index in the batch, or a literal as a column of one row. A shared column is read more
 * than once, so a function receives copies instead of views of it.
 */
export type ArgumentSource = { column: number; isShared: boolean } | { literal: Column };

/** Has 1 for each row on which the call is skipped. It may be absent if there is no such row. */
export type SkipMask = Uint8Array | undefined;

export interface BatchArguments {
  /** One reader for each argument. */
  readonly readers: Reader[];
  readonly skipMask: SkipMask;
}

export class CallArguments {
  readonly fields: readonly FieldSpec[];
  readonly #sources: readonly ArgumentSource[];
  readonly #guardColumn: number | undefined;
  /** The call is skipped where any of these is NULL. */
  readonly #nonNullSources: readonly ArgumentSource[];

  constructor(
    fields: readonly FieldSpec[],
    sources: readonly ArgumentSource[],
    guardColumn: number | undefined,
    nullGuards: readonly ArgumentSource[],
  ) {
    this.fields = fields;
    this.#sources = sources;
    this.#guardColumn = guardColumn;
    this.#nonNullSources = [...sources.filter((_, i) => !fields[i]!.type.nullable), ...nullGuards];
  }

  /** Prepares to read `batch` row by row. */
  bindBatch(batch: BatchSlice): BatchArguments {
    const readers = this.#sources.map((source, i) => {
      const { type } = this.fields[i]!;
      const path = this.#getErrorPath(i);
      if ('literal' in source) return createLiteralReader(type, source.literal, path);
      const createShared = isView(type) ? createCopyingReader : createSharingReader;
      const create = source.isShared ? createShared : createReader;
      return create(type, batch.columns[source.column]!, path);
    });
    return { readers, skipMask: this.getSkipMask(batch) };
  }

  getSkipMask({ length, columns }: BatchSlice): SkipMask {
    let mask: SkipMask;
    for (const source of this.#nonNullSources) {
      const column = 'literal' in source ? source.literal : columns[source.column]!;
      if (column.nullCount === 0) continue;
      mask ??= new Uint8Array(length);
      if ('literal' in source || column.nullCount === column.length) return mask.fill(1);
      const { validity } = column;
      for (let row = 0; row < length; row++) mask[row]! |= ~(validity[row >> 3]! >> (row & 7)) & 1;
    }
    if (this.#guardColumn === undefined) return mask;
    const readGuard = createReader(BOOLEAN, columns[this.#guardColumn]!);
    mask ??= new Uint8Array(length);
    for (let row = 0; row < length; row++) if (!readGuard(row)) mask[row] = 1;
    return mask;
  }

  /** Returns the unconverted column of each argument. */
  getColumns({ length, columns }: BatchSlice): Column[] {
    return this.#sources.map((source) =>
      'literal' in source ? repeatLiteral(source.literal, length) : columns[source.column]!,
    );
  }

  /** Converts each argument's column as a whole, or only its `selectedRows` if they are given. */
  readVectors(batch: BatchSlice, selectedRows: Int32Array | undefined): unknown[] {
    const length = selectedRows?.length ?? batch.length;
    return this.#sources.map((source, i) => {
      const { type } = this.fields[i]!;
      const path = this.#getErrorPath(i);
      const isZeroCopy = isPlainNumeric(type) || type.arrow;
      const readColumn = (column: Column): unknown =>
        createColumnReader(type, column, path)(0, length);
      if ('literal' in source) {
        if (isZeroCopy) return readColumn(repeatLiteral(source.literal, length));
        const readLiteral = createLiteralReader(type, source.literal, path);
        return Array.from({ length }, () => readLiteral(0));
      }
      const column = batch.columns[source.column]!;
      if (selectedRows) return readColumn(takeRows(column, selectedRows));
      const needsCopy = source.isShared && (isZeroCopy || isView(type));
      return readColumn(needsCopy ? sliceRows([column], 0, length)[0]! : column);
    });
  }

  /**
   * Returns the columns of `batch` as they are before the function can mutate them. With
   * `asVectors`, the function receives whole numeric columns, which are views too.
   */
  takeSnapshot({ columns }: BatchSlice, { asVectors = false } = {}): ColumnSnapshot {
    const viewedColumns = this.#sources.map((source, i) => {
      const { type } = this.fields[i]!;
      const isViewed = isView(type) || (asVectors && isPlainNumeric(type) && !type.arrow);
      return isViewed && 'column' in source && !source.isShared ? source.column : undefined;
    });
    return new ColumnSnapshot(columns, (index) => viewedColumns.includes(index));
  }

  /** Returns the column of each argument among a batch's `columns`. A literal's has one row. */
  selectColumns(columns: readonly Column[]): Column[] {
    return this.#sources.map((source) =>
      'literal' in source ? source.literal : columns[source.column]!,
    );
  }

  /** Reads the arguments of a row or of several rows from a batch's `columns`, for an error. */
  readInput(columns: readonly Column[], selection: number | RowSelection): InputPart[] {
    return [readInputRows(ARGUMENTS_LABEL, this.fields, this.selectColumns(columns), selection)];
  }

  #getErrorPath(index: number): string {
    const { name } = this.fields[index]!;
    return name === `_${index}` ? `args[${index}]` : name;
  }
}

function repeatLiteral(literal: Column, rowCount: number): Column {
  return takeRows(literal, new Int32Array(rowCount));
}

/** Returns a reader whose values a function can mutate without changing `column`. */
function createCopyingReader(type: TypeSpec, column: Column, path: string): Reader {
  return (row) => createReader(type, takeRows(column, [row]), path)(0);
}

/** An immutable literal is converted once. A mutable one is converted again for each row. */
function createLiteralReader(type: TypeSpec, literal: Column, path: string): Reader {
  const read = (isView(type) ? createCopyingReader : createReader)(type, literal, path);
  if (isMutable(type)) return () => read(0);
  let value: unknown;
  return () => (value ??= read(0));
}

export function countSkippedRows(mask: SkipMask): number {
  let count = 0;
  if (mask) for (let row = 0; row < mask.length; row++) count += mask[row]!;
  return count;
}
