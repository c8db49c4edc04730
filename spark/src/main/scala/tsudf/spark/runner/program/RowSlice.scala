package tsudf.spark.runner.program

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.expressions.UnsafeRow

/** A numbered set of rows: a batch of the task's input, or the elements of arrays in other rows. */
private sealed trait RowSet {

  /** The position in the task's input of the row that `row` is, or is an element of. */
  def getInputPosition(row: Int): Long
}

private final class InputRows(
    firstPosition: Long,
    val passThroughRows: ArrayBuffer[UnsafeRow],
    val rowCount: Int)
    extends RowSet {
  def getInputPosition(row: Int): Long = firstPosition + row
}

/** `parentRows` has the row of `parent` for each element, in ascending order. */
private final class ElementRows(parent: RowSet, val parentRows: Array[Int]) extends RowSet {
  def getInputPosition(row: Int): Long = parent.getInputPosition(parentRows(row))
}

/** The rows from `start` until `end` of `rows`, on their way from one operator to the next. */
private final class RowSlice(
    val rows: RowSet,
    val start: Int,
    val end: Int,
    val columns: Array[Column]) {
  def isEmpty: Boolean = start >= end

  def withRange(newStart: Int, newEnd: Int): RowSlice =
    new RowSlice(rows, newStart, newEnd, columns)

  /** The rows until `newEnd`, with `added` in `slots`. */
  def withColumns(newEnd: Int, slots: Seq[Int], added: Seq[Column]): RowSlice = {
    val updated = columns.clone()
    slots.lazyZip(added).foreach(updated(_) = _)
    new RowSlice(rows, start, newEnd, updated)
  }

  /** Points `view` at this slice's columns in `slots`. */
  def bind(view: ColumnsRow, slots: Slots): ColumnsRow = {
    for ((slot, ordinal) <- slots.indexes.iterator.zipWithIndex)
      view.columns(ordinal) = columns(slot)
    view
  }
}

/**
 * The first input row that has failed. The rows before it must still be output, because a LIMIT may
 * end the query before the error is raised. Operators drop that row and all later ones.
 */
private final class FirstFailure {
  private var position = Long.MaxValue
  private var error = Option.empty[Throwable]

  def isDefined: Boolean = error.isDefined

  def record(rows: RowSet, row: Int, thrown: Throwable): Unit =
    if (rows.getInputPosition(row) < position) {
      position = rows.getInputPosition(row)
      error = Some(thrown)
    }

  /** The first row of `rows` from `start` until `end` that is not needed, or else `end`. */
  def findLiveEnd(rows: RowSet, start: Int, end: Int): Int =
    if (error.isEmpty) end
    else (start until end).find(rows.getInputPosition(_) >= position).getOrElse(end)

  def truncate(slice: RowSlice): RowSlice =
    if (error.isEmpty) slice
    else slice.withRange(slice.start, findLiveEnd(slice.rows, slice.start, slice.end))

  def throwIfDefined(): Unit = error.foreach(throw _)
}
