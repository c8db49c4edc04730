package tsudf.spark.client

import java.io.IOException
import java.nio.{ByteBuffer, ByteOrder, MappedByteBuffer}
import java.nio.channels.FileChannel
import java.nio.file.{Files, Path}
import java.nio.file.StandardOpenOption.{CREATE_NEW, READ, WRITE}

import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.arrow.EncodedBatch

/**
 * One file of a stream. The mapping is used only for pages that a `write` call has allocated:
 * shared memory is often small, and when it is full, touching a new page raises SIGBUS. Access to
 * the mapping is synchronized with `close`, since a task may end while another thread reads it.
 */
private final class SharedMemoryFile(val path: Path, capacityBytes: Long) extends AutoCloseable {
  private val channel = FileChannel.open(path, CREATE_NEW, READ, WRITE)
  private val header = ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN)
  private var mapping = Option.empty[MappedByteBuffer]

  /** Regions are contiguous from the header on, so each page below this offset is allocated. */
  private var allocatedEnd = 0L

  def readHeader(): Option[Int] =
    Option.when(channel.read(header.clear(), 0) == header.capacity)(header.getInt(0))

  /** Does nothing if shared memory is full. */
  def writeHeader(value: Int): Unit = tryWriteFully(header.clear().putInt(0, value), 0): Unit

  /** Returns false if shared memory is full. */
  def tryWrite(batch: EncodedBatch, offset: Long): Boolean =
    if (offset + batch.length <= allocatedEnd) {
      withMapping(buffer => batch.writeTo(buffer.slice(offset.toInt, batch.length)))
      true
    } else {
      val isWritten = tryWriteFully(ByteBuffer.wrap(batch.toBytes), offset)
      if (isWritten) allocatedEnd = offset + batch.length
      isWritten
    }

  /** Copies a region that the worker has written. Returns false if the file does not contain it. */
  def tryRead(offset: Long, target: Array[Byte], length: Int): Boolean =
    if (offset + length <= allocatedEnd) {
      withMapping(_.get(offset.toInt, target, 0, length): Unit)
      true
    } else {
      val buffer = ByteBuffer.wrap(target, 0, length)
      while (buffer.hasRemaining && channel.read(buffer, offset + buffer.position) >= 0) {}
      if (!buffer.hasRemaining) allocatedEnd = offset + length
      !buffer.hasRemaining
    }

  def unlink(): Unit = Files.deleteIfExists(path): Unit

  def close(): Unit = synchronized {
    mapping.foreach(Internals.unmap)
    mapping = None
    channel.close()
    unlink()
  }

  private def withMapping(action: ByteBuffer => Unit): Unit = synchronized {
    if (mapping.isEmpty)
      mapping = Some(channel.map(FileChannel.MapMode.READ_WRITE, 0, capacityBytes))
    action(mapping.get)
  }

  private def tryWriteFully(source: ByteBuffer, offset: Long): Boolean =
    try {
      while (source.hasRemaining) channel.write(source, offset + source.position)
      true
    } catch { case _: IOException if channel.isOpen => false }
}
