package tsudf.spark.runner

import scala.collection.mutable

import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import tsudf.spark.TsudfException
import tsudf.spark.arrow.ReceivedBatch
import tsudf.spark.client.{StreamRequest, WorkerStream}
import tsudf.spark.proto.BatchMetadata

/**
 * All that a task needs in order to run a stream with one stage.
 *
 * @param isRowForRow
 *   true if the responses to a batch must have exactly its number of rows
 */
final case class StreamConfig(
    request: StreamRequest,
    inputLayout: InputLayout,
    responseTypes: Seq[DataType],
    isRowForRow: Boolean,
    flowLimits: FlowLimits,
    metrics: Map[String, SQLMetric])

/**
 * One response, valid until the next is received.
 *
 * @param input
 *   the batch that it responds to, or null if all input has been answered
 * @param offset
 *   the number of rows in the earlier responses to `input`
 */
final class ResponseBatch(
    val input: InputBatch,
    val offset: Int,
    batch: ReceivedBatch,
    config: StreamConfig) {
  val rowCount: Int = batch.rowCount
  val isLastForInput: Boolean = batch.metadata.getLastForInput
  val isFlushRequested: Boolean = batch.metadata.getFlushRequested
  val hasStateUpdates: Boolean = batch.metadata.getStateUpdates

  // A response without rows may have no columns.
  lazy val vectors: Array[ColumnVector] = readVectors(config.responseTypes)

  def readVectors(types: Seq[DataType]): Array[ColumnVector] =
    batch.readVectors(types).toArray[ColumnVector]

  def toColumnarBatch: ColumnarBatch = new ColumnarBatch(vectors, rowCount)

  /** Throws unless the responses to `input` can still add up to `expectedCount` rows. */
  def checkRowCount(expectedCount: Int): Unit =
    if (offset + rowCount > expectedCount || isLastForInput && offset + rowCount < expectedCount)
      throw TsudfException.rowCountMismatch(
        offset + rowCount,
        expectedCount,
        config.request.sqlNames)
}

/**
 * Runs a stream with one stage, and knows nothing of query plans. Its caller pushes any number of
 * batches, or none, and then calls `finish`. It receives responses whenever `hasCapacity` is false,
 * and after `finish` until there are no more: the last ones may be a final result with no input.
 */
final class StreamRunner(config: StreamConfig, open: TaskStream.Opener = WorkerStream.open) {
  private val stream = new TaskStream(config.request, config.metrics, open)
  private val flow = new FlowController(config.flowLimits)
  private val inFlight = mutable.Queue.empty[(InputBatch, Long)]
  private val batchPool = mutable.Stack.empty[InputBatch]
  private val backoffs = config.inputLayout.createBackoffs()
  private var answeredBatch = Option.empty[InputBatch]
  private var responseOffset = 0
  private var isFinished = false

  def hasCapacity: Boolean = flow.hasCapacity

  def hasBatchesInFlight: Boolean = inFlight.nonEmpty

  def isStarted: Boolean = stream.isOpened

  /** An empty batch for `send`. It invalidates the previous response. */
  def createBatch(): InputBatch = {
    recycleAnsweredBatch()
    val batch =
      if (batchPool.isEmpty) new InputBatch(config.inputLayout, backoffs) else batchPool.pop()
    batch.reset(flow.maxCallCount)
    batch
  }

  def send(batch: InputBatch): Unit = {
    stream.send(batch.encode(BatchMetadata.getDefaultInstance))
    inFlight.enqueue(batch -> batch.byteCount)
    flow.recordSent(batch.callCount, inFlight.last._2)
  }

  def finish(): Unit = if (!isFinished) {
    stream.finish()
    isFinished = true
  }

  /** Waits for the next response. Returns None once the stream has ended. */
  def receive(): Option[ResponseBatch] = {
    recycleAnsweredBatch()
    val response = stream.receive().map(matchWithInput)
    if (response.isEmpty && (inFlight.nonEmpty || !isFinished)) throwUnmatched()
    response
  }

  private def matchWithInput(batch: ReceivedBatch): ResponseBatch = {
    val input = inFlight.headOption.map(_._1)
    val response = new ResponseBatch(input.orNull, responseOffset, batch, config)
    if (config.isRowForRow) response.checkRowCount(input.fold(0)(_.rowCount))
    responseOffset += batch.rowCount
    if (response.isLastForInput) {
      if (inFlight.isEmpty) throwUnmatched()
      val (answered, byteCount) = inFlight.dequeue()
      flow.recordCompleted(answered.callCount, byteCount, batch.metadata.getProcessingMicros)
      answeredBatch = Some(answered)
      responseOffset = 0
    }
    response
  }

  private def recycleAnsweredBatch(): Unit = {
    for (batch <- answeredBatch) {
      batch.reset(callLimit = 0)
      batchPool.push(batch)
    }
    answeredBatch = None
  }

  private def throwUnmatched() = throw TsudfException.workerError(
    s"The tsudf worker's responses do not match the input batches of ${config.request.sqlNames.mkString(", ")}.")
}
