package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.expressions.{BoundReference, InterpretedUnsafeProjection}
import org.apache.spark.sql.types.DataType

/** Copies the value out of a batch of one row, so that it outlives the batch. */
final class ValueReader(dataType: DataType) {
  private val copy =
    InterpretedUnsafeProjection.createProjection(Seq(BoundReference(0, dataType, nullable = true)))

  def read(batch: ReceivedBatch): Any =
    copy(batch.readColumnarBatch(Seq(dataType)).getRow(0)).copy().get(0, dataType)
}
