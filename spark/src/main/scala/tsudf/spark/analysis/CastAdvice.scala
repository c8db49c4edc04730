package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.expressions.Cast
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIfNeeded
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types._

/** Explains how to convert an argument that has no implicit cast. */
private object CastAdvice {

  /**
   * `from` and `to` are the types of the struct field at `path`, or of the argument if it is empty.
   * A CAST of an enclosing struct is never suggested, since it would match the fields by position.
   */
  def format(path: Seq[String], from: DataType, to: DataType): String = {
    val target = Internals.asNullable(to).sql
    val hasStruct = Internals.containsType(from, _.isInstanceOf[StructType])
    val conversion = (from, to) match {
      case _ if !hasStruct && Cast.canAnsiCast(from, Internals.asNullable(to)) =>
        Some(s"An implicit cast can lose data. Use CAST(… AS $target).")
      case (_: StructType | _: MapType | _: ArrayType, VariantType) =>
        Some("Use to_variant_object(…).")
      case (_: StructType, _: MapType) => Some(s"Use from_json(to_json(…), '$target').")
      case _ => None
    }
    val field = Option.when(path.nonEmpty)(
      s"Its field ${path.map(quoteIfNeeded).mkString(".")} has ${from.sql} in place of $target.")
    val inference = Option.when(path.nonEmpty && from.isInstanceOf[StringType])(
      "If the type was inferred from JSON, read the file with a schema: Spark infers STRING " +
        "for a date, and for a field that is always null or an empty array.")
    (field ++ conversion ++ inference).mkString(" ")
  }
}
