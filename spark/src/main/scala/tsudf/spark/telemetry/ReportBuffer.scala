package tsudf.spark.telemetry

import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.AtomicBoolean

import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.execution.metric.SQLMetric
import tsudf.spark.proto.{TaskAttempt, TelemetryEnvelope, TelemetryReport}

/**
 * Buffers one stream's reports and sends them to the driver: after `DelayMs`, and on `flush`.
 * Create it on the task's thread.
 */
final class ReportBuffer(sessionKey: String, metrics: Map[String, SQLMetric]) {
  import ReportBuffer._

  private val template = createTemplate(sessionKey, Option(TaskContext.get()))
  private val nodeMetrics = new NodeMetrics(metrics)
  private val pending = new ConcurrentLinkedQueue[TelemetryReport]
  private val isScheduled = new AtomicBoolean

  /** Never blocks, and may be called from any thread, also after the task has ended. */
  def add(report: TelemetryReport): Unit = {
    report.getStatsList.forEach(nodeMetrics.add)
    pending.add(report)
    if (!isScheduled.getAndSet(true)) TelemetrySender.schedule(DelayMs) { () =>
      isScheduled.set(false)
      flush()
    }
  }

  def flush(): Unit = synchronized {
    while (!pending.isEmpty) {
      val envelope = template.toBuilder
      var bytes = 0
      while (bytes < MaxEnvelopeBytes && !pending.isEmpty) {
        val report = pending.remove()
        envelope.addReports(report)
        bytes += report.getSerializedSize
      }
      TelemetrySender.send(envelope.build())
    }
  }
}

private object ReportBuffer {
  private val DelayMs = 200L
  private val MaxEnvelopeBytes = 1 << 20
  private val StreamingQueryKey = "sql.streaming.queryId"

  private def createTemplate(
      sessionKey: String,
      currentTask: Option[TaskContext]): TelemetryEnvelope = {
    val envelope = TelemetryEnvelope
      .newBuilder()
      .setSessionKey(sessionKey)
      .setExecutorId(SparkEnv.get.executorId)
    // On the driver, the methods of a source or a sink belong to the thread's query.
    def getProperty(key: String) = currentTask
      .map(_.getLocalProperty(key))
      .orElse(SparkSession.getActiveSession.map(_.sparkContext.getLocalProperty(key)))
      .filter(_ != null)
    getProperty(SQLExecution.EXECUTION_ID_KEY).foreach(id => envelope.setQueryId(id.toLong))
    getProperty(StreamingQueryKey).foreach(envelope.setStreamingQueryId)
    for (task <- currentTask) {
      envelope.setTask(
        TaskAttempt
          .newBuilder()
          .setStageId(task.stageId())
          .setPartitionId(task.partitionId())
          .setAttempt(task.attemptNumber())
      )
    }
    envelope.build()
  }
}
