package tsudf.spark.telemetry

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, ArrayData, GenericArrayData, MapData}
import org.apache.spark.unsafe.types.UTF8String
import tsudf.spark.proto.TelemetryEnvelope

/** Conversions to Spark's internal representation of values. */
private[telemetry] object InternalValues {
  def toText(value: String): UTF8String = UTF8String.fromString(value)

  /** Protobuf has "" and 0 for an absent value. */
  def toTextOrNull(value: String): UTF8String = if (value.isEmpty) null else toText(value)
  def toLineOrNull(line: Int): Any = if (line == 0) null else line

  def toArray(rows: Iterable[InternalRow]): ArrayData = new GenericArrayData(rows.toArray[Any])

  def toMap(entries: Iterable[(String, String)]): MapData = {
    val (keys, values) = entries.toSeq.unzip
    ArrayBasedMapData(keys.map(toText).toArray, values.map(toText).toArray)
  }

  def roundToMicros(ms: Double): Double = math.rint(ms * 1000) / 1000

  def getQueryId(envelope: TelemetryEnvelope): Option[Long] =
    Option.when(envelope.hasQueryId)(envelope.getQueryId)
}
