package tsudf.spark.runner

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector
import org.apache.spark.sql.types.IntegerType
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Appends each row's group index, and flushes the states when the groups take too much memory. */
abstract class PartialAggregateBatcher[A >: Null](
    input: Iterator[A],
    keys: Seq[Attribute],
    inputAttributes: Seq[Attribute])
    extends InputBatcher(input) {
  private val projectKey = UnsafeProjection.create(keys, inputAttributes)
  private var isFlushRequested = false
  protected var groups = new GroupIndexMap(keys.size)

  /** Returns false if some rows have an index in `groups`, but are not in a batch yet. */
  protected def addRows(batch: InputBatch): Boolean

  protected final def assignGroup(row: InternalRow): Int = groups.getOrAssignIndex(projectKey(row))

  protected final def needsFlush: Boolean =
    groups.size > 0 && (isFlushRequested || isDone || groups.isFull)

  final def requestFlush(): Unit = isFlushRequested = true

  final def fill(batch: InputBatch): Unit = if (addRows(batch) && needsFlush) {
    batch.flushedGroups = Some(groups)
    groups = new GroupIndexMap(keys.size)
    isFlushRequested = false
  }
}

/** `projectPassThrough` selects the values that other aggregate functions need of each row. */
final class RowAggregateBatcher(
    rows: Iterator[InternalRow],
    keys: Seq[Attribute],
    projectPassThrough: Option[UnsafeProjection],
    inputAttributes: Seq[Attribute])
    extends PartialAggregateBatcher(rows, keys, inputAttributes) {
  private val project = projectPassThrough.orNull
  private val groupIndex = new SpecificInternalRow(Seq(IntegerType))
  private val joined = new JoinedRow

  protected def addRows(batch: InputBatch): Boolean = {
    while (!isDone && !batch.isFull && !groups.isFull) {
      val row = pull()
      if (row != null) addRow(batch, row)
    }
    true
  }

  private def addRow(batch: InputBatch, row: InternalRow): Unit = {
    val index = assignGroup(row)
    groupIndex.setInt(0, index)
    batch.appendRow(joined(row, groupIndex))
    if (project != null) {
      val previous = groups.replaceLastRow(index, project(row).copy())
      if (previous != null) batch.addPassThroughRow(previous)
    }
  }
}

/** Reads only the keys row by row, and copies the arguments as columns. */
final class ColumnarAggregateBatcher(
    batches: Iterator[ColumnarBatch],
    keys: Seq[Attribute],
    inputAttributes: Seq[Attribute])
    extends PartialAggregateBatcher(batches, keys, inputAttributes) {
  private val groupIndexes = new OnHeapColumnVector(1, IntegerType)
  private var source = new ColumnarBatch(Array.empty, 0)

  /** The rows of `source` that have a group, with that as an additional column. */
  private var grouped = source
  private var rowIndex = 0

  protected def addRows(batch: InputBatch): Boolean = {
    def hasGroupedRows = rowIndex < grouped.numRows
    while (!isDone && !batch.isFull && (hasGroupedRows || !needsFlush))
      if (hasGroupedRows) rowIndex += batch.appendColumns(grouped, rowIndex)
      else if (rowIndex < source.numRows) assignGroups()
      else Option(pull()).foreach(startSource)
    !hasGroupedRows
  }

  private def startSource(batch: ColumnarBatch): Unit = {
    source = batch
    groupIndexes.reserve(batch.numRows)
    grouped = new ColumnarBatch(Array.tabulate(batch.numCols)(batch.column) :+ groupIndexes, 0)
    rowIndex = 0
  }

  private def assignGroups(): Unit = {
    var row = rowIndex
    while (row < source.numRows && !groups.isFull) {
      groupIndexes.putInt(row, assignGroup(source.getRow(row)))
      row += 1
    }
    grouped.setNumRows(row)
  }
}
