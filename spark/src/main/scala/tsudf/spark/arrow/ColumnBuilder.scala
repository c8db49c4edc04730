package tsudf.spark.arrow

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnVector}
import org.apache.spark.unsafe.Platform
import tsudf.spark.TsudfException

/**
 * Copies values into Arrow's layout, in heap arrays that are reused for each batch. Spark's own
 * ArrowWriter checks bounds several times for each value, and its off-heap memory would be copied again.
 */
abstract class ColumnBuilder {
  protected var size = 0
  // A byte for each row up to the last NULL, so a column without NULLs allocates none.
  private var nulls = Array.emptyByteArray
  private var nullsEnd = 0

  protected def appendValue(row: SpecializedGetters, ordinal: Int): Unit
  protected def appendNullSlot(): Unit
  protected def buffers: Seq[ByteSlice]
  protected def children: Seq[ColumnBuilder] = Nil

  /** The number of child rows that belong to the first `size` rows. */
  protected def childLength: Int = size

  /** Called when the last row has been dropped. */
  protected def clear(): Unit = ()

  def byteSize: Long

  /** A hint that the column will have `rowCount` rows. */
  def reserve(rowCount: Int): Unit = ()

  final def length: Int = size

  final def append(row: SpecializedGetters, ordinal: Int): Unit =
    if (row.isNullAt(ordinal)) appendNull()
    else {
      appendValue(row, ordinal)
      size += 1
    }

  final def appendNull(): Unit = {
    if (size >= nulls.length) nulls = Arrays.copyOf(nulls, math.max(size * 2, 64))
    nulls(size) = 1
    appendNullSlot()
    size += 1
    nullsEnd = size
  }

  /** Appends up to `count` rows, until the column has `maxBytes`. Returns the number appended. */
  def appendRange(vector: ColumnVector, from: Int, count: Int, maxBytes: Int): Int = {
    val values = new ColumnarArray(vector, from, count)
    var appendedCount = 0
    while (appendedCount < count && (appendedCount == 0 || byteSize < maxBytes)) {
      append(values, appendedCount)
      appendedCount += 1
    }
    appendedCount
  }

  /** Drops the rows from `length` on. */
  final def truncate(length: Int): Unit = {
    if (length < nullsEnd) {
      Arrays.fill(nulls, length, nullsEnd, 0.toByte)
      nullsEnd = length
    }
    size = length
    if (length == 0) clear()
    children.foreach(_.truncate(childLength))
  }

  /** The rows so far, valid until the next change. */
  def result(): ArrowData = {
    val validity = new Array[Byte](if (nullsEnd == 0) 0 else (size + 7) / 8)
    Arrays.fill(validity, -1.toByte)
    var nullCount = 0
    var row = 0
    while (row < nullsEnd) {
      validity(row >> 3) = (validity(row >> 3) ^ (nulls(row) << (row & 7))).toByte
      nullCount += nulls(row)
      row += 1
    }
    ArrowData(size, nullCount, ByteSlice.of(validity) +: buffers, children.map(_.result()))
  }
}

object ColumnBuilder {

  /** A message of the protocol has at most 128 MiB. */
  val MaxColumnBytes: Int = 100 << 20

  def apply(dataType: DataType): ColumnBuilder = (dataType, Layout.of(dataType)) match {
    case (_, Layout.Nulls) => new NullBuilder
    case (_, Layout.Bits) => new BooleanBuilder
    case (decimal: DecimalType, _) => new DecimalBuilder(decimal)
    case (FloatType, _) => new FloatBuilder
    case (DoubleType, _) => new DoubleBuilder
    case (_, Layout.Fixed(1)) => new ByteBuilder
    case (_, Layout.Fixed(2)) => new ShortBuilder
    case (_, Layout.Fixed(4)) => new IntBuilder
    case (_, Layout.Fixed(_)) => new LongBuilder
    case (BinaryType, _) => new BinaryBuilder
    case (_, Layout.Bytes) => new StringColumnBuilder
    case (map: MapType, _) => new MapBuilder(map)
    case (_, Layout.ListOf(element)) => new ArrayBuilder(element)
    case (_, Layout.StructOf(fields)) =>
      new StructBuilder(fields, StructBuilder.createReader(dataType))
  }

  private[arrow] def createSizeError(bytes: Long): TsudfException = TsudfException.limitExceeded(
    s"A row has at least $bytes bytes for a TypeScript function, and the limit is " +
      s"${MaxColumnBytes >> 20} MiB. Split the value, or pass a path to it.")
}

/** A growable byte array, written through `Platform`. */
private[arrow] final class GrowableBuffer {
  var bytes = new Array[Byte](64)

  def reserve(length: Long): Unit = if (length > bytes.length) grow(length)

  private def grow(length: Long): Unit = {
    if (length > ColumnBuilder.MaxColumnBytes + (8 << 20))
      throw ColumnBuilder.createSizeError(length)
    bytes = Arrays.copyOf(bytes, math.max(length, bytes.length * 3L / 2).toInt)
  }

  def getInt(index: Int): Int = Platform.getInt(bytes, Platform.BYTE_ARRAY_OFFSET + 4L * index)

  def putInt(index: Int, value: Int): Unit = {
    reserve(4L * index + 4)
    Platform.putInt(bytes, Platform.BYTE_ARRAY_OFFSET + 4L * index, value)
  }

  def slice(length: Int): ByteSlice = ByteSlice(bytes, 0, length)
}
