package tsudf.spark.analysis

import scala.util.Try

import org.apache.spark.sql.catalyst.SQLConfHelper
import org.apache.spark.sql.catalyst.CatalystTypeConverters.convertToScala
import org.apache.spark.sql.catalyst.expressions.{Cast, EvalMode, Expression}
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.tsudf.SparkShim.NanosTimestamp
import org.apache.spark.sql.types._
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.Parameter
import tsudf.spark.expressions.{Reshape, Shape}

/** Casts an argument to its parameter's type, but only where no value can silently change. */
object ArgumentCasts extends SQLConfHelper {

  /** Marks an implicit cast that can overflow, for `HideCastValues`. */
  private[analysis] val FallibleCastSubject = TreeNodeTag[String]("tsudf.fallibleCastSubject")

  /** `subject` names the argument at the start of an error message. */
  def convert(value: Expression, parameter: Parameter, subject: String): Expression =
    convert(value, parameter.dataType, subject, parameter.optionalFields)

  def convert(
      value: Expression,
      declared: DataType,
      subject: String,
      optionalFields: OptionalFields = OptionalFields.Empty): Expression = {
    val to = AnyTypes.replace(declared, value.dataType)
    def reject(reason: String) = throw new InvalidStatementException(
      s"$subject must be ${to.sql}, but it is ${value.dataType.sql}. $reason".trim)

    val shape = computeShape(value.dataType, to, optionalFields, subject, reject)
    val casts = listLeafCasts(shape.dataType, to, Nil).filterNot(c => hasSameStorage(c.from, c.to))
    if (casts.isEmpty) if (shape.isIdentity) value else Reshape(value, shape)
    else {
      val hasUdt = Internals.containsType(value.dataType, _.isInstanceOf[UserDefinedType[_]])
      val reshaped = if (shape.isIdentity && !hasUdt) value else Reshape(value, shape)
      val unsafeCasts = casts.filterNot(c => isSafeCast(c.from, c.to))
      val isExact = unsafeCasts.isEmpty ||
        unsafeCasts.forall(c => isLiteralCastCandidate(c.from, c.to)) && roundTripsExactly(
          reshaped,
          to)
      if (isExact) {
        val result = cast(reshaped, to)
        if (casts.exists(c => isIntegral(c.to) && !Cast.canUpCast(c.from, c.to)))
          result.setTagValue(FallibleCastSubject, subject)
        result
      } else
        reject(unsafeCasts.head match {
          case LeafCast(Seq(), _, _) => CastAdvice.format(Nil, value.dataType, to)
          case field => CastAdvice.format(field.path, field.from, field.to)
        })
    }
  }

  /** The index of `name` in `names`, by Spark's rules for names. `noun` is for the error message. */
  def findIndexByName(
      names: Seq[String],
      name: String,
      noun: String,
      reject: String => Nothing): Int =
    names.indices.filter(index => conf.resolver(names(index), name)) match {
      case Seq(index) => index
      case Seq() => reject(s"It has no $noun `$name`.")
      case _ if names.count(_ == name) == 1 => names.indexOf(name)
      case _ => reject(s"It has more than one $noun `$name`.")
    }

  private def computeShape(
      from: DataType,
      to: DataType,
      optional: OptionalFields,
      subject: String,
      reject: String => Nothing): Shape = {
    def nested(from: DataType, to: DataType, optional: OptionalFields) =
      computeShape(from, to, optional, subject, reject)
    def elements(from: DataType, to: DataType, optional: OptionalFields) =
      Shape.Elements(from, nested(from, to, optional))
    (from, to) match {
      case (udt: UserDefinedType[_], _) => nested(udt.sqlType, to, optional)
      case (ArrayType(from, _), ArrayType(to, _)) => elements(from, to, optional.getChild(0))
      case (from: MapType, to: MapType) =>
        val entry = optional.getChild(0)
        Shape.Entries(
          elements(from.keyType, to.keyType, entry.getChild(0)),
          elements(from.valueType, to.valueType, entry.getChild(1)))
      case (from: StructType, to: StructType) =>
        val declared = to.indices.map(i => to(i).name -> optional.getChild(i).isOptional)
        val indices = NameMatcher.findIndices(from.fieldNames.toSeq, declared, "field", reject)
        val selected = indices.zipWithIndex.map {
          case (Some(index), i) =>
            val shape = nested(from(index).dataType, to(i).dataType, optional.getChild(i))
            Shape.Field(from(index).name, Some(index), shape)
          case (None, i) =>
            Shape.Field(to(i).name, None, Shape.Leaf(Internals.asNullable(to(i).dataType)))
        }
        Shape.Fields(from, selected)
      case (LongType, DoubleType) => Shape.ExactDouble(subject)
      case _ => Shape.Leaf(from)
    }
  }

  /** `path` has the names of the enclosing struct fields. */
  private case class LeafCast(path: Seq[String], from: DataType, to: DataType)

  private def listLeafCasts(from: DataType, to: DataType, path: Seq[String]): Seq[LeafCast] =
    (from, to) match {
      case (ArrayType(from, _), ArrayType(to, _)) => listLeafCasts(from, to, path)
      case (from: MapType, to: MapType) =>
        listLeafCasts(from.keyType, to.keyType, path) ++ listLeafCasts(
          from.valueType,
          to.valueType,
          path)
      case (from: StructType, to: StructType) =>
        from.zip(to).flatMap { case (from, to) =>
          listLeafCasts(from.dataType, to.dataType, path :+ from.name)
        }
      case _ => Seq(LeafCast(path, from, to))
    }

  /** Returns true if every value of `from` is a value of `to` with the same bytes. */
  private def hasSameStorage(from: DataType, to: DataType): Boolean = (from, to) match {
    case (_: StringType, _: StringType) => true
    case (from: DayTimeIntervalType, to: DayTimeIntervalType) => from.endField <= to.endField
    case (from: YearMonthIntervalType, to: YearMonthIntervalType) => from.endField <= to.endField
    case (from: TimeType, to: TimeType) => from.precision <= to.precision
    case (NanosTimestamp(from, fromPrecision), NanosTimestamp(to, toPrecision)) =>
      from == to && fromPrecision <= toPrecision
    case (_: GeometryType, to: GeometryType) if to == GeometryType("ANY") => true
    case (_: GeographyType, to: GeographyType) if to == GeographyType("ANY") => true
    case _ => from == to
  }

  /** Returns true if the cast is exact, fails on overflow, or rounds a decimal to a double. */
  private def isSafeCast(from: DataType, to: DataType): Boolean = (from, to) match {
    case (NullType, _) | (_: NumericType, DoubleType) | (ByteType | ShortType, FloatType) => true
    case (_, ByteType | ShortType | IntegerType | LongType) => isIntegral(from)
    case (_, to: DecimalType) => Internals.isWiderThan(to, from)
    case (DateType, TimestampNTZType) => true
    case (_, NanosTimestamp(microsType, _)) => from == microsType
    case _ => false
  }

  private def isIntegral(dataType: DataType): Boolean = dataType match {
    case decimal: DecimalType => decimal.scale == 0
    case _ => Seq(ByteType, ShortType, IntegerType, LongType).contains(dataType)
  }

  private def isLiteralCastCandidate(from: DataType, to: DataType): Boolean = (from, to) match {
    case (_: NumericType, _: NumericType) => true
    case (_: StringType, DateType | TimestampType | TimestampNTZType | _: TimeType) => true
    case _ => false
  }

  /** Returns true if `value` is a literal that a cast to `to` and back leaves unchanged. */
  private def roundTripsExactly(value: Expression, to: DataType): Boolean = {
    def evaluate(literal: Expression) = convertToScala(literal.eval(), literal.dataType)
    value.foldable &&
    Try(evaluate(cast(cast(value, to), value.dataType)) == evaluate(value)).getOrElse(false)
  }

  // The cast is in ANSI mode whatever the session's mode, so that an overflow fails.
  private def cast(value: Expression, to: DataType): Expression =
    Cast(value, Internals.asNullable(to), Some(conf.sessionLocalTimeZone), EvalMode.ANSI)
}
