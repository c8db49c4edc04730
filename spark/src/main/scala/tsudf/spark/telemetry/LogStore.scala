package tsudf.spark.telemetry

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.StructType
import tsudf.spark.proto.{LoggedException, LogRecord, TelemetryEnvelope}
import tsudf.spark.telemetry.InternalValues._

/**
 * A session's log records. Over its limit, it drops the oldest record of the function and level
 * that has the most bytes, so a function that logs too much loses only its own records.
 */
private[telemetry] final class LogStore {
  import LogStore._

  private val buckets = mutable.Map.empty[(String, String), LogBucket]
  private var bytes = 0L
  private var lastSeq = 0L
  private lazy val toUnsafeRow = InterpretedUnsafeProjection.createProjection(
    schema.zipWithIndex.map { case (field, i) =>
      BoundReference(i, field.dataType, nullable = true)
    }
  )

  def add(envelope: TelemetryEnvelope, record: LogRecord): Unit = {
    lastSeq += 1
    val entry = Entry(toUnsafeRow(toRow(envelope, record, lastSeq)).copy(), record.getDroppedCount)
    val key = (record.getUdf, record.getLevel)
    buckets.getOrElseUpdate(key, new LogBucket(record.getUdf)).add(entry)
    bytes += entry.bytes
  }

  def trim(maxBytes: Long): Unit =
    while (bytes > maxBytes) bytes -= buckets.valuesIterator.maxBy(_.bytes).dropOldest()

  /** In order of arrival. */
  def rows: Seq[InternalRow] = buckets.values.flatMap(_.rows).toVector.sortBy(_.getLong(SeqColumn))
}

object LogStore {
  val schema: StructType = StructType.fromDDL("""
    ts TIMESTAMP, level STRING, msg STRING, context MAP<STRING, STRING>,
    exception STRUCT<class: STRING, msg: STRING,
      stacktrace: ARRAY<STRUCT<class: STRING, method: STRING, file: STRING, line: STRING>>>,
    logger STRING, udf STRING, query_id BIGINT, stage_id INT, partition_id INT, attempt INT,
    executor_id STRING, streaming_query_id STRING, seq BIGINT""")

  private val SeqColumn = schema.fieldIndex("seq")
  private val ObjectOverheadBytes = 88

  private final case class Entry(row: UnsafeRow, dropped: Long) {
    def bytes: Long = row.getSizeInBytes.toLong + ObjectOverheadBytes
  }

  /** The records of one function at one level. */
  private final class LogBucket(udf: String) {
    private val entries = mutable.Queue.empty[Entry]
    private var dropped = 0L
    private var lastDroppedMicros = 0L
    private var lastDroppedSeq = 0L
    var bytes = 0L

    def add(entry: Entry): Unit = {
      entries.enqueue(entry)
      bytes += entry.bytes
    }

    /** Returns the bytes freed. If the record is itself a notice, its count is carried over. */
    def dropOldest(): Long = {
      val entry = entries.dequeue()
      dropped += entry.dropped.max(1)
      lastDroppedMicros = entry.row.getLong(0)
      lastDroppedSeq = entry.row.getLong(SeqColumn)
      bytes -= entry.bytes
      entry.bytes
    }

    def rows: Iterator[InternalRow] =
      Option.when(dropped > 0)(createDropNotice).iterator ++ entries.iterator.map(_.row)

    private def createDropNotice: InternalRow = {
      val record = LogRecord
        .newBuilder()
        .setUdf(udf)
        .setEpochMicros(lastDroppedMicros)
        .setLevel("WARNING")
        .setLogger("tsudf")
        .setMessage(s"Dropped $dropped older records to stay within the memory limit.")
        .setDroppedCount(dropped)
      toRow(TelemetryEnvelope.getDefaultInstance, record.build(), lastDroppedSeq)
    }
  }

  private def toRow(envelope: TelemetryEnvelope, record: LogRecord, seq: Long): InternalRow = {
    val task = Option.when(envelope.hasTask)(envelope.getTask)
    val dropped =
      Option.when(record.getDroppedCount > 0)("dropped" -> record.getDroppedCount.toString)
    InternalRow(
      record.getEpochMicros,
      toText(record.getLevel),
      toText(record.getMessage),
      toMap(record.getContextMap.asScala.toSeq ++ dropped),
      if (record.hasException) toRow(record.getException) else null,
      toText(record.getLogger),
      toTextOrNull(record.getUdf),
      getQueryId(envelope).getOrElse[Any](null),
      task.fold[Any](null)(_.getStageId),
      task.fold[Any](null)(_.getPartitionId),
      task.fold[Any](null)(_.getAttempt),
      toTextOrNull(envelope.getExecutorId),
      toTextOrNull(envelope.getStreamingQueryId),
      seq
    )
  }

  private def toRow(exception: LoggedException): InternalRow = {
    val frames = exception.getStackList.asScala.map { frame =>
      // V8 writes a method as "Class.method".
      val (className, method) = frame.getSymbol.splitAt(frame.getSymbol.lastIndexOf('.') + 1)
      val line = toText(frame.getLine.toString)
      InternalRow(
        toTextOrNull(className.dropRight(1)),
        toTextOrNull(method),
        toText(frame.getFile),
        line)
    }
    InternalRow(toText(exception.getClassName), toText(exception.getMessage), toArray(frames))
  }
}
