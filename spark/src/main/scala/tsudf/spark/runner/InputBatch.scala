package tsudf.spark.runner

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import tsudf.spark.arrow.{
  ArrowData,
  ArrowVector,
  BatchCodec,
  ColumnBuilders,
  ColumnEncoder,
  DictionaryBackoff,
  EncodedBatch
}
import tsudf.spark.proto.BatchMetadata

/** A call runs on a row where the field `guardOrdinal` is true and no required field is NULL. */
final case class CallCondition(guardOrdinal: Option[Int], requiredOrdinals: Seq[Int]) {
  private val (guard, required) = (guardOrdinal.getOrElse(-1), requiredOrdinals.toArray)

  def holds(row: InternalRow): Boolean = {
    var index = 0
    while (index < required.length && !row.isNullAt(required(index))) index += 1
    index == required.length && (guard < 0 || !row.isNullAt(guard) && row.getBoolean(guard))
  }
}

/**
 * The ordinal and type of each input field that is sent to the worker, and of each that passes
 * through as a column until the response arrives.
 */
final case class InputLayout(
    sent: Seq[(Int, DataType)],
    passThrough: Seq[(Int, DataType)],
    conditions: Seq[CallCondition]) {

  /** A field that is both sent and passed through is copied once. */
  val all: Seq[(Int, DataType)] =
    sent ++ passThrough.filterNot(field => sent.exists(_._1 == field._1))

  def createBackoffs(): Seq[DictionaryBackoff] = all.map(_ => new DictionaryBackoff)
}

/** The rows of one message, from their first copy until its last response. Then it is reused. */
final class InputBatch(layout: InputLayout, backoffs: Seq[DictionaryBackoff]) {
  import InputBatch._

  def this(layout: InputLayout) = this(layout, layout.createBackoffs())

  private val ordinals = layout.all.map(_._1).toArray
  private val encoders = layout.all
    .lazyZip(backoffs)
    .map((field, backoff) => new ColumnEncoder(field._2, backoff))
    .toArray
  private val builders = encoders.map(_.selectBuilder(None))
  private val sentCount = layout.sent.size
  private val passThroughIndexes = layout.passThrough.map(field => ordinals.indexOf(field._1))
  private val conditions = layout.conditions.toArray
  private var passThroughData = Seq.empty[ArrowData]
  private var passThroughRowBytes = 0L
  private var maxCallCount = 0

  var rowCount = 0

  /** The rows on which some call runs. At the maximum batch size it is not computed, and equals `rowCount`. */
  var callCount = 0

  /** The pass-through values, where they are not kept as columns. */
  val passThroughRows = new ArrayBuffer[UnsafeRow]

  /** For a partial aggregate: the groups whose states the responses to this batch have. */
  var flushedGroups: Option[GroupIndexMap] = None

  def byteCount: Long = sentBytes + passThroughBytes + flushedGroups.fold(0L)(_.byteCount)

  def isFull: Boolean =
    callCount >= maxCallCount || rowCount >= MaxRowCount || sentBytes >= MaxSentBytes || passThroughBytes >= MaxPassThroughBytes

  private def sentBytes = ColumnBuilders.sumByteSizes(builders, 0, sentCount)

  private def passThroughBytes =
    ColumnBuilders.sumByteSizes(builders, sentCount, builders.length) + passThroughRowBytes

  def appendRow(row: InternalRow): Unit = {
    ColumnBuilders.appendRow(builders, row, ordinals)
    rowCount += 1
    if (isCalled(row)) callCount += 1
  }

  def addPassThroughRow(row: UnsafeRow): Unit = {
    passThroughRows += row
    passThroughRowBytes += row.getSizeInBytes
  }

  /** Appends rows of `source` from `start` on until this batch is full. Returns their number. */
  def appendColumns(source: ColumnarBatch, start: Int): Int = {
    if (rowCount == 0) selectBuilders(index => Some(source.column(ordinals(index))))
    val availableCount = (source.numRows - start).min(MaxRowCount - rowCount)
    val remainingCalls = maxCallCount - callCount
    val callsEveryRow = maxCallCount >= MaxRowCount ||
      conditions.exists(c =>
        c.guardOrdinal.isEmpty && !c.requiredOrdinals.exists(source.column(_).hasNull))
    def countRows(maxRows: Int) =
      if (callsEveryRow) (maxRows.min(remainingCalls), maxRows.min(remainingCalls))
      else scanRows(source, start, maxRows, remainingCalls)
    val (requestedCount, requestedCallCount) = countRows(availableCount)
    val getMaxBytes = (index: Int) => if (index < sentCount) MaxSentBytes else MaxPassThroughBytes
    val appendedCount =
      ColumnBuilders.appendRange(
        builders,
        index => source.column(ordinals(index)),
        start,
        requestedCount,
        getMaxBytes)
    rowCount += appendedCount
    callCount +=
      (if (appendedCount == requestedCount) requestedCallCount else countRows(appendedCount)._2)
    appendedCount
  }

  def encode(metadata: BatchMetadata): EncodedBatch = {
    encoders.foreach(_.updateBackoff())
    val columns = builders.toSeq.map(_.result())
    passThroughData = passThroughIndexes.map(columns)
    val fullMetadata = metadata.toBuilder.setFlush(flushedGroups.isDefined)
    for (index <- 0 until sentCount if columns(index).isDictionary)
      fullMetadata.addDictionaryColumns(index)
    BatchCodec.encode(
      rowCount,
      columns.take(sentCount),
      Some(fullMetadata.build).filter(_.getSerializedSize > 0))
  }

  def getPassThroughVectors(firstRow: Int): Seq[ColumnVector] =
    layout.passThrough
      .lazyZip(passThroughData)
      .map((field, data) => ArrowVector.create(field._2, data, firstRow))

  /** Empties the batch, which then takes up to `callLimit` called rows. */
  def reset(callLimit: Int): Unit = {
    encoders.foreach(_.clear())
    selectBuilders(_ => None)
    maxCallCount = callLimit
    rowCount = 0
    callCount = 0
    passThroughRows.clear()
    passThroughRowBytes = 0
    flushedGroups.foreach(_.free())
    flushedGroups = None
  }

  private def selectBuilders(getSource: Int => Option[ColumnVector]): Unit =
    for (index <- builders.indices)
      builders(index) = encoders(index).selectBuilder(getSource(index))

  private def isCalled(row: InternalRow): Boolean = maxCallCount >= MaxRowCount || {
    var index = 0
    while (index < conditions.length && !conditions(index).holds(row)) index += 1
    index < conditions.length
  }

  /** Scans up to `maxRows` rows with up to `maxCalls` called ones, and returns both counts. */
  private def scanRows(
      source: ColumnarBatch,
      start: Int,
      maxRows: Int,
      maxCalls: Int): (Int, Int) = {
    var (scannedCount, calledCount) = (0, 0)
    while (scannedCount < maxRows && calledCount < maxCalls) {
      if (isCalled(source.getRow(start + scannedCount))) calledCount += 1
      scannedCount += 1
    }
    (scannedCount, calledCount)
  }
}

object InputBatch {
  val MaxRowCount = 131072

  // Beside this many bytes, the fixed cost of a message is small.
  private val MaxSentBytes = 1 << 20
  private val MaxPassThroughBytes = 8 << 20
}
