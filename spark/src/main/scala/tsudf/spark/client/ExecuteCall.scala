package tsudf.spark.client

import java.util.concurrent.{LinkedBlockingQueue, Semaphore, TimeUnit}

import com.google.protobuf.UnsafeByteOperations
import io.grpc.{CallOptions, ClientCall, Metadata, MethodDescriptor, Status}
import io.grpc.protobuf.lite.ProtoLiteUtils
import org.apache.spark.TaskContext
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.arrow.{ByteSlice, ReceivedBatch}
import tsudf.spark.proto.{
  BatchMetadata,
  Cancel,
  DataRequest,
  Finish,
  TelemetryReport,
  UdfControlRequest,
  UdfControlResponse,
  UdfRequest,
  UdfResponse
}

/** One `Execute` RPC, as a blocking queue of responses. Telemetry bypasses the queue. */
private[client] final class ExecuteCall(
    val connection: Connection,
    sqlNames: Seq[String],
    @volatile var onReport: TelemetryReport => Unit) {
  import ExecuteCall._

  private val call = connection.channel.newCall(Method, CallOptions.DEFAULT)
  private val events = new LinkedBlockingQueue[Event]
  private val readySignal = new Semaphore(0)
  private var ended = false

  call.start(
    new ClientCall.Listener[UdfResponse] {
      override def onMessage(response: UdfResponse): Unit =
        if (response.hasControl) events.add(Control(response.getControl)): Unit
        else enqueueBatch(new ReceivedBatch(ByteSlice.of(response.getData.getData.toByteArray)))

      override def onReady(): Unit = readySignal.release()

      override def onClose(status: Status, trailers: Metadata): Unit =
        events.add(Closed(status)): Unit
    },
    connection.createHeaders()
  )
  call.request(ReadAheadMessageCount)

  private def enqueueBatch(batch: ReceivedBatch): Unit = {
    val metadata = batch.metadata
    if (metadata.hasReport) onReport(metadata.getReport)
    val hasOnlyReport = batch.rowCount == 0 && metadata.toBuilder
      .clearReport()
      .build == BatchMetadata.getDefaultInstance
    if (!hasOnlyReport)
      events.add(Data(batch)): Unit
    else call.request(1)
  }

  /** True if the call is open and has no unread response, such as an error. */
  def isHealthy: Boolean = !ended && events.isEmpty

  def sendControl(control: UdfControlRequest.Builder): Unit =
    call.sendMessage(UdfRequest.newBuilder.setControl(control).build)

  def sendFinish(): Unit = sendControl(
    UdfControlRequest.newBuilder.setFinish(Finish.getDefaultInstance))

  def sendData(batch: Array[Byte]): Unit = {
    val data = DataRequest.newBuilder.setData(UnsafeByteOperations.unsafeWrap(batch))
    call.sendMessage(UdfRequest.newBuilder.setData(data).build)
  }

  /** Waits until a message can be sent without buffering. Returns false if a response arrives first. */
  def awaitReady(): Boolean = {
    while (!call.isReady && events.isEmpty) {
      Option(TaskContext.get()).foreach(Internals.throwIfKilled)
      readySignal.tryAcquire(KillCheckIntervalMs, TimeUnit.MILLISECONDS)
    }
    events.isEmpty
  }

  /** The next batch or control message. Throws if the connection breaks or the task is killed. */
  def receive(): Either[UdfControlResponse, ReceivedBatch] = {
    var event = Option.empty[Event]
    while (event.isEmpty) {
      Option(TaskContext.get()).foreach(Internals.throwIfKilled)
      event = poll(KillCheckIntervalMs)
    }
    event.get match {
      case Data(batch) => Right(batch)
      case Control(control) => Left(control)
      case Closed(status) =>
        throw new ConnectionFailure(connection, status, sqlNames)
    }
  }

  private def poll(timeoutMs: Long): Option[Event] = {
    val event = Option(events.poll(timeoutMs, TimeUnit.MILLISECONDS))
    event.foreach {
      case Closed(_) => ended = true
      case Control(control) if control.hasFinish || control.hasCancel =>
        ended = true
        call.halfClose()
        call.request(1)
      case _ => call.request(1)
    }
    event
  }

  /** Cancels the call, and waits up to `CloseTimeoutMs` for the worker's last telemetry. */
  def cancel(): Unit = terminate(
    sendControl(UdfControlRequest.newBuilder.setCancel(Cancel.getDefaultInstance)))

  /** Like `cancel`, for a call that is complete and that the worker must not count as cancelled. */
  def finish(): Unit = terminate(sendFinish())

  private def terminate(sendTerminator: => Unit): Unit = if (!ended) {
    val interrupted = Thread.interrupted()
    try {
      sendTerminator
      val deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(CloseTimeoutMs)
      while (!ended && System.nanoTime() < deadline) poll(KillCheckIntervalMs)
    } finally {
      if (!ended) call.cancel("The task ended", null)
      ended = true
      if (interrupted) Thread.currentThread.interrupt()
    }
  }
}

private object ExecuteCall {
  private val ReadAheadMessageCount = 4
  private val KillCheckIntervalMs = 100L
  private val CloseTimeoutMs = 3000L

  private sealed trait Event
  private final case class Data(batch: ReceivedBatch) extends Event
  private final case class Control(control: UdfControlResponse) extends Event
  private final case class Closed(status: Status) extends Event

  private val Method = MethodDescriptor
    .newBuilder(
      ProtoLiteUtils.marshaller(UdfRequest.getDefaultInstance),
      ProtoLiteUtils.marshaller(UdfResponse.getDefaultInstance))
    .setType(MethodDescriptor.MethodType.BIDI_STREAMING)
    .setFullMethodName("org.apache.spark.udf.worker.UdfWorker/Execute")
    .build
}
