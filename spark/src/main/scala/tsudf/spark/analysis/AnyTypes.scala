package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.SQLConfHelper
import org.apache.spark.sql.tsudf.{AnyType, Internals}
import org.apache.spark.sql.types._

/** Replaces `t.any` with the type of an argument. */
object AnyTypes extends SQLConfHelper {
  def contains(dataType: DataType): Boolean = Internals.containsType(dataType, _ == AnyType)

  /** Returns `declared` with each `AnyType` replaced by the type at its position in `actual`. */
  def replace(declared: DataType, actual: DataType): DataType = (declared, actual) match {
    case _ if !contains(declared) => declared
    case (AnyType, _) => toWorkerType(actual)
    case (_, NullType) => Internals.transformType(declared) { case AnyType => NullType }
    case (_, udt: UserDefinedType[_]) => replace(declared, udt.sqlType)
    case (array: ArrayType, ArrayType(element, _)) =>
      array.copy(elementType = replace(array.elementType, element))
    case (map: MapType, MapType(key, value, _)) =>
      map.copy(keyType = replace(map.keyType, key), valueType = replace(map.valueType, value))
    case (struct: StructType, other: StructType) =>
      StructType(struct.map { field =>
        other
          .find(_.name == field.name)
          .orElse(other.find(candidate => conf.resolver(candidate.name, field.name)))
          .fold(field)(found => field.copy(dataType = replace(field.dataType, found.dataType)))
      })
    // `ArgumentCasts` rejects the argument.
    case _ => declared
  }

  /** The type with the same storage that a signature can declare. Everything in it is nullable. */
  private def toWorkerType(actual: DataType): DataType =
    Internals.asNullable(Internals.transformType(actual) {
      case udt: UserDefinedType[_] => toWorkerType(udt.sqlType)
      case _: StringType => StringType
      case _: DayTimeIntervalType => DayTimeIntervalType()
      case _: YearMonthIntervalType => YearMonthIntervalType()
    })
}
