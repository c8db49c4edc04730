package tsudf.spark.runner

import scala.util.control.NonFatal

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Reads a task's input ahead of its output, and defers what the input throws. */
abstract class InputReader[A >: Null](input: Iterator[A]) {
  private var isExhausted = false

  /** What the input threw. It must be raised only once the rows before it have been output. */
  var failure: Option[Throwable] = None

  def isDone: Boolean = isExhausted

  /** The input's next item, or null. */
  protected final def pull(): A =
    try {
      isExhausted = isExhausted || !input.hasNext
      if (isExhausted) null else input.next()
    } catch {
      case NonFatal(error) =>
        failure = Some(error)
        isExhausted = true
        null
    }
}

/** Fills batches from a task's input. */
abstract class InputBatcher[A >: Null](input: Iterator[A]) extends InputReader(input) {
  def fill(batch: InputBatch): Unit
}

final class ColumnarBatcher(input: Iterator[ColumnarBatch]) extends InputBatcher(input) {
  private var current: ColumnarBatch = _
  private var rowIndex = 0

  def fill(batch: InputBatch): Unit = while (!isDone && !batch.isFull) {
    if (current != null && rowIndex < current.numRows)
      rowIndex += batch.appendColumns(current, rowIndex)
    else {
      current = pull()
      rowIndex = 0
    }
  }
}

/** `projectPassThrough` selects the values that stay in the batch as one row for each input row. */
class RowBatcher(input: Iterator[InternalRow], projectPassThrough: Option[UnsafeProjection])
    extends InputBatcher(input) {
  private val project = projectPassThrough.orNull

  protected def addRow(batch: InputBatch, row: InternalRow): Unit = {
    batch.appendRow(row)
    if (project != null) batch.addPassThroughRow(project(row).copy())
  }

  def fill(batch: InputBatch): Unit = while (!isDone && !batch.isFull) {
    val row = pull()
    if (row != null) addRow(batch, row)
  }
}
