package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.vectorized.ColumnVector
import org.apache.spark.unsafe.Platform

/** Builds a string column as 32-bit indexes and a child with each distinct value. NULL has index 0. */
private final class DictionaryBuilder extends ColumnBuilder {
  private val indexes = new GrowableBuffer
  private val values = new ByteKeyTable
  private val indexesBySourceId = new DictionaryIdMap
  clear()

  def distinctCount: Int = values.size

  def byteSize: Long = 4L * size + values.byteCount

  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit = {
    val value = row.getUTF8String(ordinal)
    indexes.putInt(size, values.getOrAdd(value.getBaseObject, value.getBaseOffset, value.numBytes))
  }

  protected def appendNullSlot(): Unit = indexes.putInt(size, 0)

  protected def buffers: Seq[ByteSlice] = Seq(indexes.slice(4 * size))

  override def appendRange(vector: ColumnVector, from: Int, count: Int, maxBytes: Int): Int =
    DictionaryIds.find(vector).fold(super.appendRange(vector, from, count, maxBytes)) { ids =>
      indexesBySourceId.switchTo(ids)
      val hasNull = vector.hasNull
      var (row, end) = (from, from + count)
      while (row < end) {
        if (hasNull && vector.isNullAt(row)) appendNull()
        else {
          val id = ids.getId(row)
          var index = indexesBySourceId.get(id)
          if (index < 0) {
            val value = vector.getUTF8String(row)
            index = values.add(value.getBaseObject, value.getBaseOffset, value.numBytes)
            indexesBySourceId.put(id, index)
            if (byteSize >= maxBytes) end = row + 1
          }
          indexes.putInt(size, index)
          size += 1
        }
        row += 1
      }
      row - from
    }

  override protected def clear(): Unit = {
    values.clear()
    values.add(Array.emptyByteArray, Platform.BYTE_ARRAY_OFFSET.toLong, 0)
    indexesBySourceId.clear()
  }

  override def result(): ArrowData = {
    val column = super.result()
    val nullCount = column.nullCount.min(1)
    val validity = Array.fill[Byte](nullCount * (values.size + 7) / 8)(-1)
    if (nullCount > 0) validity(0) = -2
    column.copy(
      children =
        Seq(ArrowData(values.size, nullCount, ByteSlice.of(validity) +: values.buffers, Nil)),
      isDictionary = true)
  }
}
