// What an error shows of an aggregate's input after the shuffle. The group's key stays in Spark.
import type { Column } from '../../../arrow/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import { ARGUMENTS_LABEL, readInputRows, type RowSelection } from '../../calls/input-rows.ts';
import type { InputPart } from '../../context/input-text.ts';

export function readStateInput(states: Column, selection: number | RowSelection): InputPart {
  const label = { title: 'State', contextKey: 'state' };
  return readInputRows(label, [{ name: '_0' }], [states], selection);
}

/**
 * Reads `row` of the two array columns of the MERGE and FINAL modes. While `add` runs, `addedIndex`
 * is the index of its arguments in the second array.
 */
export function readMergeInput(
  fields: readonly FieldSpec[],
  [states, rows]: readonly Column[],
  row: number,
  addedIndex: number | undefined,
): InputPart[] {
  const [stateRange, rowRange] = [getElementRange(states!, row), getElementRange(rows!, row)];
  const readArguments = (selection: number | RowSelection): InputPart =>
    readInputRows(ARGUMENTS_LABEL, fields, rows!.children[0]!.children, selection);
  if (addedIndex !== undefined) return [readArguments(rowRange.start + addedIndex)];
  const parts: InputPart[] = [];
  if (stateRange.count > 0)
    parts.push(readStateInput(states!.children[0]!.children[0]!, stateRange));
  if (rowRange.count > 0) parts.push(readArguments(rowRange));
  return parts;
}

function getElementRange({ offsets }: Column, row: number): { start: number; count: number } {
  // A column of type VOID has no offsets.
  const [start = 0, end = 0] = offsets.subarray(row, row + 2);
  return { start, count: end - start };
}
