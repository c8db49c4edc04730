package tsudf.spark.analysis

import java.util.Locale

import org.apache.spark.sql.catalyst.SQLConfHelper
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, Literal}
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.catalog.Parameter

/** Matches declared fields or columns with those of an argument, some of which may be absent. */
object NameMatcher extends SQLConfHelper {

  /** The element of `columns` for each of `parameters`, or NULL for an absent optional one. */
  def matchColumns(
      columns: Seq[Attribute],
      parameters: Seq[Parameter],
      reject: String => Nothing): Seq[Expression] = {
    val declared = parameters.map(p => p.name -> p.optionalFields.isOptional)
    findIndices(columns.map(_.name), declared, "column", reject).lazyZip(parameters).map {
      case (Some(index), _) => columns(index)
      case (None, parameter) => Literal(null, Internals.asNullable(parameter.dataType))
    }
  }

  /**
   * The index in `names` of each `declared` name, which is paired with whether it is optional. So
   * that a misnamed field does not become NULL, an optional name must be present if an undeclared
   * name is similar to it, or if all of `names` are undeclared.
   */
  def findIndices(
      names: Seq[String],
      declared: Seq[(String, Boolean)],
      noun: String,
      reject: String => Nothing): Seq[Option[Int]] = {
    val indices = declared.map { case (name, isOptional) =>
      Option.unless(isOptional && !names.exists(conf.resolver(_, name)))(
        ArgumentCasts.findIndexByName(names, name, noun, reject))
    }
    lazy val undeclared = names.indices.diff(indices.flatten).map(names.toIndexedSeq)
    lazy val undeclaredByKey = undeclared.map(name => normalizeName(name) -> name).toMap
    for (((name, _), None) <- declared.zip(indices)) {
      val advice = s"Rename a $noun, or add `$name` with the value NULL."
      for (similar <- undeclaredByKey.get(normalizeName(name)))
        reject(s"It has no $noun `$name`, but it has `$similar`. $advice")
      if (names.nonEmpty && undeclared.size == names.size)
        reject(s"It has none of the declared ${noun}s. $advice")
    }
    indices
  }

  private def normalizeName(name: String): String =
    name.toLowerCase(Locale.ROOT).replaceAll("[\\s_-]", "")
}
