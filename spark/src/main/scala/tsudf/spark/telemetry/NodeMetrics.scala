package tsudf.spark.telemetry

import org.apache.spark.SparkContext
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import tsudf.spark.proto.CallStats

/** Shows one task's statistics on its plan node in Spark's UI, summed over the node's functions. */
private[telemetry] final class NodeMetrics(metrics: Map[String, SQLMetric]) {
  def add(stats: CallStats): Unit = if (metrics.nonEmpty) synchronized {
    metrics("functionRows").add(stats.getRowsIn.toLong)
    metrics("functionErrors").add(stats.getErrors.toLong)
    metrics("functionRetries").add(stats.getRetries.toLong)
    metrics("functionCpuTime").add(toNanos(stats.getCpuMs))
    metrics("functionTime").add(toNanos(stats.getUserMs))
    metrics("conversionTime").add(toNanos(stats.getConvertMs))
    val peak = metrics("functionPeakMemory")
    peak.set(peak.value.max(stats.getPeakMemoryBytes.toLong))
  }

  private def toNanos(ms: Double): Long = (ms * 1e6).toLong
}

object NodeMetrics {
  def create(context: SparkContext): Map[String, SQLMetric] = Map(
    "functionRows" -> SQLMetrics.createMetric(context, "rows given to functions"),
    "functionErrors" -> SQLMetrics.createMetric(context, "function errors"),
    "functionRetries" -> SQLMetrics.createMetric(context, "function retries"),
    "functionCpuTime" -> SQLMetrics.createNanoTimingMetric(context, "worker CPU time"),
    "functionTime" -> SQLMetrics.createNanoTimingMetric(context, "time in functions"),
    "conversionTime" -> SQLMetrics.createNanoTimingMetric(context, "time converting values"),
    "functionPeakMemory" -> SQLMetrics.createSizeMetric(context, "worker peak memory")
  )
}
