package tsudf.spark.arrow

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Base64

import com.google.flatbuffers.FlatBufferBuilder
import org.apache.arrow.flatbuf.{
  Buffer,
  FieldNode,
  KeyValue,
  Message,
  MessageHeader,
  MetadataVersion,
  RecordBatch
}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.types.DataType
import tsudf.spark.proto.BatchMetadata

/** A message as a list of slices, so that it is copied only once. Each is padded to 8 bytes. */
final class EncodedBatch(slices: Seq[ByteSlice]) {
  val length: Int = slices.map(slice => BatchCodec.alignLength(slice.length)).sum

  def writeTo(target: ByteBuffer): Unit = slices.foreach { slice =>
    target.put(slice.bytes, slice.start, slice.length)
    target.put(BatchCodec.Zeros, 0, BatchCodec.alignLength(slice.length) - slice.length)
  }

  def toBytes: Array[Byte] = {
    val target = ByteBuffer.allocate(length)
    writeTo(target)
    target.array
  }
}

/** Writes framed Arrow RecordBatch messages. */
object BatchCodec {
  private[arrow] val MetadataKey = "tsudf"
  private[arrow] val Zeros = new Array[Byte](8)

  private[arrow] def alignLength(length: Int): Int = (length + 7) & ~7

  def encode(
      rowCount: Int,
      columns: Seq[ArrowData],
      metadata: Option[BatchMetadata] = None): EncodedBatch = {
    def flatten(column: ArrowData): Seq[ArrowData] = column +: column.children.flatMap(flatten)
    val nodes = columns.flatMap(flatten)
    val buffers = nodes.flatMap(_.buffers)
    val bodyLength = buffers.map(_.length.toLong).sum
    if (bodyLength > ColumnBuilder.MaxColumnBytes + (16 << 20))
      throw ColumnBuilder.createSizeError(bodyLength)
    val header = encodeHeader(rowCount, nodes, buffers, metadata)
    val prefix = ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN)
    prefix.putInt(-1).putInt(alignLength(header.length))
    new EncodedBatch(ByteSlice.of(prefix.array) +: ByteSlice.of(header) +: buffers)
  }

  /** Encodes a batch of one row. `values` are in Spark's internal representation. */
  def encodeValues(types: Seq[DataType], values: Seq[Any]): Array[Byte] = {
    val builders = types.map(ColumnBuilder(_)).toArray
    ColumnBuilders.appendRow(builders, InternalRow.fromSeq(values), builders.indices.toArray)
    encode(1, builders.toSeq.map(_.result())).toBytes
  }

  private def encodeHeader(
      rowCount: Int,
      nodes: Seq[ArrowData],
      buffers: Seq[ByteSlice],
      metadata: Option[BatchMetadata]): Array[Byte] = {
    val builder = new FlatBufferBuilder(256)
    RecordBatch.startNodesVector(builder, nodes.size)
    nodes.reverseIterator.foreach { node =>
      FieldNode.createFieldNode(builder, node.length.toLong, node.nullCount.toLong)
    }
    val nodeVector = builder.endVector()
    val offsets = buffers.scanLeft(0L)(_ + getAlignedLength(_))
    RecordBatch.startBuffersVector(builder, buffers.size)
    buffers.zip(offsets).reverseIterator.foreach { case (buffer, offset) =>
      Buffer.createBuffer(builder, offset, buffer.length.toLong)
    }
    val batch =
      RecordBatch.createRecordBatch(builder, rowCount.toLong, nodeVector, builder.endVector(), 0, 0)
    val customMetadata = metadata.fold(0) { metadata =>
      val text = builder.createString(Base64.getEncoder.encodeToString(metadata.toByteArray))
      val entry = KeyValue.createKeyValue(builder, builder.createString(MetadataKey), text)
      Message.createCustomMetadataVector(builder, Array(entry))
    }
    val headerType = MessageHeader.RecordBatch
    builder.finish(Message
      .createMessage(builder, MetadataVersion.V5, headerType, batch, offsets.last, customMetadata))
    builder.sizedByteArray()
  }

  private def getAlignedLength(buffer: ByteSlice) = alignLength(buffer.length)
}
