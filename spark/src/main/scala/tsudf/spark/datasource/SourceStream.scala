package tsudf.spark.datasource

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable.ArrayBuffer
import scala.util.Using

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.connector.read.{InputPartition, PartitionReaderFactory}
import org.apache.spark.sql.connector.read.streaming.{
  MicroBatchStream,
  Offset,
  ReadLimit,
  SupportsTriggerAvailableNow
}
import org.apache.spark.sql.execution.streaming.checkpointing.CheckpointFileManager
import tsudf.spark.proto.CallMode

/** A streaming source. `checkpointLocation` is the source's own directory in the checkpoint. */
private final class SourceStream(scan: SourceScan, checkpointLocation: String)
    extends MicroBatchStream
    with SupportsTriggerAvailableNow {
  private val source = scan.source
  private val offsetField = source.descriptor.stateful.declaredType.head
  private val codec = new OffsetCodec(source.descriptor.name, offsetField)
  private var isAvailableNow = false
  private var availableEnds = Option.empty[Iterator[Offset]]

  /**
   * Spark stores only end offsets, and asks for this one again when it repeats the first
   * micro-batch. An offset such as the current time would then skip rows, so the first is stored.
   */
  lazy val initialOffset: Offset = {
    val path = new Path(checkpointLocation, "initial-offset")
    val hadoopConf = org.apache.spark.sql.classic.SparkSession.active.sessionState.newHadoopConf()
    val files = CheckpointFileManager.create(path.getParent, hadoopConf)
    if (!files.exists(path)) {
      val bytes = fetchOffset(CallMode.CALL_MODE_GET_INITIAL_OFFSET).json.getBytes(UTF_8)
      files.mkdirs(path.getParent)
      val output = files.createAtomic(path, overwriteIfPossible = false)
      try { output.write(bytes); output.close() }
      finally output.cancel()
    }
    deserializeOffset(new String(Using.resource(files.open(path))(_.readAllBytes()), UTF_8))
  }

  def deserializeOffset(json: String): Offset = codec.encode(codec.decode(json).value)

  def prepareForTriggerAvailableNow(): Unit = isAvailableNow = true

  /** Returns null if there are no new rows. */
  def latestOffset(start: Offset, limit: ReadLimit): Offset =
    if (!isAvailableNow) Some(fetchEnd(start)).filter(_ != start).orNull
    else {
      if (availableEnds.isEmpty) availableEnds = Some(listAvailableEnds(start))
      availableEnds.get.nextOption().orNull
    }

  def latestOffset(): Offset =
    throw new UnsupportedOperationException("Spark must call latestOffset(start, limit).")

  def planInputPartitions(start: Offset, end: Offset): Array[InputPartition] =
    scan.listPartitions(Seq(start, end).map(offset => codec.decode(offset.json)))

  def createReaderFactory(): PartitionReaderFactory = scan.createReaderFactory()

  def commit(end: Offset): Unit = source.callMethod(
    Connector.createCall(CallMode.CALL_MODE_COMMIT).build,
    Seq(codec.decode(end.json))): Unit

  def stop(): Unit = ()

  override def toString: String = s"${TsudfDataSource.ShortName}($source)"

  /**
   * Returns the end of each micro-batch up to the rows that exist now. Offsets have no order, so
   * this follows `getLatestOffset` while it caps its result. An end is capped if a later offset
   * exists and the same start still returns that end. Otherwise the later rows have just arrived.
   */
  private def listAvailableEnds(firstStart: Offset): Iterator[Offset] = {
    val ends = ArrayBuffer.empty[Offset]
    var (start, end) = (firstStart, fetchEnd(firstStart))
    while (end != start && ends.size < SourceStream.MaxListedEndCount) {
      ends += end
      val nextEnd = fetchEnd(end)
      val isCapped = nextEnd != end && fetchEnd(start) == end
      start = end
      if (isCapped) end = nextEnd
    }
    ends.iterator ++ (if (end == start) Iterator.empty else listAvailableEnds(start))
  }

  private def fetchEnd(start: Offset): Offset =
    fetchOffset(CallMode.CALL_MODE_GET_LATEST_OFFSET, codec.decode(start.json))

  private def fetchOffset(mode: CallMode, arguments: Literal*): Offset = codec.encode(
    source.callMethod(Connector.createCall(mode).build, arguments, Some(codec.dataType)).head)
}

private object SourceStream {

  /** Beyond this many micro-batches, `Trigger.AvailableNow` runs them before it lists more. */
  private val MaxListedEndCount = 1000
}
