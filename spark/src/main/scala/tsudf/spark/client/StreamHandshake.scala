package tsudf.spark.client

import scala.annotation.tailrec
import scala.concurrent.duration._
import scala.jdk.CollectionConverters._

import com.google.protobuf.UnsafeByteOperations
import tsudf.spark.{Settings, TsudfException}
import tsudf.spark.proto.{
  Init,
  InitResult,
  PayloadChunk,
  UdfControlRequest,
  UdfPayload,
  UDFWorkerDataFormat
}
import tsudf.spark.telemetry.ReportBuffer

/** An `Execute` call whose Init the worker has accepted. */
private[client] final class StreamHandshake(
    val call: ExecuteCall,
    val sharedMemory: Option[SharedMemoryTransport],
    val result: InitResult) {
  def close(): Unit =
    try call.finish()
    finally sharedMemory.foreach(_.close())

  def cancel(): Unit =
    try call.cancel()
    finally sharedMemory.foreach(_.close())
}

/** Opens a call. No row has run before a worker accepts it, so another worker can be tried safely. */
private[client] object StreamHandshake {
  private val PayloadChunkBytes = 4 << 20
  private val MaxBackoff = 1.second

  // If loading a module crashes a process, it would crash every process that it is sent to.
  private val MaxFailuresAfterSend = 3

  // One is enough, unless a proxy spreads the streams of a connection over several workers.
  private val MaxUploadCount = 64

  private final class RetryableFailure(val error: TsudfException, val failedAfterSend: Boolean)

  /** Sends `request`, and sends it again after each blob or chunk that the worker reports as missing. */
  def perform(request: StreamRequest, reports: ReportBuffer): StreamHandshake = {
    @tailrec def negotiate(
        attachedHashes: Set[String],
        uploadCount: Int,
        connection: Option[Connection]): StreamHandshake = {
      val handshake = performWithRetries(request, reports, attachedHashes, connection)
      val missingHashes = handshake.result.getMissingBlobsList.asScala.toSet
      val missingChunks = handshake.result.getMissingChunksList.asScala.toSeq
      if (missingHashes.nonEmpty) {
        handshake.close()
        if (missingHashes.subsetOf(attachedHashes))
          throw TsudfException.workerError("The tsudf worker lacks a module that it once served.")
        negotiate(attachedHashes ++ missingHashes, uploadCount, connection)
      } else if (missingChunks.isEmpty) handshake
      else if (uploadCount == MaxUploadCount) {
        handshake.close()
        throw TsudfException.workerError(
          s"The tsudf worker still lacks a part of a bundle after $uploadCount uploads.")
      } else {
        val hasUploaded = ChunkUpload.run(handshake, missingChunks, request)
        val newCount = uploadCount + (if (hasUploaded) 1 else 0)
        // The next address in turn may be a worker that has none of the chunks.
        negotiate(attachedHashes, newCount, Some(handshake.call.connection))
      }
    }
    ReusableStream.closeIdle(_ => true)
    negotiate(Set.empty, uploadCount = 0, connection = None)
  }

  /** The first attempt uses `firstConnection`, if that is set. */
  private def performWithRetries(
      request: StreamRequest,
      reports: ReportBuffer,
      attachedHashes: Set[String],
      firstConnection: Option[Connection]): StreamHandshake = {
    val connections = firstConnection.iterator
    val deadline = Settings.ConnectTimeout.value.fromNow

    def attempt(): Either[RetryableFailure, StreamHandshake] =
      try
        performOnce(
          connections.nextOption().getOrElse(Workers.get().connect(deadline)),
          request,
          reports,
          attachedHashes)
      catch {
        case failure: ConnectionFailure if failure.isRetryable =>
          Left(new RetryableFailure(failure, failedAfterSend = !failure.wasUnreachable))
      }

    @tailrec def retry(backoff: FiniteDuration, failuresAfterSend: Int): StreamHandshake =
      attempt() match {
        case Right(handshake) => handshake
        case Left(failure) =>
          val failureCount = failuresAfterSend + (if (failure.failedAfterSend) 1 else 0)
          if (deadline.isOverdue() || failureCount >= MaxFailuresAfterSend) throw failure.error
          Thread.sleep(backoff.toMillis)
          retry((backoff * 2).min(MaxBackoff), failureCount)
      }

    try retry(10.millis, 0)
    catch {
      case error: TsudfException =>
        reports.flush()
        throw error
    }
  }

  private def performOnce(
      connection: Connection,
      request: StreamRequest,
      reports: ReportBuffer,
      attachedHashes: Set[String]): Either[RetryableFailure, StreamHandshake] = {
    val sharedMemory =
      connection.sharedMemoryDirectory
        .filter(_ => request.carriesBatches)
        .map(new SharedMemoryTransport(_))
    val call = new ExecuteCall(connection, request.sqlNames, reports.add)
    var handshake = Option.empty[StreamHandshake]
    try {
      val init = request.createInit(attachedHashes, sharedMemory.map(_.toProto))
      val response = sendInit(call, init, request.getPayload(attachedHashes))
      val result = InitResult.parseFrom(response.getData)
      if (result.hasReport) reports.add(result.getReport)
      if (!response.hasError)
        handshake = Some(
          new StreamHandshake(
            call,
            sharedMemory.filter(_ => result.getSharedMemoryAccepted),
            result))
      handshake.toRight {
        val error = TsudfException.fromProto(response.getError)
        if (result.getRetryable) new RetryableFailure(error, failedAfterSend = false)
        else throw error
      }
    } finally {
      if (handshake.exists(_.sharedMemory.isDefined)) sharedMemory.foreach(_.unlink())
      else sharedMemory.foreach(_.close())
      if (handshake.isEmpty) call.cancel()
    }
  }

  private def sendInit(call: ExecuteCall, init: Init.Builder, payload: Seq[Array[Byte]]) = {
    val chunks =
      for (bytes <- payload; start <- 0 until bytes.length by PayloadChunkBytes)
        yield UnsafeByteOperations.unsafeWrap(
          bytes,
          start,
          PayloadChunkBytes.min(bytes.length - start))
    val udf = UdfPayload.newBuilder.setFormat("tsudf").setPayloadSize(chunks.map(_.size.toLong).sum)
    init.setDataFormat(UDFWorkerDataFormat.ARROW).setUdf(udf).setIsChunkingPayload(chunks.nonEmpty)
    call.sendControl(UdfControlRequest.newBuilder.setInit(init))
    chunks.zipWithIndex.foreach { case (chunk, index) =>
      val message = PayloadChunk.newBuilder.setData(chunk).setLast(index == chunks.size - 1)
      call.sendControl(UdfControlRequest.newBuilder.setPayload(message))
    }
    call.receive() match {
      case Left(control) if control.hasInit => control.getInit
      case Left(control) if control.hasError =>
        throw TsudfException.fromProto(control.getError.getError)
      case _ => throw TsudfException.workerError("The tsudf worker did not respond to Init.")
    }
  }
}
