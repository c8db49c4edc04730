package tsudf.spark.optimizer

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.{Alias, AliasHelper, Attribute, If, Literal}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, AggregateFunction}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project, Window}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.WINDOW
import tsudf.spark.expressions.{UdfCall, UdfExpression}

/**
 * The analyzer moves a window function's arguments into a projection, away from its FILTER. This
 * gives a filtered function a copy of each argument with a call, guarded by that filter.
 * {{{
 *   Window [sum(w0) FILTER (x > 0)]          Window [sum(w1) FILTER (x > 0)]
 *   +- Project [f(x) AS w0]            =>    +- Project [f(x) AS w0, IF(x > 0, f(x), NULL) AS w1]
 * }}}
 * Column pruning then removes the original, unless another function reads it.
 */
object GuardWindowArguments extends Rule[LogicalPlan] with AliasHelper {
  def apply(plan: LogicalPlan): LogicalPlan =
    if (!plan.containsAllPatterns(UdfExpression.Pattern, WINDOW)) plan
    else
      plan.transformUpWithSubqueries { case window: Window =>
        findProjection(window).fold[LogicalPlan](window)(addGuards(window, _))
      }

  private def findProjection(plan: LogicalPlan): Option[Project] = plan match {
    case window: Window => findProjection(window.child)
    case project @ Project(list, window: Window) if list.forall(_.isInstanceOf[Attribute]) =>
      findProjection(window).orElse(Some(project))
    case _ => Some(plan).collect { case project: Project => project }
  }

  private def addGuards(window: Window, projection: Project): LogicalPlan = {
    val aliases = getAliasMap(projection)
    val copies = mutable.ArrayBuffer.empty[Alias]
    val rewritten = window.transformExpressionsDown {
      case function @ AggregateExpression(aggregate, _, _, Some(filter), _)
          if filter.references.subsetOf(projection.outputSet) =>
        val condition = replaceAlias(filter, aliases)
        function.copy(
          aggregate
            .transformUp {
              case column: Attribute
                  if condition.deterministic && aliases
                    .get(column)
                    .exists(_.exists(_.isInstanceOf[UdfCall])) =>
                copies += Alias(
                  If(condition, aliases(column).child, Literal(null, column.dataType)),
                  column.name)()
                copies.last.toAttribute
            }
            .asInstanceOf[AggregateFunction])
    }
    def appendCopies(plan: LogicalPlan): LogicalPlan = plan match {
      case _ if plan eq projection => projection.copy(projection.projectList ++ copies)
      case Project(list, child) => Project(list ++ copies.map(_.toAttribute), appendCopies(child))
      case _ => plan.mapChildren(appendCopies)
    }
    if (copies.isEmpty) window
    else Project(window.output, rewritten.copy(child = appendCopies(window.child)))
  }
}
