package tsudf.spark.arrow

import java.math.{BigDecimal, BigInteger}
import java.nio.ByteBuffer
import java.util.Arrays

import org.apache.spark.sql.catalyst.util.STUtils
import org.apache.spark.sql.types.{DataType, Decimal, GeometryType}
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarMap, ColumnVector}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.{BinaryView, UTF8String}

/**
 * Reads a column in place, with no bounds checks: `ReceivedBatch` has validated it. Only a flat column may
 * start at a `firstRow` other than 0.
 */
final class ArrowVector(valueType: DataType, data: ArrowData, firstRow: Int = 0)
    extends ColumnVector(valueType) {
  private def getBuffer(index: Int) = data.buffers.lift(index).getOrElse(ByteSlice.empty)

  private val hasNulls = data.nullCount > 0
  private val isAllNull = data.nullCount == data.length
  private val validity = getBuffer(0)
  private val values = getBuffer(1).bytes
  private val base = getBuffer(1).address
  private val content = getBuffer(2).bytes
  private val contentStart = getBuffer(2).start

  private val children: Array[ArrowVector] = {
    val types = Layout.of(valueType) match {
      case Layout.ListOf(item) => Seq(item)
      case Layout.StructOf(fields) => fields
      case _ => Nil
    }
    types.lazyZip(data.children).map(new ArrowVector(_, _)).toArray
  }

  private def getAddress(row: Int, width: Long) = base + (firstRow + row) * width

  private def getBit(bytes: Array[Byte], address: Long, row: Int) =
    (Platform.getByte(bytes, address + ((firstRow + row) >> 3)) >> ((firstRow + row) & 7) & 1) != 0

  override def hasNull: Boolean = hasNulls
  override def numNulls: Int = (0 until data.length - firstRow).count(isNullAt)
  override def isNullAt(row: Int): Boolean =
    hasNulls && (isAllNull || !getBit(validity.bytes, validity.address, row))

  override def getBoolean(row: Int): Boolean = getBit(values, base, row)
  override def getByte(row: Int): Byte = Platform.getByte(values, getAddress(row, 1))
  override def getShort(row: Int): Short = Platform.getShort(values, getAddress(row, 2))
  override def getInt(row: Int): Int = Platform.getInt(values, getAddress(row, 4))
  override def getLong(row: Int): Long = Platform.getLong(values, getAddress(row, 8))
  override def getFloat(row: Int): Float = Platform.getFloat(values, getAddress(row, 4))
  override def getDouble(row: Int): Double = Platform.getDouble(values, getAddress(row, 8))

  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    if (isNullAt(row)) null
    else {
      val low = Platform.getLong(values, getAddress(row, 16))
      if (precision <= Decimal.MAX_LONG_DIGITS) Decimal.createUnsafe(low, precision, scale)
      else {
        val high = Platform.getLong(values, getAddress(row, 16) + 8)
        val unscaled = new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array)
        Decimal(new BigDecimal(unscaled, scale), precision, scale)
      }
    }

  private def getLength(row: Int) = getInt(row + 1) - getInt(row)

  override def getUTF8String(row: Int): UTF8String =
    if (isNullAt(row)) null
    else UTF8String.fromBytes(content, contentStart + getInt(row), getLength(row))

  override def getBinary(row: Int): Array[Byte] =
    if (isNullAt(row)) null
    else Arrays.copyOfRange(content, contentStart + getInt(row), contentStart + getInt(row + 1))

  override def getBinaryView(row: Int): BinaryView =
    if (isNullAt(row)) null
    else {
      val (srid, wkb) = (children(0).getInt(row), children(1).getBinary(row))
      if (valueType.isInstanceOf[GeometryType]) STUtils.stGeomFromWKB(wkb, srid)
      else STUtils.stGeogFromWKB(wkb, srid)
    }

  override def getArray(row: Int): ColumnarArray =
    if (isNullAt(row)) null else new ColumnarArray(children(0), getInt(row), getLength(row))

  override def getMap(row: Int): ColumnarMap =
    if (isNullAt(row)) null
    else
      new ColumnarMap(children(0).getChild(0), children(0).getChild(1), getInt(row), getLength(row))

  override def getChild(ordinal: Int): ColumnVector = children(ordinal)

  override def close(): Unit = ()

  /** This flat column without its first `count` rows. */
  def dropRows(count: Int): ArrowVector =
    if (count == 0) this else new ArrowVector(valueType, data, firstRow + count)

  /** The bytes of `count` strings or binaries from `row` on. `getInt` returns each one's offset. */
  private[arrow] def getContent(row: Int, count: Int): ByteSlice =
    ByteSlice(content, contentStart + getInt(row), getInt(row + count) - getInt(row))

  /** The bytes of `count` fixed-width values from `row` on. */
  private[arrow] def getValues(row: Int, count: Int, width: Int): ByteSlice =
    ByteSlice(values, getBuffer(1).start + (firstRow + row) * width, count * width)
}

object ArrowVector {

  /** A view of `data` from `firstRow` on. */
  def create(dataType: DataType, data: ArrowData, firstRow: Int): ColumnVector =
    if (!data.isDictionary) new ArrowVector(dataType, data, firstRow)
    else
      new IndexedVector(
        new ArrowVector(dataType, data.children.head),
        readIndexes(data),
        firstRow,
        isDictionary = true)

  def readIndexes(dictionary: ArrowData): Array[Int] = {
    val (source, indexes) = (dictionary.buffers(1), new Array[Int](dictionary.length))
    Platform.copyMemory(
      source.bytes,
      source.address,
      indexes,
      Platform.INT_ARRAY_OFFSET.toLong,
      4L * indexes.length)
    indexes
  }
}
