package tsudf.spark.arrow

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Base64

import scala.util.control.NonFatal

import org.apache.arrow.flatbuf.{Message, MessageHeader, RecordBatch}
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import org.apache.spark.unsafe.Platform
import tsudf.spark.TsudfException
import tsudf.spark.proto.BatchMetadata

/** A framed RecordBatch message, read in place. Malformed bytes cause a `TsudfException`. */
final class ReceivedBatch(val bytes: ByteSlice) {
  private val framed =
    ByteBuffer.wrap(bytes.bytes, bytes.start, bytes.length).slice().order(ByteOrder.LITTLE_ENDIAN)
  private val bodyStart = decode(8 + framed.getInt(4))
  private val message = decode(Message.getRootAsMessage(framed.position(8)))
  check(
    bodyStart >= 8 && bodyStart <= bytes.length && decode(
      message.headerType) == MessageHeader.RecordBatch)
  private val header = decode(message.header(new RecordBatch).asInstanceOf[RecordBatch])

  val rowCount: Int = decode(Math.toIntExact(header.length))
  check(rowCount >= 0)

  val metadata: BatchMetadata = decode {
    Iterator
      .tabulate(message.customMetadataLength)(message.customMetadata(_))
      .find(_.key == BatchCodec.MetadataKey)
      .fold(BatchMetadata.getDefaultInstance)(entry =>
        BatchMetadata.parseFrom(Base64.getDecoder.decode(entry.value)))
  }

  /** Validates every length and offset, since `ArrowVector` reads raw memory. */
  def readVectors(types: Seq[DataType]): Array[ArrowVector] = decode {
    val nodes = Iterator.tabulate(header.nodesLength)(header.nodes(_))
    val buffers = Iterator.tabulate(header.buffersLength)(header.buffers(_))

    def readBuffer(minLength: Long): ByteSlice = {
      val buffer = buffers.next()
      val bodyLength = bytes.length.toLong - bodyStart
      check(buffer.offset >= 0 && buffer.offset <= bodyLength)
      check(buffer.length >= minLength && buffer.length <= bodyLength - buffer.offset)
      ByteSlice(bytes.bytes, bytes.start + bodyStart + buffer.offset.toInt, buffer.length.toInt)
    }

    def readColumn(dataType: DataType, minRowCount: Int): ArrowData = {
      val node = nodes.next()
      check(node.length >= minRowCount && node.length <= Int.MaxValue)
      check(node.nullCount >= 0 && node.nullCount <= node.length)
      val (length, bitmapBytes) = (node.length.toInt, (node.length + 7) / 8)
      def withValidity(readRest: => (Seq[ByteSlice], Seq[ArrowData])) = {
        val validity = readBuffer(if (node.nullCount > 0) bitmapBytes else 0)
        val (values, children) = readRest
        ArrowData(length, node.nullCount.toInt, validity +: values, children)
      }
      def withOffsets(readRest: Int => (Seq[ByteSlice], Seq[ArrowData])) = withValidity {
        val offsets = readBuffer(if (length == 0) 0 else 4L * length + 4)
        val (values, children) = readRest(validateOffsets(offsets, length))
        (offsets +: values, children)
      }
      Layout.of(dataType) match {
        case Layout.Nulls => ArrowData(length, length, Nil, Nil)
        case Layout.Bits => withValidity((Seq(readBuffer(bitmapBytes)), Nil))
        case Layout.Fixed(width) => withValidity((Seq(readBuffer(node.length * width)), Nil))
        case Layout.Bytes => withOffsets(end => (Seq(readBuffer(end.toLong)), Nil))
        case Layout.ListOf(element) => withOffsets(end => (Nil, Seq(readColumn(element, end))))
        case Layout.StructOf(fields) =>
          withValidity((Nil, fields.toList.map(readColumn(_, length))))
      }
    }

    types.iterator
      .map(dataType => new ArrowVector(dataType, readColumn(dataType, rowCount)))
      .toArray
  }

  def readColumnarBatch(types: Seq[DataType]): ColumnarBatch =
    new ColumnarBatch(readVectors(types).toArray[ColumnVector], rowCount)

  /** Checks that the offsets do not decrease, and returns the last. */
  private def validateOffsets(offsets: ByteSlice, length: Int): Int = {
    var last = 0
    var row = 0
    while (length > 0 && row <= length) {
      val offset = Platform.getInt(offsets.bytes, offsets.address + 4L * row)
      check(offset >= last)
      last = offset
      row += 1
    }
    last
  }

  /** FlatBuffers validates nothing, so malformed bytes show as an index or a parse error. */
  private def decode[T](read: => T): T =
    try read
    catch { case NonFatal(_) => throwMalformed() }

  private def check(condition: Boolean): Unit = if (!condition) throwMalformed()

  private def throwMalformed() =
    throw TsudfException.workerError("The tsudf worker sent a malformed Arrow batch.")
}
