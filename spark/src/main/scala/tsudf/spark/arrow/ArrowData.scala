package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.types.{PhysicalDataType, PhysicalPrimitiveType}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.tsudf.SparkShim.NanosTimestamp
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.Platform

/** A range of a byte array. */
final case class ByteSlice(bytes: Array[Byte], start: Int, length: Int) {

  /** The offset of `start` for the methods of `Platform`. */
  def address: Long = Platform.BYTE_ARRAY_OFFSET.toLong + start
}

object ByteSlice {
  val empty: ByteSlice = of(Array.emptyByteArray)

  def of(bytes: Array[Byte]): ByteSlice = ByteSlice(bytes, 0, bytes.length)
}

/**
 * One column in Arrow's layout. The first buffer is the validity bitmap. A dictionary has its indexes as
 * values, and the distinct values as its child.
 */
final case class ArrowData(
    length: Int,
    nullCount: Int,
    buffers: Seq[ByteSlice],
    children: Seq[ArrowData],
    isDictionary: Boolean = false)

/** How Arrow lays out a Spark type. */
sealed trait Layout

object Layout {
  case object Nulls extends Layout
  case object Bits extends Layout
  final case class Fixed(width: Int) extends Layout
  case object Bytes extends Layout
  final case class ListOf(element: DataType) extends Layout
  final case class StructOf(fields: Seq[DataType]) extends Layout

  def of(dataType: DataType): Layout = find(dataType).getOrElse(
    throw new IllegalArgumentException(s"${dataType.sql} has no Arrow layout"))

  /** Returns true if `dataType` and all types nested in it have a layout. */
  def isSupported(dataType: DataType): Boolean = !Internals.containsType(dataType, find(_).isEmpty)

  def find(dataType: DataType): Option[Layout] = dataType match {
    case NullType => Some(Nulls)
    case BooleanType => Some(Bits)
    case _: DecimalType => Some(Fixed(16))
    case _: StringType | BinaryType => Some(Bytes)
    case ArrayType(element, _) => Some(ListOf(element))
    case MapType(key, value, _) =>
      Some(ListOf(new StructType().add("key", key).add("value", value)))
    case StructType(fields) => Some(StructOf(fields.map(_.dataType).toSeq))
    case VariantType => Some(StructOf(Seq(BinaryType, BinaryType)))
    case _: GeometryType | _: GeographyType => Some(StructOf(Seq(IntegerType, BinaryType)))
    case NanosTimestamp(_, _) => Some(StructOf(Seq(LongType, ShortType)))
    case _: UserDefinedType[_] => None
    case _ =>
      PhysicalDataType(dataType) match {
        case _: PhysicalPrimitiveType => Some(Fixed(dataType.defaultSize))
        case _ => None
      }
  }

  /** Returns true if Spark's views of a column vector can read and copy every value of `dataType`. */
  def hasSparkView(dataType: DataType): Boolean = !Internals.containsType(
    dataType,
    {
      case NullType | VariantType | _: GeometryType | _: GeographyType => true
      case other => NanosTimestamp.unapply(other).isDefined
    })

  /** Returns true if the type has no child columns, so that a vector can start at any row. */
  def isFlat(dataType: DataType): Boolean = find(dataType).exists {
    case _: ListOf | _: StructOf => false
    case _ => true
  }
}
