// What an error shows of the current group: its key, and the rows that the function read last.
import type { Column } from '../../../arrow/index.ts';
import { type FieldSpec, isPlainNumeric } from '../../../sdk/types/index.ts';
import { ColumnSnapshot, readInputRows } from '../../calls/input-rows.ts';
import { isView } from '../../calls/type-traits.ts';
import type { InputLabel, InputPart } from '../../context/input-text.ts';

const KEY_LABEL: InputLabel = { title: 'Key', contextKey: 'group_key' };
const ROW_LABEL: InputLabel = { title: 'Last input', contextKey: 'last_input' };
const NO_ROW = -1;

export class GroupInput {
  readonly #keyFields: readonly FieldSpec[];
  readonly #rowFields: readonly FieldSpec[];
  readonly #hasBatches: boolean;
  #snapshot = new ColumnSnapshot([], () => false);
  // Each of these is a position in the current batch, or `NO_ROW`.
  #keyRow = NO_ROW;
  #readStart = NO_ROW;
  #readEnd = NO_ROW;
  // These are from earlier batches of the group, whose buffers have been released.
  #savedKey: InputPart | undefined;
  #savedRows: InputPart | undefined;

  /** A batch starts with a column for each of `keyFields`, and then for each of `rowFields`. */
  constructor(keyFields: readonly FieldSpec[], rowFields: readonly FieldSpec[], batches: boolean) {
    this.#keyFields = keyFields;
    this.#rowFields = rowFields;
    this.#hasBatches = batches;
  }

  bindColumns(columns: readonly Column[]): void {
    const fields = [...this.#keyFields, ...this.#rowFields];
    this.#snapshot = new ColumnSnapshot(columns.slice(0, fields.length), (i) => {
      const isVector = this.#hasBatches && i >= this.#keyFields.length;
      return isView(fields[i]!.type) || (isVector && isPlainNumeric(fields[i]!.type));
    });
  }

  startGroup(row: number): void {
    this.#keyRow = row;
  }

  recordRead(start: number, end: number): void {
    this.#readStart = start;
    this.#readEnd = end;
  }

  endGroup(): void {
    this.#keyRow = this.#readStart = NO_ROW;
    this.#savedKey = this.#savedRows = undefined;
  }

  /** Call this before the batch's buffers are released, since the group may continue. */
  finishBatch(): void {
    [this.#savedKey, this.#savedRows] = [this.#readKey(), this.#readRows()];
    this.#keyRow = this.#readStart = NO_ROW;
    this.#snapshot.release();
  }

  read(): InputPart[] {
    return [this.#readKey(), this.#readRows()].filter((part) => part !== undefined);
  }

  #readKey(): InputPart | undefined {
    if (this.#keyRow === NO_ROW) return this.#savedKey;
    return readInputRows(KEY_LABEL, this.#keyFields, this.#snapshot.columns, this.#keyRow);
  }

  #readRows(): InputPart | undefined {
    const start = this.#readStart;
    if (start === NO_ROW) return this.#savedRows;
    const columns = this.#snapshot.columns.slice(this.#keyFields.length);
    const selection = { start, count: this.#readEnd - start };
    return readInputRows(ROW_LABEL, this.#rowFields, columns, selection);
  }
}
