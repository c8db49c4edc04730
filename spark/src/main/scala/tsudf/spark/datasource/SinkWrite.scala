package tsudf.spark.datasource

import java.util.{Iterator => JavaIterator}

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.connector.write.{
  BatchWrite,
  DataWriter,
  DataWriterFactory,
  PhysicalWriteInfo,
  SupportsTruncate,
  Write,
  WriteBuilder,
  WriterCommitMessage
}
import org.apache.spark.sql.connector.write.streaming.{StreamingDataWriterFactory, StreamingWrite}
import org.apache.spark.sql.internal.connector.SupportsStreamingUpdateAsAppend
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{ArrayType, BinaryType}
import tsudf.spark.proto.{Call, CallMode, WriteRequest}
import tsudf.spark.runner.{FlowLimits, InputBatch, InputLayout, StreamConfig, StreamRunner}

/** One write to a sink. `BindSinkInput` has checked `mode`, and has selected the sink's columns. */
private final class SinkWrite(sink: Connector, mode: String, queryId: String)
    extends SupportsTruncate
    with SupportsStreamingUpdateAsAppend {
  private val factory = new SinkWriterFactory(sink, mode, queryId)
  private val label = s"TypeScriptSink $sink ($mode)"

  def truncate(): WriteBuilder = this

  override def build(): Write = new Write {
    override def toString: String = label

    override def toBatch: BatchWrite = new BatchWrite {
      override def toString: String = label
      def createBatchWriterFactory(info: PhysicalWriteInfo): DataWriterFactory = factory
      def commit(messages: Array[WriterCommitMessage]): Unit = commitWrite(None, messages)
      def abort(messages: Array[WriterCommitMessage]): Unit = abortWrite(None, messages)
    }

    override def toStreaming: StreamingWrite = new StreamingWrite {
      override def toString: String = label
      def createStreamingWriterFactory(info: PhysicalWriteInfo): StreamingDataWriterFactory =
        factory
      def commit(batchId: Long, messages: Array[WriterCommitMessage]): Unit =
        commitWrite(Some(batchId), messages)
      def abort(batchId: Long, messages: Array[WriterCommitMessage]): Unit =
        abortWrite(Some(batchId), messages)
    }
  }

  /** A streaming sink must already tolerate a repeated commit, and a batch sink need not. */
  private def commitWrite(batchId: Option[Long], messages: Array[WriterCommitMessage]): Unit =
    sink.callMethod(
      factory.createCall(CallMode.CALL_MODE_COMMIT, batchId),
      Seq(toArgument(messages)),
      isRepeatable = batchId.isDefined): Unit

  /** The thread of a cancelled query is interrupted, which would cancel `abort` too. */
  private def abortWrite(batchId: Option[Long], messages: Array[WriterCommitMessage]): Unit = {
    val wasInterrupted = Thread.interrupted()
    val call = factory.createCall(CallMode.CALL_MODE_ABORT, batchId)
    try sink.callMethod(call, Seq(toArgument(messages))): Unit
    finally if (wasInterrupted) Thread.currentThread.interrupt()
  }

  /** A partition that has not been written has null in `messages`. */
  private def toArgument(messages: Array[WriterCommitMessage]): Literal = Literal(
    new GenericArrayData(messages.collect[Any] { case SinkMessage(bytes) => bytes }),
    ArrayType(BinaryType))
}

/** `bytes` is null if the sink declares no `message`. */
private final case class SinkMessage(bytes: Array[Byte]) extends WriterCommitMessage

private final class SinkWriterFactory(sink: Connector, mode: String, queryId: String)
    extends DataWriterFactory
    with StreamingDataWriterFactory {
  def createWriter(partitionId: Int, taskId: Long): DataWriter[InternalRow] = openWriter(None)

  def createWriter(partitionId: Int, taskId: Long, batchId: Long): DataWriter[InternalRow] =
    openWriter(Some(batchId))

  def createCall(callMode: CallMode, batchId: Option[Long]): Call = {
    val write = WriteRequest.newBuilder.setMode(mode).setQueryId(queryId)
    batchId.foreach(write.setBatchId)
    Connector.createCall(callMode).setWrite(write).build
  }

  private def openWriter(batchId: Option[Long]) = {
    val types = sink.descriptor.parameters.map(column => Internals.asNullable(column.dataType))
    val config = StreamConfig(
      sink.createRequest(createCall(CallMode.CALL_MODE_WRITE, batchId), types, Seq(BinaryType)),
      InputLayout(types.indices.zip(types), passThrough = Nil, conditions = Nil),
      responseTypes = Seq(BinaryType),
      isRowForRow = false,
      FlowLimits(concurrency = 1),
      metrics = Map.empty
    )
    new SinkWriter(new StreamRunner(config))
  }
}

/**
 * Spark lets only one attempt of a partition call `commit`, and only that call ends the function's
 * rows. For any other attempt, the end of the task cancels the stream, and the rows throw.
 */
private final class SinkWriter(runner: StreamRunner) extends DataWriter[InternalRow] {
  private var batch = createBatch()

  def write(row: InternalRow): Unit = {
    batch.appendRow(row)
    if (batch.isFull) sendBatch()
  }

  /** A slow attempt does its work before it asks to commit, so a speculative one can replace it. */
  override def writeAll(rows: JavaIterator[InternalRow]): Unit = {
    while (rows.hasNext) write(rows.next())
    sendBatch()
    while (runner.hasBatchesInFlight) runner.receive()
  }

  def commit(): WriterCommitMessage = {
    sendBatch()
    runner.finish()
    val responses = Iterator.unfold(())(_ => runner.receive().map(_ -> ()))
    responses.filter(_.rowCount > 0).map(r => SinkMessage(r.vectors(0).getBinary(0))).toSeq.head
  }

  def abort(): Unit = ()

  def close(): Unit = ()

  private def sendBatch(): Unit = if (batch.rowCount > 0) {
    runner.send(batch)
    while (!runner.hasCapacity) runner.receive()
    batch = createBatch()
  }

  /** No LIMIT can stop a sink, so its batches have the full size from the start. */
  private def createBatch(): InputBatch = {
    val empty = runner.createBatch()
    empty.reset(InputBatch.MaxRowCount)
    empty
  }
}
