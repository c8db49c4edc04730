package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.types.{BooleanType, Decimal, DecimalType}
import org.apache.spark.sql.vectorized.ColumnVector
import org.apache.spark.unsafe.Platform

private abstract class FixedBuilder(val width: Int) extends ColumnBuilder {
  protected final val data = new GrowableBuffer

  /** Returns the address for the next value. Read `data.bytes` afterwards, as it may be replaced. */
  protected final def reserveSlot(): Long = {
    data.reserve((size + 1L) * width)
    Platform.BYTE_ARRAY_OFFSET + size.toLong * width
  }

  /** Writes the vector's value at `address`. */
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit

  protected final def appendValue(row: SpecializedGetters, ordinal: Int): Unit =
    put(row, ordinal, reserveSlot())

  // The slot is zeroed, since the array still contains an earlier batch.
  protected final def appendNullSlot(): Unit = {
    val address = reserveSlot()
    Platform.setMemory(data.bytes, address, width.toLong, 0)
  }

  protected def buffers: Seq[ByteSlice] = Seq(data.slice(size * width))

  final def byteSize: Long = size.toLong * width

  override final def reserve(rowCount: Int): Unit =
    data.reserve(rowCount.toLong * width)

  /** Copies rows that are not NULL. Builders of common types override this with a bulk copy. */
  protected def copyAll(vector: ColumnVector, from: Int, count: Int, address: Long): Unit = {
    var index = 0
    while (index < count) {
      copy(vector, from + index, address + index.toLong * width)
      index += 1
    }
  }

  protected final def putAll(values: AnyRef, valuesOffset: Int, count: Int, address: Long): Unit =
    Platform.copyMemory(values, valuesOffset.toLong, data.bytes, address, count.toLong * width)

  override final def appendRange(
      vector: ColumnVector,
      from: Int,
      count: Int,
      maxBytes: Int): Int = {
    data.reserve((size.toLong + count) * width)
    if (!vector.hasNull) {
      vector match {
        case _ if count == 0 =>
        case arrow: ArrowVector if arrow.dataType != BooleanType =>
          val values = arrow.getValues(from, count, width)
          System.arraycopy(values.bytes, values.start, data.bytes, size * width, values.length)
        case _ => copyAll(vector, from, count, reserveSlot())
      }
      size += count
    } else {
      var row = from
      while (row < from + count) {
        if (vector.isNullAt(row)) appendNull()
        else {
          copy(vector, row, reserveSlot())
          size += 1
        }
        row += 1
      }
    }
    count
  }
}

private final class NullBuilder extends FixedBuilder(0) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit = ()
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit = ()
  override def result(): ArrowData = ArrowData(size, size, Nil, Nil)
}

private final class BooleanBuilder extends FixedBuilder(1) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putBoolean(data.bytes, address, vector.getBoolean(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putBoolean(data.bytes, address, row.getBoolean(ordinal))

  override protected def buffers: Seq[ByteSlice] = {
    val bits = new Array[Byte]((size + 7) / 8)
    var row = 0
    while (row < size) {
      bits(row >> 3) = (bits(row >> 3) | (data.bytes(row) << (row & 7))).toByte
      row += 1
    }
    Seq(ByteSlice.of(bits))
  }
}

private final class ByteBuilder extends FixedBuilder(1) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putByte(data.bytes, address, vector.getByte(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putByte(data.bytes, address, row.getByte(ordinal))
}

private final class ShortBuilder extends FixedBuilder(2) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putShort(data.bytes, address, vector.getShort(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putShort(data.bytes, address, row.getShort(ordinal))
}

private final class IntBuilder extends FixedBuilder(4) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putInt(data.bytes, address, vector.getInt(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putInt(data.bytes, address, row.getInt(ordinal))
  override protected def copyAll(vector: ColumnVector, from: Int, count: Int, address: Long): Unit =
    putAll(vector.getInts(from, count), Platform.INT_ARRAY_OFFSET, count, address)
}

private final class LongBuilder extends FixedBuilder(8) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putLong(data.bytes, address, vector.getLong(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putLong(data.bytes, address, row.getLong(ordinal))
  override protected def copyAll(vector: ColumnVector, from: Int, count: Int, address: Long): Unit =
    putAll(vector.getLongs(from, count), Platform.LONG_ARRAY_OFFSET, count, address)
}

private final class FloatBuilder extends FixedBuilder(4) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putFloat(data.bytes, address, vector.getFloat(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putFloat(data.bytes, address, row.getFloat(ordinal))
  override protected def copyAll(vector: ColumnVector, from: Int, count: Int, address: Long): Unit =
    putAll(vector.getFloats(from, count), Platform.FLOAT_ARRAY_OFFSET, count, address)
}

private final class DoubleBuilder extends FixedBuilder(8) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    Platform.putDouble(data.bytes, address, vector.getDouble(row))
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    Platform.putDouble(data.bytes, address, row.getDouble(ordinal))
  override protected def copyAll(vector: ColumnVector, from: Int, count: Int, address: Long): Unit =
    putAll(vector.getDoubles(from, count), Platform.DOUBLE_ARRAY_OFFSET, count, address)
}

private final class DecimalBuilder(decimal: DecimalType) extends FixedBuilder(16) {
  protected def copy(vector: ColumnVector, row: Int, address: Long): Unit =
    store(vector.getDecimal(row, decimal.precision, decimal.scale), address)
  protected def put(row: SpecializedGetters, ordinal: Int, address: Long): Unit =
    store(row.getDecimal(ordinal, decimal.precision, decimal.scale), address)

  // A Decimal in a generic row may have another scale than its type.
  private def store(value: Decimal, address: Long): Unit =
    if (decimal.precision <= Decimal.MAX_LONG_DIGITS && value.scale == decimal.scale) {
      val unscaled = value.toUnscaledLong
      Platform.putLong(data.bytes, address, unscaled)
      Platform.putLong(data.bytes, address + 8, unscaled >> 63)
    } else {
      val unscaled =
        value.toJavaBigDecimal.setScale(decimal.scale, java.math.RoundingMode.HALF_UP).unscaledValue
      Platform.putLong(data.bytes, address, unscaled.longValue)
      Platform.putLong(data.bytes, address + 8, unscaled.shiftRight(64).longValue)
    }
}
