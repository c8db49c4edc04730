package tsudf.spark.arrow

import scala.collection.mutable

import org.apache.spark.sql.types.Decimal
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarMap, ColumnVector}
import org.apache.spark.unsafe.types.{BinaryView, UTF8String}

/**
 * A view whose row `i` is the row `indexes(firstIndex + i)` of `base`.
 *
 * @param isDictionary
 *   true if indexes repeat, and false for a selection of rows
 */
final class IndexedVector(
    val base: ColumnVector,
    indexes: Array[Int],
    firstIndex: Int,
    val isDictionary: Boolean)
    extends ColumnVector(base.dataType) {
  def getBaseRow(row: Int): Int = indexes(firstIndex + row)

  override def hasNull: Boolean = base.hasNull
  override def numNulls: Int = (0 until indexes.length - firstIndex).count(isNullAt)
  override def isNullAt(row: Int): Boolean = base.isNullAt(getBaseRow(row))
  override def getBoolean(row: Int): Boolean = base.getBoolean(getBaseRow(row))
  override def getByte(row: Int): Byte = base.getByte(getBaseRow(row))
  override def getShort(row: Int): Short = base.getShort(getBaseRow(row))
  override def getInt(row: Int): Int = base.getInt(getBaseRow(row))
  override def getLong(row: Int): Long = base.getLong(getBaseRow(row))
  override def getFloat(row: Int): Float = base.getFloat(getBaseRow(row))
  override def getDouble(row: Int): Double = base.getDouble(getBaseRow(row))
  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    base.getDecimal(getBaseRow(row), precision, scale)
  override def getUTF8String(row: Int): UTF8String = base.getUTF8String(getBaseRow(row))
  override def getBinary(row: Int): Array[Byte] = base.getBinary(getBaseRow(row))
  override def getBinaryView(row: Int): BinaryView = base.getBinaryView(getBaseRow(row))
  override def getArray(row: Int): ColumnarArray = base.getArray(getBaseRow(row))
  override def getMap(row: Int): ColumnarMap = base.getMap(getBaseRow(row))

  private val children = mutable.ArrayBuffer.empty[ColumnVector]

  override def getChild(ordinal: Int): ColumnVector = {
    while (children.size <= ordinal)
      children += new IndexedVector(base.getChild(children.size), indexes, firstIndex, isDictionary)
    children(ordinal)
  }

  override def close(): Unit = ()
}
