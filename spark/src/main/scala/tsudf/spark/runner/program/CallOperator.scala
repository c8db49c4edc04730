package tsudf.spark.runner.program

import java.util.Arrays

import scala.collection.mutable

import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.TsudfException
import tsudf.spark.arrow.{ByteSlice, ReceivedBatch}
import tsudf.spark.proto.BatchMetadata
import tsudf.spark.runner.{FlowController, InputBatch, TaskStream}

/** Sends slices to one stage of the stream, and emits them with the results as those arrive. */
private class CallOperator(
    instruction: Instruction.CallStage,
    stream: TaskStream,
    failure: FirstFailure)
    extends Operator(failure) {
  import instruction.{inputs, outputs}

  /** `slice` has the rows that are not yet answered. */
  private final class InFlightBatch(var slice: RowSlice, val callCount: Int, val byteCount: Long)

  protected final val view = new ColumnsRow(inputs.types.toArray)
  protected final val batch = new InputBatch(instruction.layout)
  protected final val flow = new FlowController(instruction.flowLimits)
  private val inFlight = mutable.Queue.empty[InFlightBatch]
  private var needsRestart = false

  def isWaiting: Boolean = inFlight.nonEmpty

  /** The operators that a response of this stage can unblock. */
  def dependents: Seq[Operator] = Seq(this)

  def advance(): Boolean = next.isIdle && !isIdle && flow.hasCapacity && {
    val slice = takeInput()
    val end = fillBatch(slice)
    returnInput(slice.withRange(end, slice.end))
    onRowsTaken(end - slice.start)
    if (end > slice.start) send(slice.withRange(slice.start, end))
    true
  }

  protected def onRowsTaken(rowCount: Int): Unit = ()

  protected def onBatchCompleted(callCount: Int, metadata: BatchMetadata): Unit = ()

  /** Takes a response of this stage, whose memory the stream reuses for the next response. */
  def accept(borrowed: ReceivedBatch): Unit = {
    val metadata = borrowed.metadata
    checkRowCount(borrowed, inFlight.headOption.fold(-1)(head => head.slice.end - head.slice.start))
    val slice = inFlight.head.slice
    val end = slice.start + borrowed.rowCount
    if (end > slice.start) {
      val ByteSlice(bytes, start, length) = borrowed.bytes
      // The program's output is read before the next response is received.
      val retained =
        if (next.isInstanceOf[OutputOperator]) borrowed
        else new ReceivedBatch(ByteSlice.of(Arrays.copyOfRange(bytes, start, start + length)))
      val vectors = retained.readVectors(outputs.types)
      emit(
        slice.withColumns(
          end,
          outputs.indexes,
          vectors.toSeq.map(Column.fromVector(_, borrowed.rowCount, slice.start))))
    }
    inFlight.head.slice = slice.withRange(end, slice.end)
    if (metadata.getLastForInput) {
      onBatchCompleted(inFlight.head.callCount, metadata)
      complete(metadata.getProcessingMicros)
    }
    if (metadata.hasError) {
      // The other batches in flight have only later rows, which are no longer needed.
      val failed = inFlight.headOption.fold(slice.withRange(end - 1, end))(_.slice)
      recordFailure(failed.rows, failed.start, metadata)
      while (inFlight.nonEmpty) complete(processingMicros = Int.MaxValue)
    }
  }

  protected final def checkRowCount(response: ReceivedBatch, remainingCount: Int): Unit =
    if (response.rowCount > remainingCount || response.metadata.getLastForInput && response.rowCount < remainingCount)
      throw TsudfException.rowCountMismatch(
        response.rowCount,
        remainingCount.max(0),
        stream.request.sqlNames)

  protected final def recordFailure(rows: RowSet, row: Int, metadata: BatchMetadata): Unit = {
    failure.record(rows, row, TsudfException.fromProto(metadata.getError))
    needsRestart = true
  }

  protected final def sendBatch(): Unit = {
    stream.send(
      batch.encode(
        BatchMetadata.newBuilder.setStage(instruction.stageIndex).setRestart(needsRestart).build))
    needsRestart = false
  }

  /** Returns the first row that the batch does not have. */
  private def fillBatch(slice: RowSlice): Int = {
    batch.reset(flow.maxCallCount)
    val vectors = inputs.indexes.flatMap(slice.columns(_).findVector(slice.start))
    if (vectors.size == inputs.indexes.size && !slice.isEmpty)
      slice.start + batch.appendColumns(
        new ColumnarBatch(vectors.toArray, slice.end - slice.start),
        0)
    else {
      slice.bind(view, inputs).row = slice.start
      while (view.row < slice.end && !batch.isFull) {
        batch.appendRow(view)
        view.row += 1
      }
      view.row
    }
  }

  private def send(slice: RowSlice): Unit =
    if (batch.callCount == 0 && inFlight.isEmpty) {
      val nulls = new Column(new GenericArrayData(new Array[Any](batch.rowCount)), slice.start)
      emit(slice.withColumns(slice.end, outputs.indexes, outputs.indexes.map(_ => nulls)))
    } else {
      sendBatch()
      inFlight.enqueue(new InFlightBatch(slice, batch.callCount, batch.byteCount))
      flow.recordSent(batch.callCount, batch.byteCount)
    }

  private def complete(processingMicros: Long): Unit = {
    val answered = inFlight.dequeue()
    flow.recordCompleted(answered.callCount, answered.byteCount, processingMicros)
  }
}
