// The input of a WINDOW stage: the retained batches, and the frames whose rows are still arriving.
import { createProtocolError } from '../../../common/index.ts';
import { createColumnReader, createReader } from '../../../converters/index.ts';
import type { CallList } from '../../../generated/tsudf/stream_pb.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import type { BatchSlice } from '../../calls/batch.ts';
import { BOOLEAN, checkOptionalColumn, LONG } from '../../calls/type-traits.ts';

export function checkFrameColumns(list: CallList, fields: readonly FieldSpec[]): void {
  if (list.groupColumn === undefined || list.frameEndColumn === undefined)
    throw createProtocolError('WINDOW needs group_column and frame_end_column.');
  checkOptionalColumn('group', BOOLEAN, fields, list.groupColumn);
  checkOptionalColumn('frame end', LONG, fields, list.frameEndColumn);
  checkOptionalColumn('frame size', LONG, fields, list.frameSizeColumn);
}

/** The rows from `start` up to `end`, counted from the stream's first row. */
export interface WindowFrame {
  readonly start: number;
  readonly end: number;
  /** How many consecutive output rows have this frame. */
  rowCount: number;
}

export interface RetainedBatch {
  readonly start: number;
  readonly rows: BatchSlice;
}

/** Both bounds of a frame are at least those of the previous row's frame. */
export class WindowFrameQueue {
  /** The batches that a frame may still need, in order. */
  readonly batches: RetainedBatch[] = [];
  /** The number of rows received. */
  rowCount = 0;
  readonly #list: CallList;
  readonly #frames: WindowFrame[] = [];
  #groupStart = 0;
  #latestStart = 0;

  constructor(list: CallList) {
    this.#list = list;
  }

  /** The first frame whose last row has not arrived. */
  get incompleteFrame(): WindowFrame | undefined {
    return this.#frames[0];
  }

  /** Adds a batch, and returns the frames that it completes. */
  addBatch(rows: BatchSlice): WindowFrame[] {
    const { groupColumn, frameEndColumn, frameSizeColumn } = this.#list;
    const isGroupStart = createReader(BOOLEAN, rows.columns[groupColumn!]!);
    const ends = readCounts(rows, frameEndColumn!);
    const sizes = frameSizeColumn === undefined ? undefined : readCounts(rows, frameSizeColumn);
    for (let row = 0; row < rows.length; row++) {
      if (isGroupStart(row)) this.#groupStart = this.rowCount + row;
      const end = this.#groupStart + Number(ends[row]);
      this.#addFrame(sizes ? end - Number(sizes[row]) : this.#groupStart, end);
    }
    this.batches.push({ start: this.rowCount, rows });
    this.rowCount += rows.length;
    const incompleteIndex = this.#frames.findIndex(({ end }) => end > this.rowCount);
    return this.#frames.splice(0, incompleteIndex < 0 ? Infinity : incompleteIndex);
  }

  /**
   * Drops the batches that no frame needs, given that the states have the rows up to `addedEnd`.
   */
  dropBatches(addedEnd: number): void {
    const isSliding = this.#list.frameSizeColumn !== undefined;
    const firstNeeded = isSliding ? (this.#frames[0]?.start ?? this.#latestStart) : addedEnd;
    const index = this.batches.findIndex(({ start, rows }) => start + rows.length > firstNeeded);
    this.batches.splice(0, index < 0 ? Infinity : index);
  }

  #addFrame(start: number, end: number): void {
    if (start < this.#latestStart || end < start)
      throw createProtocolError(
        `The window frame from row ${start} to row ${end} is out of order.`,
      );
    this.#latestStart = start;
    const last = this.#frames.at(-1);
    if (last?.start === start && last.end === end) last.rowCount++;
    else this.#frames.push({ start, end, rowCount: 1 });
  }
}

function readCounts({ length, columns }: BatchSlice, index: number): BigInt64Array {
  const read = createColumnReader({ kind: 'long', nullable: false }, columns[index]!);
  return read(0, length) as BigInt64Array;
}
