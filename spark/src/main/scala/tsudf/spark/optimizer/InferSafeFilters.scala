package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions.{And, Expression, PredicateHelper}
import org.apache.spark.sql.catalyst.optimizer.InferFiltersFromConstraints
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan}
import tsudf.spark.optimizer.steps.SafeExpressions

/**
 * Spark's `InferFiltersFromConstraints`, without the inferred conjuncts that have a call or can
 * throw. It runs before extraction, so that Spark can still simplify and reorder joins by them.
 * {{{
 *   Join Inner, a = b + f(c)     =>    Join Inner, a = b + f(c)
 *   :- left                            :- Filter isnotnull(a)
 *   +- right                           +- Filter isnotnull(b)
 * }}}
 */
private object InferSafeFilters extends PredicateHelper {
  def apply(plan: LogicalPlan): LogicalPlan = keepSafe(plan, InferFiltersFromConstraints(plan))

  /** `inferred` is `original` with more filters below joins, and more conjuncts in filters. */
  private def keepSafe(original: LogicalPlan, inferred: LogicalPlan): LogicalPlan =
    (original, inferred) match {
      case _ if original eq inferred => original
      case (_, Filter(added, child)) if countFilters(inferred) > countFilters(original) =>
        val input = keepSafe(original, child)
        selectSafe(splitConjunctivePredicates(added)).fold(input)(Filter(_, input))
      case (Filter(condition, originalChild), Filter(extended, child)) =>
        val added = selectSafe(
          splitConjunctivePredicates(extended).diff(splitConjunctivePredicates(condition)))
        Filter(added.fold(condition)(And(_, condition)), keepSafe(originalChild, child))
      case _ => original.withNewChildren(original.children.lazyZip(inferred.children).map(keepSafe))
    }

  private def selectSafe(conjuncts: Seq[Expression]) =
    conjuncts.filter(SafeExpressions.isSafe).reduceOption(And)

  private def countFilters(plan: LogicalPlan): Int = plan match {
    case Filter(_, child) => 1 + countFilters(child)
    case _ => 0
  }
}
