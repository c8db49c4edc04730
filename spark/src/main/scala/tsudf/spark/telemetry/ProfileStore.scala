package tsudf.spark.telemetry

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.types.StructType
import tsudf.spark.proto.{ProfileLine, ProfileStack, StackFrame, TelemetryEnvelope}
import tsudf.spark.telemetry.InternalValues._

/** A session's profiles, summed over tasks: by line, and by call stack. */
private[telemetry] final class ProfileStore {
  import ProfileStore._

  private val lines =
    new LruAccumulator[Line, LineCost](
      _ + _,
      line => estimateBytes(line.frame) + line.source.length)
  private val stacks = new LruAccumulator[Stack, Cost](_ + _, _.frames.map(estimateBytes).sum)

  def add(envelope: TelemetryEnvelope, line: ProfileLine): Unit = lines.add(
    Line(getQueryId(envelope), line.getUdf, line.getFrame, line.getSource),
    LineCost(
      Cost(line.getCpuMs, line.getAllocatedBytes),
      Cost(line.getTotalCpuMs, line.getTotalAllocatedBytes))
  )

  def add(envelope: TelemetryEnvelope, stack: ProfileStack): Unit = stacks.add(
    Stack(getQueryId(envelope), stack.getUdf, stack.getFramesList.asScala.toVector),
    Cost(stack.getCpuMs, stack.getAllocatedBytes)
  )

  def trim(maxBytes: Long): Unit = {
    lines.trim(maxBytes / 3)
    stacks.trim(maxBytes * 2 / 3)
  }

  /** A user's line precedes the package function that accounts for all of its cost. */
  def profileLineRows: Seq[InternalRow] = lines.entries
    .sortBy { case (line, cost) =>
      (line.query, -cost.total.amount, line.source.isEmpty, -cost.self.amount)
    }
    .map { case (line, cost) =>
      val location = toValues(line.frame) :+ toTextOrNull(line.source)
      InternalRow.fromSeq(
        Seq(line.query.getOrElse[Any](null), toText(line.udf)) ++ location ++ cost.values)
    }

  def profileStackRows: Seq[InternalRow] =
    stacks.entries.sortBy { case (stack, cost) => (stack.query, -cost.amount) }.map {
      case (stack, cost) =>
        val frames = toArray(stack.frames.map(frame => InternalRow.fromSeq(toValues(frame))))
        InternalRow.fromSeq(
          Seq(stack.query.getOrElse[Any](null), toText(stack.udf), frames) ++ cost.values)
    }
}

object ProfileStore {
  val lineSchema: StructType = StructType.fromDDL("""
    query_id BIGINT, udf STRING, file STRING, line INT, symbol STRING, source STRING,
    cpu_ms DOUBLE, allocated_bytes BIGINT, total_cpu_ms DOUBLE, total_allocated_bytes BIGINT""")

  val stackSchema: StructType = StructType.fromDDL("""
    query_id BIGINT, udf STRING, stack ARRAY<STRUCT<file: STRING, line: INT, symbol: STRING>>,
    cpu_ms DOUBLE, allocated_bytes BIGINT""")

  private final case class Line(query: Option[Long], udf: String, frame: StackFrame, source: String)
  private final case class Stack(query: Option[Long], udf: String, frames: Seq[StackFrame])

  private final case class Cost(cpuMs: Double, bytes: Double) {
    def +(other: Cost): Cost = Cost(cpuMs + other.cpuMs, bytes + other.bytes)

    /** A query measures only one of the two. */
    def amount: Double = cpuMs + bytes

    /** The one that the query has not measured is NULL. */
    def getValues(isMemory: Boolean): Seq[Any] =
      if (isMemory) Seq[Any](null, bytes.round) else Seq[Any](roundToMicros(cpuMs), null)

    def values: Seq[Any] = getValues(isMemory = bytes > 0)
  }

  private final case class LineCost(self: Cost, total: Cost) {
    def +(other: LineCost): LineCost = LineCost(self + other.self, total + other.total)

    def values: Seq[Any] = self.getValues(isMemory = total.bytes > 0) ++ total.values
  }

  private val FrameOverheadBytes = 200L

  private def estimateBytes(frame: StackFrame): Long = FrameOverheadBytes + frame.getSerializedSize

  private def toValues(frame: StackFrame): Seq[Any] =
    Seq(toTextOrNull(frame.getFile), toLineOrNull(frame.getLine), toText(frame.getSymbol))
}
