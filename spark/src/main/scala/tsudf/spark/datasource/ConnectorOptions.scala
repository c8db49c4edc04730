package tsudf.spark.datasource

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Alias, Expression, Literal}
import org.apache.spark.sql.catalyst.optimizer.{ComputeCurrentTime, ReplaceExpressions}
import org.apache.spark.sql.catalyst.plans.logical.{OneRowRelation, Project}
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.types.{ArrayType, DataType, MapType, StructType}
import tsudf.spark.InvalidStatementException
import tsudf.spark.analysis.ArgumentBinder
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}

/** Checks the options of a source or a sink, and converts each to its declared type. */
object ConnectorOptions {

  /** Spark reads these options of a streaming query itself. */
  private val SparkOptionNames = Seq("checkpointLocation", "queryName")

  def checkNames(function: FunctionDescriptor, keys: Iterable[String]): Unit = {
    val names = function.constants.map(_.name)
    for (key <- keys if !(names ++ SparkOptionNames).exists(_.equalsIgnoreCase(key))) {
      val advice = if (names.isEmpty) "It has none." else s"It has ${names.mkString(", ")}."
      throw new InvalidStatementException(s"${function.name} has no option `$key`. $advice")
    }
  }

  /** Returns a value for each of the function's options, from the text that a client sent. */
  def parse(function: FunctionDescriptor, texts: Map[String, String]): Seq[Literal] = {
    checkNames(function, texts.keys)
    function.constants.map { option =>
      val text = texts.collectFirst {
        case (key, text) if key.equalsIgnoreCase(option.name) => text
      }
      text.filter(_ != null).map(parseText(function, option, _)).getOrElse {
        option.default.flatMap(evaluate).getOrElse {
          throw new InvalidStatementException(
            s"${function.name} needs the option `${option.name}`, which is ${option.dataType.sql}.")
        }
      }
    }
  }

  /** Like `parse`, for the named arguments of a source that is called as a table function. */
  def fromArguments(function: FunctionDescriptor, supplied: Seq[Expression]): Seq[Literal] =
    function.constants.zip(new ArgumentBinder(function, Nil, supplied).constants).map {
      case (option, argument) =>
        val value = evaluate(argument).getOrElse {
          throwInvalid(function, option.name, "must be a literal, or an expression of literals")
        }
        checkNotNull(function, option, Literal(value.value, option.dataType))
    }

  private def parseText(function: FunctionDescriptor, option: Parameter, text: String): Literal = {
    val parser = new OptionParser(option.name, throwInvalid(function, _, _))
    val value = parser.parse(text, option.dataType)
    checkNotNull(function, option, Literal(value, option.dataType))
  }

  /** Returns None if `value` is not known during analysis. */
  private def evaluate(value: Expression): Option[Literal] = {
    val plan = Project(Seq(Alias(value, "value")()), OneRowRelation())
    Some(ComputeCurrentTime(ReplaceExpressions(plan)).expressions.head.children.head)
      .filter(_.foldable)
      .map(foldable => Literal(foldable.eval(), foldable.dataType))
  }

  private def checkNotNull(function: FunctionDescriptor, option: Parameter, literal: Literal) = {
    def checkElements(array: ArrayData, dataType: DataType, isNullable: Boolean, path: String) =
      array.foreach(dataType, (_, element) => checkValue(element, dataType, isNullable, path))
    def checkValue(value: Any, dataType: DataType, isNullable: Boolean, path: String): Unit =
      (value, dataType) match {
        case (null, _) if !isNullable =>
          throwInvalid(function, path, "cannot be NULL, because its type is not nullable")
        case (array: ArrayData, ArrayType(elementType, containsNull)) =>
          checkElements(array, elementType, containsNull, s"$path[]")
        case (map: MapData, MapType(_, valueType, valueContainsNull)) =>
          checkElements(map.valueArray(), valueType, valueContainsNull, s"$path.value")
        case (row: InternalRow, struct: StructType) =>
          for ((field, item) <- struct.zip(row.toSeq(struct)))
            checkValue(item, field.dataType, field.nullable, s"$path.${field.name}")
        case _ =>
      }
    checkValue(literal.value, option.dataType, option.nullable, option.name)
    literal
  }

  private def throwInvalid(function: FunctionDescriptor, path: String, predicate: String): Nothing =
    throw new InvalidStatementException(s"The option `$path` of ${function.name} $predicate.")
}
