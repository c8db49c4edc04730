// Reads the rows that an error shows from their columns. The function's own values are not used,
// because it may have mutated them, and because keeping them would slow down every row.
import { inspect } from 'node:util';
import { type Column, releaseBuffer, takeRows } from '../../arrow/index.ts';
import { SharedStateIndex } from '../../common/index.ts';
import { createReader } from '../../converters/index.ts';
import type { FieldSpec } from '../../sdk/types/index.ts';
import type { InputLabel, InputPart } from '../context/input-text.ts';

export const ARGUMENTS_LABEL: InputLabel = { title: 'Arguments', contextKey: 'arguments' };

const MAX_SHOWN_ROWS = 5;
const MAX_SHOWN_CALLS = 8;
/** Replaces a value that has no JavaScript form, such as a string that is not valid UTF-8. */
const UNREADABLE = { [inspect.custom]: () => '[unreadable]' };

/** Selects `count` rows, which are consecutive from `start` unless `indexes` lists them. */
export interface RowSelection {
  count: number;
  start?: number;
  indexes?: ArrayLike<number> | undefined;
}

/**
 * Reads one row as a value for each field, or several rows as an array for each field. A column of
 * one row is a literal, which has that value in every row.
 */
export function readInputRows(
  label: InputLabel,
  fields: readonly Pick<FieldSpec, 'name'>[],
  columns: readonly Column[],
  selection: number | RowSelection,
): InputPart {
  const {
    count,
    start = 0,
    indexes,
  }: RowSelection = typeof selection === 'number' ? { count: 1, start: selection } : selection;
  const shownCount = Math.min(count, MAX_SHOWN_ROWS);
  const rows = Array.from({ length: shownCount }, (_, i) => indexes?.[i] ?? start + i);
  const values = fields.map(({ name }, i) => {
    const rowValues = rows.map((row) => readValue(columns[i]!, row));
    return {
      name: name === `_${i}` ? undefined : name,
      value: count === 1 ? rowValues[0] : rowValues,
    };
  });
  const countText = shownCount < count ? `first ${shownCount} of ${count}` : count;
  const title = count === 1 ? label.title : `${label.title} (${countText} rows)`;
  return { ...label, title, values };
}

/** Uses the column's own type, which accepts values that the declared type may have refused. */
function readValue(column: Column, row: number): unknown {
  try {
    // Creating a reader scans its whole column, so it receives only this row.
    const source = takeRows(column, [column.length === 1 ? 0 : row]);
    return createReader({ ...source.type, nullable: true }, source)(0);
  } catch {
    return UNREADABLE;
  }
}

/** Reads the input of `calls`, any of which may be the one that has stalled. */
export function readPendingInputs<T>(
  calls: readonly T[],
  readInput: (call: T) => InputPart[],
): InputPart[] {
  if (calls.length === 1) return readInput(calls[0]!);
  return calls.slice(0, MAX_SHOWN_CALLS).flatMap((call, i) =>
    readInput(call).map((part) => ({
      ...part,
      title: `Pending call ${i + 1} of ${calls.length}. ${part.title}`,
    })),
  );
}

/** Preserves columns that a function receives typed-array views of, and can therefore mutate. */
export class ColumnSnapshot {
  readonly columns: readonly Column[];
  readonly #copies: Uint8Array[] = [];

  constructor(columns: readonly Column[], isMutable: (index: number) => boolean) {
    this.columns = columns.map((column, i) => (isMutable(i) ? this.#copyColumn(column) : column));
  }

  /** Frees the copies without waiting for garbage collection. `columns` is then invalid. */
  release(): void {
    for (const copy of this.#copies.splice(0)) releaseBuffer(copy);
  }

  #copyColumn(column: Column): Column {
    const children = column.children.map((child) => this.#copyColumn(child));
    // A column with offsets has strings, bytes or lists, and its own data is never viewed.
    if (column.offsets.length > 0 || column.data.length === 0) return { ...column, children };
    const data = Buffer.allocUnsafeSlow(column.data.length);
    data.set(column.data);
    this.#copies.push(data);
    return { ...column, data, children };
  }
}

/**
 * Derives the current row of a synchronous loop from the progress counter, which the loop
 * increments after each row that it does not skip.
 */
export class LoopPosition {
  readonly #state: Int32Array;
  #startRow = 0;
  #startProgress = 0;
  #skipMask: Uint8Array | undefined;

  constructor(state: Int32Array) {
    this.#state = state;
  }

  get row(): number {
    let finishedCount = (this.#state[SharedStateIndex.progress]! - this.#startProgress) | 0;
    let row = this.#startRow;
    while (this.#skipMask?.[row] || finishedCount-- > 0) row++;
    return row;
  }

  startLoop(startRow: number, skipMask: Uint8Array | undefined): void {
    this.#startRow = startRow;
    this.#startProgress = this.#state[SharedStateIndex.progress]!;
    this.#skipMask = skipMask;
  }
}
