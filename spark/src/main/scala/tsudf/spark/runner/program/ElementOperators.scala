package tsudf.spark.runner.program

import java.util.Arrays

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.sql.catalyst.util.{ArrayData, GenericArrayData}
import org.apache.spark.sql.types.BooleanType
import tsudf.spark.runner.program.Instruction.{Fold, ForElements}

/** The first operator of a lambda's body. It turns rows with arrays into rows of elements. */
private abstract class ElementSource(instruction: ForElements, failure: FirstFailure)
    extends Operator(failure) {

  /** The last operator of the body, which turns the elements' results back into rows. */
  val sink: Operator

  override def partner: Operator = sink

  /** The array of each row of `slice`, or null. */
  protected final def readArrays(slice: RowSlice): Array[ArrayData] = {
    val column = slice.columns(instruction.arraySlot)
    Array.tabulate(slice.end - slice.start) { offset =>
      val index = column.getIndex(slice.start + offset)
      if (column.values.isNullAt(index)) null else column.values.getArray(index)
    }
  }

  protected final def emitElements(
      parent: RowSlice,
      parentRows: Array[Int],
      variables: Seq[Column]): ElementRows = {
    val columns =
      (variables ++ instruction.captured.map(parent.columns(_).select(parentRows))).toArray
    val elements = new ElementRows(parent.rows, parentRows)
    emit(
      new RowSlice(
        elements,
        0,
        parentRows.length,
        Arrays.copyOf(columns, instruction.body.slotCount)))
    elements
  }
}

/** Sends all elements through the body, and collects each row's results into an array. */
private final class MapElementsOperator(instruction: ForElements, failure: FirstFailure)
    extends ElementSource(instruction, failure) { source =>

  /** `parent` has the rows that are not yet emitted. `lengths` is -1 for a NULL array. */
  private final class PendingRows(
      var parent: RowSlice,
      val lengths: Array[Int],
      val firstRow: Int) {
    def getLength(row: Int): Int = lengths(row - firstRow)
  }

  private val pending = mutable.Queue.empty[PendingRows]

  def advance(): Boolean = next.isIdle && !isIdle && {
    val slice = takeInput()
    val arrays = readArrays(slice)
    val lengths = arrays.map(array => if (array == null) -1 else array.numElements())
    val elementCount = lengths.iterator.filter(_ > 0).sum
    val (parentRows, indexes) = (new Array[Int](elementCount), new Array[Int](elementCount))
    val elements = ColumnWriter(instruction.elementType)
    var offset = 0
    while (offset < arrays.length) {
      var index = 0
      while (index < lengths(offset)) {
        parentRows(elements.length) = slice.start + offset
        indexes(elements.length) = index
        elements.append(arrays(offset), index)
        index += 1
      }
      offset += 1
    }
    pending.enqueue(new PendingRows(slice, lengths, slice.start))
    emitElements(
      slice,
      parentRows,
      Seq(elements.toColumn(0), new Column(UnsafeArrayData.fromPrimitiveArray(indexes), 0)))
    true
  }

  val sink: Operator = new Operator(failure) {
    private val Slots(Seq(resultSlot), Seq(resultType)) = instruction.body.outputs: @unchecked

    /** The results so far of the first pending row. */
    private var results = ColumnWriter(resultType)

    def advance(): Boolean = next.isIdle && pending.nonEmpty && {
      val head = pending.head
      head.parent = failure.truncate(head.parent)
      if (head.parent.isEmpty) {
        pending.dequeue()
        results = ColumnWriter(resultType)
        true
      } else if (head.getLength(head.parent.start) <= results.length) { collect(head, null); true }
      else !isIdle && { collect(head, takeInput()); true }
    }

    /** Emits the rows that `slice` completes. If it completes none, its results are only kept. */
    private def collect(head: PendingRows, slice: RowSlice): Unit = {
      val parent = head.parent
      val availableCount = results.length + (if (slice == null) 0 else slice.end - slice.start)
      var (end, neededCount) = (parent.start, 0)
      while (end < parent.end && neededCount + head.getLength(end).max(0) <= availableCount) {
        neededCount += head.getLength(end).max(0)
        end += 1
      }
      if (slice != null) {
        val column = slice.columns(resultSlot)
        val consumedEnd =
          if (end == parent.start) slice.end else slice.start + neededCount - results.length
        var row = slice.start
        while (row < consumedEnd) {
          results.append(column.values, column.getIndex(row))
          row += 1
        }
        returnInput(slice.withRange(consumedEnd, slice.end))
      }
      if (end > parent.start) emitRows(head, end)
    }

    private def emitRows(head: PendingRows, end: Int): Unit = {
      val parent = head.parent
      var offset = 0
      val arrays = Array.tabulate[Any](end - parent.start) { index =>
        val length = head.getLength(parent.start + index)
        if (length < 0) null else { offset += length; results.slice(offset - length, offset) }
      }
      emit(
        parent.withColumns(
          end,
          Seq(instruction.outputSlot),
          Seq(new Column(new GenericArrayData(arrays), parent.start))))
      head.parent = parent.withRange(end, parent.end)
      results = ColumnWriter(resultType)
    }
  }
}

/** Sends the n-th elements of one slice's arrays through the body, for each n in turn. */
private final class FoldElementsOperator(
    instruction: ForElements,
    fold: Fold,
    failure: FirstFailure)
    extends ElementSource(instruction, failure) { source =>
  private var parent: RowSlice = _
  private var arrays: Array[ArrayData] = _
  private var accumulators: Array[Any] = _
  private var elementIndex = 0

  /** The rows of the current round, how many of them have a result, and those that need another round. */
  private var round: ElementRows = _
  private var receivedCount = 0
  private var continuingRows = mutable.ArrayBuilder.make[Int]

  def advance(): Boolean =
    if (parent == null) !isIdle && { start(takeInput()); true }
    else if (failure.findLiveEnd(
        round,
        receivedCount,
        (receivedCount + 1).min(round.parentRows.length)) > receivedCount) false
    else sink.next.isIdle && { startRound(); true }

  private def start(slice: RowSlice): Unit = {
    parent = slice
    arrays = readArrays(slice)
    accumulators = Array.tabulate[Any](arrays.length) { offset =>
      if (arrays(offset) == null) null
      else slice.columns(fold.initialSlot).get(slice.start + offset, fold.accumulatorType)
    }
    continuingRows ++= (slice.start until slice.end).filter(row =>
      arrays(row - slice.start) != null)
    elementIndex = -1
    round = new ElementRows(slice.rows, Array.emptyIntArray)
    receivedCount = 0
  }

  private def startRound(): Unit = {
    elementIndex += 1
    val live = failure.truncate(parent)
    val rows = continuingRows
      .result()
      .filter(row => row < live.end && elementIndex < arrays(row - parent.start).numElements())
    continuingRows = mutable.ArrayBuilder.make[Int]
    if (rows.isEmpty) {
      sink.emitFolded(
        live.withColumns(
          live.end,
          Seq(instruction.outputSlot),
          Seq(new Column(new GenericArrayData(accumulators), parent.start))))
      parent = null
    } else {
      val elements = ColumnWriter(instruction.elementType)
      rows.foreach(row => elements.append(arrays(row - parent.start), elementIndex))
      val current = new GenericArrayData(rows.map[Any](row => accumulators(row - parent.start)))
      round = emitElements(parent, rows, Seq(elements.toColumn(0), new Column(current, 0)))
      receivedCount = 0
    }
  }

  final class Sink extends Operator(failure) {
    private val Seq(nextSlot, isDoneSlot) = instruction.body.outputs.indexes: @unchecked

    override def partner: Operator = source

    def emitFolded(slice: RowSlice): Unit = emit(slice)

    def advance(): Boolean = !isIdle && {
      val slice = takeInput()
      for (row <- slice.start until slice.end) {
        val parentRow = round.parentRows(row)
        accumulators(parentRow - parent.start) =
          InternalRow.copyValue(slice.columns(nextSlot).get(row, fold.accumulatorType))
        if (slice.columns(isDoneSlot).get(row, BooleanType) != true) continuingRows += parentRow
        receivedCount += 1
      }
      true
    }
  }

  val sink: Sink = new Sink
}
