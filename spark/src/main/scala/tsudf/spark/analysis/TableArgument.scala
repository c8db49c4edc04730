package tsudf.spark.analysis

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{EventTimeWatermark, LogicalPlan, Project}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.tsudf.{AnyType, Internals}
import org.apache.spark.sql.types.Metadata
import tsudf.spark.catalog.{FunctionDescriptor, OrderColumn, Parameter}
import tsudf.spark.session.SessionFunction

/**
 * Separates the `TABLE(…)` arguments of a call from its constants. A table may be at any position,
 * or be named by one of `tableNames`. The other arguments without a name fill the constants in order.
 */
final class TableArgumentBinder(
    function: FunctionDescriptor,
    tableNames: Seq[String],
    supplied: Seq[Expression]) {
  private val (tableArguments, scalars) = supplied.partition {
    case NamedArgumentExpression(_, value) =>
      value.isInstanceOf[FunctionTableSubqueryArgumentExpression]
    case value => value.isInstanceOf[FunctionTableSubqueryArgumentExpression]
  }

  private def reject(reason: String) = ArgumentBinder.throwInvalidCall(function, reason)

  /** One table for each of `tableNames`. */
  val tables: Seq[TableArgument] = {
    if (tableArguments.size != tableNames.size) {
      val expected = if (tableNames.size == 1) "1 table" else s"${tableNames.size} tables"
      reject(s"It takes $expected, written as TABLE(…), and got ${tableArguments.size}.")
    }
    val named = tableArguments.collect { case NamedArgumentExpression(name, table) =>
      def rejectName(reason: String) = reject(s"$reason Use ${tableNames.mkString(" or ")}.")
      ArgumentCasts.findIndexByName(tableNames, name, "table argument", rejectName) -> table
    }
    for ((index, _) <- named if named.count(_._1 == index) > 1)
      reject(s"It got `${tableNames(index)}` twice.")
    val unnamed = tableArguments.filterNot(_.isInstanceOf[NamedArgumentExpression]).iterator
    tableNames.zipWithIndex.map { case (name, index) =>
      new TableArgument(
        function,
        named.toMap
          .getOrElse(index, unnamed.next())
          .asInstanceOf[FunctionTableSubqueryArgumentExpression],
        if (tableNames.size == 1) "table" else s"$name table"
      )
    }
  }

  val constants: Seq[Expression] = {
    val (positional, named) = scalars.span(!_.isInstanceOf[NamedArgumentExpression])
    if (positional.size > function.constants.size)
      reject(s"It has ${function.constants.size} constants, and got ${positional.size} values.")
    val filled =
      function.constants.lazyZip(positional).map((c, v) => NamedArgumentExpression(c.name, v))
    new ArgumentBinder(function, Nil, filled ++ named).constants
  }

  /** Returns `declared`, which must be this binder's function, with the types of this call. */
  def resolve(declared: SessionFunction): SessionFunction =
    SignatureResolver.resolve(declared, constants) { call =>
      val grouping = call.grouping
      call.copy(
        parameters = tables.head.resolveColumns(call.parameters),
        grouping = grouping.copy(
          keys = tables.head.resolveColumns(grouping.keys),
          right = tables.last.resolveColumns(grouping.right))
      )
    }
}

/** One `TABLE(…)` argument of a call. `label` names it in errors. */
final class TableArgument(
    function: FunctionDescriptor,
    argument: FunctionTableSubqueryArgumentExpression,
    label: String) {
  val plan: LogicalPlan = argument.plan

  if (argument.isCorrelated) reject(s"Its $label cannot refer to the outer query.")

  def isSinglePartition: Boolean = argument.withSinglePartition

  /** The expressions of the `PARTITION BY` clause. They may be unresolved. */
  def clauseKeys: Seq[Expression] = argument.partitionByExpressions

  def eventTimeColumn: Option[Attribute] =
    plan.output.find(_.metadata.contains(EventTimeWatermark.delayKey))

  /** The column for each of `parameters`, cast to its type. */
  def bindColumns(parameters: Seq[Parameter]): Seq[Expression] =
    NameMatcher.matchColumns(plan.output, parameters, rejectColumn).lazyZip(parameters).map {
      (column, parameter) =>
        ArgumentCasts.convert(column, parameter, s"Column `${parameter.name}` of ${function.name}")
    }

  /** Replaces `t.any`. In place of all `parameters`, it stands for the columns that are not keys. */
  def resolveColumns(parameters: Seq[Parameter]): Seq[Parameter] = {
    val expanded = parameters match {
      case Seq(Parameter("*", AnyType, _, _, _)) =>
        val keys = function.grouping.keys.map(key => findColumn(key.name))
        plan.output.diff(keys).map(column => Parameter(column.name, AnyType, nullable = true, None))
      case _ => parameters
    }
    SignatureResolver.resolveParameters(expanded, bindColumns(expanded))
  }

  /** The values of the `partitionBy` columns `keys`. A `PARTITION BY` clause must agree with them. */
  def bindKeys(keys: Seq[Parameter]): Seq[Expression] = {
    val declared = keys.map(key => Option(findColumn(key.name).exprId)).toSet
    val contradicts = clauseKeys.nonEmpty && clauseKeys.map(findColumnId).toSet != declared
    if (keys.nonEmpty && (contradicts || isSinglePartition))
      reject(
        s"Its partitionBy is ${formatList(keys.map(_.name))}, so the $label needs no clause, and " +
          "cannot be partitioned in another way.")
    keys.lazyZip(bindColumns(keys)).map { (key, value) =>
      if (!RowOrdering.isOrderable(value.dataType))
        reject(s"Spark cannot group by `${key.name}`, which is ${value.dataType.sql}.")
      Internals.normalizeFloats(value)
    }
  }

  /** The order of a group's rows. An `ORDER BY` clause must start with the `declared` columns. */
  def bindOrder(declared: Seq[OrderColumn]): Seq[SortOrder] = {
    val order = declared.map(c => SortOrder(findColumn(c.name), c.direction, c.nullOrdering, Nil))
    val clause = argument.orderByExpressions
    def describe(column: SortOrder) =
      (findColumnId(column.child), column.direction, column.nullOrdering)
    if (!clause
        .map(describe)
        .take(order.size)
        .corresponds(order.take(clause.size))(_ == describe(_)))
      reject(
        s"Its orderBy is ${formatList(declared.map(_.sql))}, so the $label needs no ORDER BY, and " +
          "one must start with those columns.")
    order ++ clause.drop(order.size)
  }

  def reject(reason: String): Nothing = ArgumentBinder.throwInvalidCall(function, reason)

  private def findColumn(name: String): Attribute =
    plan.output(
      ArgumentCasts.findIndexByName(plan.output.map(_.name), name, "column", rejectColumn))

  private def rejectColumn(reason: String): Nothing =
    reject(s"The $label has ${formatList(plan.output.map(_.name))}. $reason")

  /** None if `value` is not just a column. */
  private def findColumnId(value: Expression): Option[ExprId] = (value match {
    case column: UnresolvedAttribute => plan.resolve(column.nameParts, SQLConf.get.resolver)
    case _ => Some(value)
  }).collect { case column: Attribute => column.exprId }

  private def formatList(names: Seq[String]) = names.mkString("(", ", ", ")")
}

/** Computes expressions as columns below a plan node. Their names start with `prefix`. */
final class ColumnProjection(child: LogicalPlan, prefix: String) {
  private val aliases = ArrayBuffer.empty[Alias]

  /** Returns a resolved column as it is, so that it keeps its watermark and its partitioning. */
  def toColumn(value: Expression): Attribute = value match {
    case column: AttributeReference => column
    case _ => addColumn(value)
  }

  def addColumn(value: Expression): Attribute = {
    aliases += Alias(value, s"_${prefix}_${aliases.size}")(explicitMetadata = Some(Metadata.empty))
    aliases.last.toAttribute
  }

  /** Call this after all columns have been added. */
  def plan: LogicalPlan = if (aliases.isEmpty) child else Project(child.output ++ aliases, child)
}
