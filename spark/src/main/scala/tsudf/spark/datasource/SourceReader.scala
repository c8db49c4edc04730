package tsudf.spark.datasource

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Literal, UnsafeProjection}
import org.apache.spark.sql.connector.read.{InputPartition, PartitionReader, PartitionReaderFactory}
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.proto.Call

/** `arguments` are the inputs of CALL_MODE_READ: see proto/tsudf/stream.proto. */
private final case class SourcePartition(arguments: Seq[Literal]) extends InputPartition

/** `call` is a serialized `Call`. */
private final class SourceReaderFactory(source: Connector, call: Array[Byte], types: Seq[DataType])
    extends PartitionReaderFactory {
  override def createColumnarReader(partition: InputPartition): PartitionReader[ColumnarBatch] =
    openReader(partition)(identity)

  def createReader(partition: InputPartition): PartitionReader[InternalRow] = {
    val toUnsafe = UnsafeProjection.create(types.toArray)
    openReader[InternalRow](partition)(_.flatMap(_.rowIterator.asScala).map(toUnsafe))
  }

  private def openReader[T](partition: InputPartition)(
      convert: Iterator[ColumnarBatch] => Iterator[T]): PartitionReader[T] =
    new PartitionReader[T] {
      private val stream =
        source.startCall(
          Call.parseFrom(call),
          partition.asInstanceOf[SourcePartition].arguments,
          types)
      private val items = convert(
        Iterator
          .unfold(())(_ => stream.receive().map(_ -> ()))
          .filter(_.rowCount > 0)
          .map(_.readColumnarBatch(types)))
      private var current: T = _

      def next(): Boolean = items.hasNext && { current = items.next(); true }

      def get: T = current

      /** Before the last row, this cancels the stream, which runs the function's `finally` blocks. */
      def close(): Unit = stream.close()
    }
}
