package tsudf.spark.optimizer

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Expand, Filter, LogicalPlan, Project}
import tsudf.spark.expressions.UdfExpression
import tsudf.spark.optimizer.steps.StepList
import tsudf.spark.optimizer.steps.CallSites.hasCall

/**
 * CUBE, ROLLUP and sliding windows repeat each row below an aggregation. This computes an aggregate
 * function's arguments before the rows are repeated.
 * {{{
 *   Aggregate [sum(f(x))]          Aggregate [sum(value#1)]
 *   +- Expand                 =>   +- Expand
 *      +- Scan                        +- Project [f(x) AS value#1]
 *                                        +- Scan
 * }}}
 */
private object PushCallsBelowExpand extends PredicateHelper {
  def apply(aggregate: Aggregate): Aggregate = findExpand(aggregate.child, Nil).fold(aggregate) {
    case (expand, filters) =>
      // The columns that have the same value in every repetition.
      val shared = AttributeMap(expand.output.zip(expand.projections.transpose).collect {
        case (column, (source: Attribute) +: others) if others.forall(_.semanticEquals(source)) =>
          column -> source
      })
      def isShared(expression: Expression) =
        expression.deterministic && expression.references.forall(shared.contains)
      def substitute(expression: Expression, values: AttributeMap[_ <: Expression]) =
        expression.transformUp { case column: Attribute => values.get(column).getOrElse(column) }
      // True for an input row if any of its repetitions reaches the aggregation.
      val isReached = filters.reduceOption(And).map { filter =>
        buildBalancedPredicate(
          expand.projections.map(values =>
            substitute(filter, AttributeMap(expand.output.zip(values)))),
          Or)
      }

      val columns = mutable.LinkedHashMap.empty[Expression, (Alias, Attribute)]
      def pushDown(expression: Expression, filter: Option[Expression]): Expression =
        if (!hasCall(expression)) expression
        else if (!isShared(expression)) expression match {
          case _: ConditionalExpression | _: BinaryOperator with Predicate |
              _: HigherOrderFunction | _: UdfExpression =>
            expression
          case _ => expression.mapChildren(pushDown(_, filter))
        }
        else {
          val guard = (isReached ++ filter.map(substitute(_, shared))).reduceOption(And)
          val value = guard.foldLeft(substitute(expression, shared))((value, rows) =>
            If(rows, value, Literal(null, value.dataType)))
          columns
            .getOrElseUpdate(
              value.canonicalized,
              (
                Alias(value, StepList.ColumnName)(),
                AttributeReference(StepList.ColumnName, value.dataType)()))
            ._2
        }
      val rewritten = aggregate.transformExpressionsDown {
        case function: AggregateExpression if function.filter.forall(isShared) =>
          val arguments = function.aggregateFunction.mapChildren(pushDown(_, function.filter))
          function.withNewChildren(arguments +: function.filter.map(pushDown(_, None)).toSeq)
      }
      val (aliases, outputs) = columns.values.toSeq.unzip
      def appendColumns(plan: LogicalPlan): LogicalPlan = plan match {
        case _: Expand =>
          Expand(
            expand.projections.map(_ ++ aliases.map(_.toAttribute)),
            expand.output ++ outputs,
            Project(expand.child.output ++ aliases, expand.child))
        case Project(list, child) => Project(list ++ outputs, appendColumns(child))
        case filter => filter.mapChildren(appendColumns)
      }
      if (columns.isEmpty) aggregate else rewritten.copy(child = appendColumns(aggregate.child))
  }

  /** The Expand below `plan`, and the conditions of the filters in between. */
  private def findExpand(
      plan: LogicalPlan,
      filters: List[Expression]): Option[(Expand, List[Expression])] = plan match {
    case expand: Expand =>
      Option.when(filters.forall(_.references.subsetOf(expand.outputSet)))((expand, filters))
    case Project(_, child) => findExpand(child, filters)
    case Filter(condition, child) if condition.deterministic && !hasCall(condition) =>
      findExpand(child, condition :: filters)
    case _ => None
  }
}
