package tsudf.spark.runner

import java.util.LinkedHashSet

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{AttributeReference, BoundReference}
import tsudf.spark.TsudfException
import tsudf.spark.arrow.ValueReader
import tsudf.spark.client.{BatchStream, SharedBlob, WorkerStream}
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.proto.BatchMetadata

/**
 * Makes `udfCall` for one row at a time, on a stream that lasts as long as the task. Its inputs are
 * literals, or `BoundReference`s to the row that `call` takes.
 *
 * @param sharesThreads
 *   true for calls that are rare. A task keeps only a few such streams open, and so few threads.
 */
final class RowByRowClient(udfCall: BatchedUdfCall, sharesThreads: Boolean = false) {
  private val layout = new StageLayout(
    Seq(udfCall -> AttributeReference("result", udfCall.dataType)()))
  private val request =
    StageLayout.createRequest(Seq(layout), isRecoverable = false, SharedBlob.inline)
  private val batch = new InputBatch(layout.bindInput(_.asInstanceOf[BoundReference].ordinal))
  private val reader = new ValueReader(udfCall.dataType)
  private var current: Option[BatchStream] = None

  def call(arguments: InternalRow): Any = synchronized {
    batch.reset(callLimit = 1)
    batch.appendRow(arguments)
    val stream = current.filter(_.isOpen).getOrElse(WorkerStream.open(request, Map.empty))
    current = Some(stream)
    var keepsStream = false
    try {
      if (sharesThreads) RowByRowClient.recordUse(stream)
      stream.send(batch.encode(BatchMetadata.getDefaultInstance))
      val result = receiveResult(stream)
      // On the driver there is no task whose end would close the stream.
      keepsStream = TaskContext.get() != null
      result
    } finally if (!keepsStream) stream.close()
  }

  private def receiveResult(stream: BatchStream): Any = {
    def throwMissing() = throw TsudfException.rowCountMismatch(0, 1, request.sqlNames)
    var result = Option.empty[Any]
    var isLast = false
    while (!isLast) {
      val response = stream.receive().getOrElse(throwMissing())
      if (response.rowCount > 0) result = Some(reader.read(response))
      isLast = response.metadata.getLastForInput
    }
    result.getOrElse(throwMissing())
  }
}

private object RowByRowClient {
  private val MaxSharedStreamCount = 2

  private val recentStreams = ThreadLocal.withInitial(() => new LinkedHashSet[BatchStream])

  /** Closes the least recently used stream of this thread's task, if it has too many. */
  private def recordUse(stream: BatchStream): Unit = {
    val streams = recentStreams.get
    streams.removeIf(other => (other eq stream) || !other.isOpen)
    streams.add(stream)
    if (streams.size > MaxSharedStreamCount) streams.iterator.next().close()
  }
}
