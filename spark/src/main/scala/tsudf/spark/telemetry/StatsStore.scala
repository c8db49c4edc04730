package tsudf.spark.telemetry

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.types.StructType
import tsudf.spark.proto.{CallStats, TelemetryEnvelope}
import tsudf.spark.telemetry.InternalValues._

/** A session's statistics for each function in each query. */
private[telemetry] final class StatsStore {
  import StatsStore._

  private val totals = new LruAccumulator[Key, CallStats](combine, _ => RowBytes)

  def add(envelope: TelemetryEnvelope, stats: CallStats): Unit =
    totals.add(Key(getQueryId(envelope), envelope.getStreamingQueryId, stats.getUdf), stats)

  def trim(maxBytes: Long): Unit = totals.trim(maxBytes)

  def rows: Seq[InternalRow] =
    totals.entries.sortBy { case (key, _) => (key.query, key.udf) }.map { case (key, stats) =>
      InternalRow(
        key.query.getOrElse[Any](null),
        toText(key.udf),
        stats.getRowsIn.toLong,
        stats.getRowsOut.toLong,
        stats.getBatches.toLong,
        stats.getErrors.toLong,
        stats.getRetries.toLong,
        roundToMicros(stats.getCpuMs),
        roundToMicros(stats.getUserMs + stats.getConvertMs),
        roundToMicros(stats.getUserMs),
        roundToMicros(stats.getConvertMs),
        stats.getPeakMemoryBytes.toLong,
        toTextOrNull(key.streamingQuery),
        stats.getCacheHits.toLong,
        stats.getRepeatedRows.toLong
      )
    }
}

object StatsStore {
  val schema: StructType = StructType.fromDDL("""
    query_id BIGINT, udf STRING, rows_in BIGINT, rows_out BIGINT, batches BIGINT, errors BIGINT,
    retries BIGINT, cpu_ms DOUBLE, wall_ms DOUBLE, user_ms DOUBLE, convert_ms DOUBLE,
    peak_memory_bytes BIGINT, streaming_query_id STRING, cache_hits BIGINT, repeated_rows BIGINT""")

  private val RowBytes = 400L

  private final case class Key(query: Option[Long], streamingQuery: String, udf: String)

  private def combine(a: CallStats, b: CallStats): CallStats = a.toBuilder
    .setRowsIn(a.getRowsIn + b.getRowsIn)
    .setRowsOut(a.getRowsOut + b.getRowsOut)
    .setBatches(a.getBatches + b.getBatches)
    .setCacheHits(a.getCacheHits + b.getCacheHits)
    .setRepeatedRows(a.getRepeatedRows + b.getRepeatedRows)
    .setErrors(a.getErrors + b.getErrors)
    .setRetries(a.getRetries + b.getRetries)
    .setCpuMs(a.getCpuMs + b.getCpuMs)
    .setUserMs(a.getUserMs + b.getUserMs)
    .setConvertMs(a.getConvertMs + b.getConvertMs)
    .setPeakMemoryBytes(a.getPeakMemoryBytes.max(b.getPeakMemoryBytes))
    .build()
}
