package tsudf.spark.runner

import org.apache.spark.SparkContext
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import tsudf.spark.arrow.{EncodedBatch, ReceivedBatch}
import tsudf.spark.client.{BatchStream, StreamRequest, WorkerStream}
import tsudf.spark.proto.CallStats
import tsudf.spark.telemetry.NodeMetrics

/**
 * A task's stream, which counts its traffic in `metrics`. It opens on first use, so an empty
 * partition costs nothing and runs no `setup`.
 */
final class TaskStream(
    getRequest: => StreamRequest,
    metrics: Map[String, SQLMetric],
    open: TaskStream.Opener = WorkerStream.open) {
  lazy val request: StreamRequest = getRequest
  private var opened = Option.empty[BatchStream]

  def isOpened: Boolean = opened.isDefined

  def send(batch: EncodedBatch): Unit = {
    stream.send(batch)
    count(TaskStream.BatchesSent, 1)
    count(TaskStream.BytesSent, batch.length)
  }

  def addStats(stats: CallStats): Unit = stream.addStats(stats)

  def finish(): Unit = stream.finish()

  /** The next response, valid until the following call. At the end, closes the stream and returns None. */
  def receive(): Option[ReceivedBatch] = {
    val response = stream.receive()
    response.fold(close())(batch => count(TaskStream.BytesReceived, batch.bytes.length))
    response
  }

  def close(): Unit = opened.foreach(_.close())

  private def stream: BatchStream = {
    if (opened.isEmpty) opened = Some(open(request, metrics))
    opened.get
  }

  private def count(metric: String, amount: Int): Unit =
    metrics.get(metric).foreach(_.add(amount.toLong))
}

object TaskStream {
  type Opener = (StreamRequest, Map[String, SQLMetric]) => BatchStream

  private val BatchesSent = "batchesSent"
  private val BytesSent = "bytesSent"
  private val BytesReceived = "bytesReceived"

  def createMetrics(context: SparkContext): Map[String, SQLMetric] =
    NodeMetrics.create(context) ++ Map(
      BatchesSent -> SQLMetrics.createMetric(context, "batches sent"),
      BytesSent -> SQLMetrics.createSizeMetric(context, "data sent to the worker"),
      BytesReceived -> SQLMetrics.createSizeMetric(context, "data received from the worker")
    )
}
