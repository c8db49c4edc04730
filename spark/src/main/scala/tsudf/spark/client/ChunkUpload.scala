package tsudf.spark.client

import java.util.concurrent.{ConcurrentHashMap, CountDownLatch, TimeUnit}

import org.apache.spark.TaskContext
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.TsudfException

/** Sends a worker the chunks that its InitResponse reports as missing, one in memory at a time. */
private[client] object ChunkUpload {
  private val KillCheckIntervalMs = 100L

  /** By the hash of the last chunk, which stays missing until the upload ends. */
  private val runningUploads = new ConcurrentHashMap[String, CountDownLatch]

  /**
   * Ends the call of `handshake`. Returns false if another task was sending the same chunks, in which
   * case this one has only waited for it.
   */
  def run(handshake: StreamHandshake, hashes: Seq[String], request: StreamRequest): Boolean = {
    val finished = new CountDownLatch(1)
    Option(runningUploads.putIfAbsent(hashes.last, finished)) match {
      case Some(otherUpload) =>
        handshake.close()
        while (!otherUpload.await(KillCheckIntervalMs, TimeUnit.MILLISECONDS))
          Option(TaskContext.get()).foreach(Internals.throwIfKilled)
        false
      case None =>
        try sendChunks(handshake.call, hashes, request)
        finally {
          runningUploads.remove(hashes.last)
          finished.countDown()
          handshake.call.cancel()
        }
        true
    }
  }

  private def sendChunks(call: ExecuteCall, hashes: Seq[String], request: StreamRequest): Unit = {
    val isComplete = hashes.forall { hash =>
      val isReady = call.awaitReady()
      if (isReady) call.sendData(request.readChunk(hash))
      isReady
    }
    if (isComplete) call.sendFinish()
    call.receive() match {
      case Left(control) if control.hasFinish =>
      case Left(control) if control.hasError =>
        throw TsudfException.fromProto(control.getError.getError)
      case _ =>
        throw TsudfException.workerError("The tsudf worker did not accept a bundle's chunks.")
    }
  }
}
