package tsudf.spark.client

import org.apache.spark.TaskContext
import org.apache.spark.sql.execution.metric.SQLMetric
import tsudf.spark.TsudfException
import tsudf.spark.arrow.{BatchCodec, EncodedBatch, ReceivedBatch}
import tsudf.spark.proto.{BatchMetadata, CallStats, TaskStart, TelemetryReport}
import tsudf.spark.telemetry.ReportBuffer

/** A two-way stream of Arrow batches. One thread uses it. */
trait BatchStream extends AutoCloseable {
  def send(batch: EncodedBatch): Unit

  /** Tells the worker that no more input follows. */
  def finish(): Unit

  /** The next response, valid until the following call, or None once the stream has finished. */
  def receive(): Option[ReceivedBatch]

  /** Adds statistics that were counted in this JVM to the stream's telemetry. */
  def addStats(stats: CallStats): Unit

  def isOpen: Boolean
}

/** One task's use of an `Execute` stream that the worker has accepted. */
private final class WorkerStream(
    handshake: StreamHandshake,
    reusable: Option[ReusableStream],
    reports: ReportBuffer)
    extends BatchStream {
  import handshake.{call, sharedMemory}

  private var isClosed = false
  private var hasTaskEnded = false

  def send(batch: EncodedBatch): Unit =
    call.sendData(sharedMemory.fold(batch)(_.writeBatch(batch)).toBytes)

  def finish(): Unit =
    if (reusable.exists(_.acceptsTasks)) call.sendData(WorkerStream.TaskEnd) else call.sendFinish()

  // After the end of this task, the call's responses belong to the next.
  def receive(): Option[ReceivedBatch] = if (hasTaskEnded) None else receiveResponse()

  private def receiveResponse(): Option[ReceivedBatch] = call.receive() match {
    case Right(message) if message.metadata.getTaskEnd =>
      hasTaskEnded = true
      None
    case Right(message) =>
      val batch = sharedMemory.fold(message)(_.readBatch(message))
      if ((batch ne message) && batch.metadata.hasReport) reports.add(batch.metadata.getReport)
      Some(batch)
    case Left(control) if control.hasError =>
      throw TsudfException.fromProto(control.getError.getError)
    case Left(control) if control.getFinish.hasError =>
      throw TsudfException.fromProto(control.getFinish.getError)
    case Left(control) if control.hasFinish => None
    case Left(_) => throw TsudfException.workerError("The tsudf worker ended the stream early.")
  }

  def addStats(stats: CallStats): Unit =
    reports.add(TelemetryReport.newBuilder.addStats(stats).build)

  def isOpen: Boolean = !isClosed

  /** Returns once the driver has the stream's logs and statistics. */
  def close(): Unit = if (!isClosed) {
    isClosed = true
    try if (hasTaskEnded) reusable.foreach(_.release()) else handshake.cancel()
    finally reports.flush()
  }
}

object WorkerStream {
  private val TaskEnd = encodeMetadata(BatchMetadata.newBuilder.setTaskEnd(true))

  private def encodeMetadata(metadata: BatchMetadata.Builder): Array[Byte] =
    BatchCodec.encode(0, Nil, Some(metadata.build)).toBytes

  /** Opens a stream, which closes at the latest when the task ends. */
  def open(request: StreamRequest, metrics: Map[String, SQLMetric]): BatchStream = {
    val reports = new ReportBuffer(request.settings.sessionKey, metrics)
    val reuseKey = request.findReuseKey()
    val stream = reuseKey.flatMap(ReusableStream.take) match {
      case Some(reused) =>
        val start = TaskStart.newBuilder.putAllTaskContext(request.createTaskContext())
        reused.handshake.call.onReport = reports.add
        reused.handshake.call.sendData(encodeMetadata(BatchMetadata.newBuilder.setTaskStart(start)))
        new WorkerStream(reused.handshake, Some(reused), reports)
      case None =>
        val handshake = StreamHandshake.perform(request, reports)
        new WorkerStream(handshake, reuseKey.map(new ReusableStream(_, handshake)), reports)
    }
    Option(TaskContext.get()).foreach(_.addTaskCompletionListener[Unit](_ => stream.close()))
    stream
  }
}
