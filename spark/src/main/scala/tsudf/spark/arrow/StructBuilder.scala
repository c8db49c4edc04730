package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.STUtils
import org.apache.spark.sql.tsudf.SparkShim
import org.apache.spark.sql.types.{DataType, GeographyType, GeometryType, StructType, VariantType}
import org.apache.spark.sql.vectorized.ColumnVector

private final class StructBuilder(types: Seq[DataType], read: StructBuilder.Reader)
    extends ColumnBuilder {
  val fields: Array[ColumnBuilder] = types.map(ColumnBuilder(_)).toArray

  /** Counts rows that were appended to `fields` directly. */
  def advanceRows(count: Int): Unit = size += count

  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit = {
    val struct = read(row, ordinal)
    var index = 0
    while (index < fields.length) {
      fields(index).append(struct, index)
      index += 1
    }
  }

  override def appendRange(vector: ColumnVector, from: Int, count: Int, maxBytes: Int): Int =
    if (vector.hasNull || !vector.dataType.isInstanceOf[StructType])
      super.appendRange(vector, from, count, maxBytes)
    else {
      val appendedCount =
        ColumnBuilders.appendRange(fields, vector.getChild, from, count, _ => maxBytes)
      size += appendedCount
      appendedCount
    }

  protected def appendNullSlot(): Unit = fields.foreach(_.appendNull())

  protected def buffers: Seq[ByteSlice] = Nil

  override protected def children: Seq[ColumnBuilder] = fields.toSeq

  def byteSize: Long = ColumnBuilders.sumByteSizes(fields, 0, fields.length)
}

private object StructBuilder {
  trait Reader {
    def apply(row: SpecializedGetters, ordinal: Int): InternalRow
  }

  /** Reads a value as the fields that Arrow stores for it. */
  def createReader(dataType: DataType): Reader = dataType match {
    case VariantType =>
      (row, ordinal) => {
        val variant = row.getVariant(ordinal)
        InternalRow(variant.getValue, variant.getMetadata)
      }
    case _: GeometryType =>
      (row, ordinal) => {
        val spatial = row.getBinaryView(ordinal)
        InternalRow(STUtils.stGeomSrid(spatial), STUtils.stGeomAsBinary(spatial))
      }
    case _: GeographyType =>
      (row, ordinal) => {
        val spatial = row.getBinaryView(ordinal)
        InternalRow(STUtils.stGeogSrid(spatial), STUtils.stGeogAsBinary(spatial))
      }
    case SparkShim.NanosTimestamp(microsType, _) =>
      (row, ordinal) => {
        val (micros, nanos) = SparkShim.getMicrosAndNanos(row, ordinal, microsType)
        InternalRow(micros, nanos)
      }
    case _ =>
      val width = dataType.asInstanceOf[StructType].length
      _.getStruct(_, width)
  }
}
