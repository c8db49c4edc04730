package tsudf.spark.client

import java.nio.file.Path
import java.util.UUID

import tsudf.spark.TsudfException
import tsudf.spark.arrow.{BatchCodec, ByteSlice, EncodedBatch, ReceivedBatch}
import tsudf.spark.proto.{BatchMetadata, SharedMemoryFiles, SharedMemoryRegion}

/**
 * Passes one stream's large batches through two files in shared memory. A reference message with
 * the batch's region goes through gRPC in its place. The layout is in proto/tsudf/stream.proto.
 */
private[client] final class SharedMemoryTransport(directory: Path) extends AutoCloseable {
  import SharedMemoryTransport._

  private val files = Seq("in", "out").map(suffix =>
    new SharedMemoryFile(directory.resolve(s"${UUID.randomUUID}.$suffix"), CapacityBytes))
  private val Seq(requestFile, responseFile) = files: @unchecked
  private val allocator = new RegionAllocator(HeaderBytes, CapacityBytes)
  private var consumedCount = 0
  private var responseBytes = Array.emptyByteArray

  def toProto: SharedMemoryFiles = SharedMemoryFiles.newBuilder
    .setRequestPath(requestFile.path.toString)
    .setResponsePath(responseFile.path.toString)
    .setCapacity(CapacityBytes)
    .build

  def unlink(): Unit = files.foreach(_.unlink())

  /** Returns the message to send: a reference, or `batch` itself if it is small or does not fit. */
  def writeBatch(batch: EncodedBatch): EncodedBatch = {
    val offset = if (batch.length < MinBatchBytes) None else findFreeOffset(batch.length)
    offset.filter(requestFile.tryWrite(batch, _)).fold(batch) { offset =>
      allocator.allocate(offset, batch.length)
      val region = SharedMemoryRegion.newBuilder.setOffset(offset).setLength(batch.length.toLong)
      val metadata = BatchMetadata.newBuilder.setRegion(region)
      BatchCodec.encode(0, Nil, Some(metadata.build))
    }
  }

  /** Returns the batch that `message` refers to, valid until the next call, or else `message`. */
  def readBatch(message: ReceivedBatch): ReceivedBatch =
    if (!message.metadata.hasRegion) message
    else {
      val region = message.metadata.getRegion
      val offset = region.getOffset
      if (offset < 0 || region.getLength < 0 || region.getLength > CapacityBytes - offset)
        throwInvalidRegion(region)
      val length = region.getLength.toInt
      // The batch is validated and read in this copy, which the worker cannot change.
      if (responseBytes.length < length) responseBytes = new Array(length + length / 4)
      if (!responseFile.tryRead(offset, responseBytes, length)) throwInvalidRegion(region)
      // If shared memory is too full for the header, the worker sends its batches through gRPC.
      consumedCount += 1
      requestFile.writeHeader(consumedCount)
      new ReceivedBatch(ByteSlice(responseBytes, 0, length))
    }

  def close(): Unit = files.foreach(_.close())

  private def findFreeOffset(length: Int): Option[Long] = {
    responseFile.readHeader().foreach(allocator.releaseFirst)
    allocator.findFreeOffset(length)
  }

  private def throwInvalidRegion(region: SharedMemoryRegion) = throw TsudfException.workerError(
    s"The tsudf worker referred to ${region.getLength} bytes at offset ${region.getOffset}, " +
      "which its shared-memory file does not contain.")
}

private object SharedMemoryTransport {
  private val HeaderBytes = 8L
  private val CapacityBytes = 8L << 20
  private val MinBatchBytes = 16 << 10
}
