package tsudf.spark.runner.program

import java.util.Arrays

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import tsudf.spark.arrow.{ColumnEncoder, DictionaryBackoff}
import tsudf.spark.runner.{InputBatch, InputReader}

/** A task's input for a program. `ordinals` has the field or column for each of its inputs. */
sealed trait ProgramInput {
  def isDone: Boolean

  private[program] def throwIfFailed(): Unit

  /** Reads up to `maxRowCount` rows. `createWriter` takes an input's index and its first vector. */
  private[program] def read(
      maxRowCount: Int,
      createWriter: (Int, Option[ColumnVector]) => ColumnWriter): InputChunk
}

private final class InputChunk(val writers: Array[ColumnWriter]) {
  val passThroughRows = new ArrayBuffer[UnsafeRow]
  var passThroughBytes = 0L
  var rowCount = 0

  def isFull(maxRowCount: Int): Boolean = rowCount >= maxRowCount || {
    var (index, byteCount) = (0, passThroughBytes)
    while (index < writers.length) {
      byteCount += writers(index).byteCount
      index += 1
    }
    byteCount >= InputChunk.MaxBytes
  }
}

private object InputChunk {
  private val MaxBytes = 2L << 20
}

final class RowInput(
    rows: Iterator[InternalRow],
    ordinals: Seq[Int],
    projectPassThrough: Option[UnsafeProjection])
    extends InputReader(rows)
    with ProgramInput {
  private val fields = ordinals.toArray

  private[program] def throwIfFailed(): Unit = failure.foreach(throw _)

  private[program] def read(
      maxRowCount: Int,
      createWriter: (Int, Option[ColumnVector]) => ColumnWriter): InputChunk = {
    val chunk = new InputChunk(fields.indices.map(createWriter(_, None)).toArray)
    while (!isDone && !chunk.isFull(maxRowCount)) {
      val row = pull()
      if (row != null) {
        if (projectPassThrough.isDefined) {
          chunk.passThroughRows += projectPassThrough.get(row).copy()
          chunk.passThroughBytes += chunk.passThroughRows.last.getSizeInBytes
        }
        var index = 0
        while (index < fields.length) {
          chunk.writers(index).append(row, fields(index))
          index += 1
        }
        chunk.rowCount += 1
      }
    }
    chunk
  }
}

final class ColumnarInput(batches: Iterator[ColumnarBatch], ordinals: Seq[Int])
    extends InputReader(batches)
    with ProgramInput {
  private var current: ColumnarBatch = _
  private var rowIndex = 0

  private[program] def throwIfFailed(): Unit = failure.foreach(throw _)

  private[program] def read(
      maxRowCount: Int,
      createWriter: (Int, Option[ColumnVector]) => ColumnWriter): InputChunk = {
    val hasRows = advanceToRows()
    val chunk = new InputChunk(
      ordinals.indices
        .map(index => createWriter(index, Option.when(hasRows)(current.column(ordinals(index)))))
        .toArray)
    // Large values fill a chunk after a few rows, so the number copied at once starts small.
    while (!chunk.isFull(maxRowCount) && advanceToRows()) {
      val count =
        (current.numRows - rowIndex).min(maxRowCount - chunk.rowCount).min(chunk.rowCount.max(1))
      for (index <- ordinals.indices)
        chunk.writers(index).appendRange(current.column(ordinals(index)), rowIndex, count)
      rowIndex += count
      chunk.rowCount += count
    }
    chunk
  }

  /** Returns false at the end of the input. */
  private def advanceToRows(): Boolean = {
    while (!isDone && (current == null || rowIndex == current.numRows)) {
      current = pull()
      rowIndex = 0
    }
    !isDone
  }
}

/** Copies chunks of the task's input. They start small, so that a LIMIT reads little ahead. */
private final class InputOperator(program: Program, input: ProgramInput, failure: FirstFailure)
    extends Operator(failure) {
  import InputOperator._

  private val backoffs = program.inputTypes.map(_ => new DictionaryBackoff)

  // The buffers of each chunk are reused, because allocating them costs more than filling them.
  private val encodersInFlight = mutable.Queue.empty[Seq[ColumnEncoder]]
  private val encoderPool = mutable.Stack.empty[Seq[ColumnEncoder]]

  /** The encoders of the chunk that was output last, whose rows may not have been read yet. */
  private var outputEncoders = Option.empty[Seq[ColumnEncoder]]
  private val maxRowCount =
    (MaxValueCount / program.block.slotCount.max(1)).min(InputBatch.MaxRowCount)
  private var rowLimit = InitialRowCount.min(maxRowCount)
  private var position = 0L

  def advance(): Boolean =
    next.isIdle && !input.isDone && !failure.isDefined && encodersInFlight.size < MaxChunksInFlight && {
      val encoders = takeEncoders()
      val chunk = input.read(
        rowLimit,
        (index, source) =>
          ColumnWriter.withBuilder(
            program.inputTypes(index),
            encoders(index).selectBuilder(source)))
      val columns = Arrays.copyOf(chunk.writers.map(_.toColumn(0)), program.block.slotCount)
      encoders.foreach(_.updateBackoff())
      emit(
        new RowSlice(
          new InputRows(position, chunk.passThroughRows, chunk.rowCount),
          0,
          chunk.rowCount,
          columns))
      position += chunk.rowCount
      if (chunk.rowCount > 0) encodersInFlight.enqueue(encoders)
      rowLimit = (rowLimit * 4).min(maxRowCount)
      true
    }

  def hasRowsInFlight: Boolean = encodersInFlight.nonEmpty

  def recordOutput(slice: RowSlice): Unit =
    if (slice.end == slice.rows.asInstanceOf[InputRows].rowCount) {
      encoderPool.pushAll(outputEncoders)
      outputEncoders = Some(encodersInFlight.dequeue())
    }

  private def takeEncoders(): Seq[ColumnEncoder] =
    if (encoderPool.isEmpty) program.inputTypes.lazyZip(backoffs).map(new ColumnEncoder(_, _))
    else encoderPool.pop().tapEach(_.clear())
}

private object InputOperator {
  private val InitialRowCount = 1024
  private val MaxValueCount = 1 << 20
  private val MaxChunksInFlight = 8
}
