package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector
import org.apache.spark.sql.types.{DataType, MapType}
import org.apache.spark.sql.vectorized.ColumnVector
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** A builder whose rows are ranges of bytes or of child elements. */
private abstract class RangeBuilder extends ColumnBuilder {
  protected final val offsets = new GrowableBuffer

  override protected final def childLength: Int = offsets.getInt(size)

  protected final def endRow(end: Int): Unit = offsets.putInt(size + 1, end)

  protected final def appendNullSlot(): Unit = endRow(childLength)

  /**
   * A scan stores its values contiguously, so one copy can take them all. This appends rows while
   * they are contiguous and have fewer than `maxElementCount` elements, passes their start and
   * length to `copy`, and returns the number of rows.
   */
  protected final def appendContiguous(
      vector: OnHeapColumnVector,
      from: Int,
      count: Int,
      maxElementCount: Int)(copy: (Int, Int) => Unit): Int = {
    val (hasNull, startLength) = (vector.hasNull, childLength)
    var start = 0
    var length = 0
    var row = from
    def isNull = hasNull && vector.isNullAt(row)
    def isContiguous = length == 0 || isNull || vector.getArrayOffset(row) == start + length
    while (row < from + count && (row == from || startLength + length < maxElementCount) && isContiguous) {
      if (isNull) appendNull()
      else {
        if (length == 0) start = vector.getArrayOffset(row)
        length += vector.getArrayLength(row)
        endRow(startLength + length)
        size += 1
      }
      row += 1
    }
    if (length > 0) copy(start, length)
    row - from
  }
}

private abstract class BytesBuilder extends RangeBuilder {
  private val data = new GrowableBuffer

  protected final def add(value: UTF8String): Unit = {
    val start = childLength
    data.reserve(start.toLong + value.numBytes)
    value.writeToMemory(data.bytes, Platform.BYTE_ARRAY_OFFSET.toLong + start)
    endRow(start + value.numBytes)
  }

  protected final def buffers: Seq[ByteSlice] =
    Seq(offsets.slice(4 * size + 4), data.slice(childLength))

  final def byteSize: Long = 4L * size + childLength

  override final def reserve(rowCount: Int): Unit = offsets.reserve(4L * rowCount + 4)

  override final def appendRange(vector: ColumnVector, from: Int, count: Int, maxBytes: Int): Int =
    vector match {
      case onHeap: OnHeapColumnVector if !onHeap.hasDictionary =>
        val startLength = childLength
        appendContiguous(onHeap, from, count, maxBytes) { (start, length) =>
          data.reserve(startLength.toLong + length)
          onHeap.arrayData.getByteBuffer(start, length).get(data.bytes, startLength, length): Unit
        }
      case arrow: ArrowVector if count > 0 => appendArrowRange(arrow, from, count, maxBytes)
      case _ => super.appendRange(vector, from, count, maxBytes)
    }

  private def appendArrowRange(vector: ArrowVector, from: Int, count: Int, maxBytes: Int): Int = {
    val (startLength, shift) = (childLength, childLength - vector.getInt(from))
    var row = from
    while (row < from + count && (row == from || childLength < maxBytes)) {
      if (vector.isNullAt(row)) appendNull() else size += 1
      row += 1
      offsets.putInt(size, vector.getInt(row) + shift)
    }
    val content = vector.getContent(from, row - from)
    data.reserve(childLength.toLong)
    System.arraycopy(content.bytes, content.start, data.bytes, startLength, content.length)
    row - from
  }
}

private final class StringColumnBuilder extends BytesBuilder {
  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit =
    add(row.getUTF8String(ordinal))
}

private final class BinaryBuilder extends BytesBuilder {
  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit =
    add(UTF8String.fromBytes(row.getBinary(ordinal)))
}

private abstract class ListBuilder extends RangeBuilder {
  protected def elements: ColumnBuilder

  protected final def appendAll(builder: ColumnBuilder, values: ArrayData): Unit = {
    val count = values.numElements()
    var index = 0
    while (index < count) {
      builder.append(values, index)
      index += 1
    }
  }

  protected final def buffers: Seq[ByteSlice] = Seq(offsets.slice(4 * size + 4))

  override protected final def children: Seq[ColumnBuilder] = Seq(elements)

  final def byteSize: Long = 4L * size + elements.byteSize
}

private final class ArrayBuilder(element: DataType) extends ListBuilder {
  protected val elements: ColumnBuilder = ColumnBuilder(element)

  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit = {
    appendAll(elements, row.getArray(ordinal))
    endRow(elements.length)
  }

  override def appendRange(vector: ColumnVector, from: Int, count: Int, maxBytes: Int): Int =
    (vector, elements) match {
      case (onHeap: OnHeapColumnVector, fixed: FixedBuilder) =>
        appendContiguous(onHeap, from, count, maxBytes / fixed.width.max(1)) { (start, length) =>
          fixed.appendRange(onHeap.arrayData, start, length, maxBytes): Unit
        }
      case _ => super.appendRange(vector, from, count, maxBytes)
    }
}

private final class MapBuilder(map: MapType) extends ListBuilder {
  protected val elements = new StructBuilder(Seq(map.keyType, map.valueType), _.getStruct(_, 2))

  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit = {
    val entries = row.getMap(ordinal)
    appendAll(elements.fields(0), entries.keyArray())
    appendAll(elements.fields(1), entries.valueArray())
    elements.advanceRows(entries.numElements())
    endRow(elements.length)
  }
}
