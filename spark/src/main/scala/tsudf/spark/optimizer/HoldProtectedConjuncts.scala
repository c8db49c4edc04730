package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions.{And, Expression, PredicateHelper}
import org.apache.spark.sql.catalyst.plans.InnerLike
import org.apache.spark.sql.catalyst.plans.logical.{Filter, Join, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.{JOIN, OUTER_REFERENCE, PLAN_EXPRESSION}
import tsudf.spark.expressions.{HeldConjunct, UdfExpression}
import tsudf.spark.optimizer.steps.SafeExpressions

/**
 * The first time that Spark reorders joins, calls are still `Unevaluable`, and it lifts conjuncts
 * with calls above the joins. This makes it lift the later conjuncts that can throw as well, so that
 * they stay behind the calls that protect them. `ExtractCalls` then removes the marker.
 * {{{
 *   is_numeric(s) AND CAST(s AS INT) > 5   =>   is_numeric(s) AND held(CAST(s AS INT) > 5)
 * }}}
 */
object HoldProtectedConjuncts extends Rule[LogicalPlan] with PredicateHelper {
  def apply(plan: LogicalPlan): LogicalPlan =
    if (!plan.containsPattern(UdfExpression.Pattern)) plan
    else
      plan.transformUpWithSubqueries {
        case filter @ Filter(condition, _) if plan.containsAnyPattern(JOIN, PLAN_EXPRESSION) =>
          filter.copy(condition = hold(condition))
        case join @ Join(_, _, _: InnerLike, condition, _) =>
          join.copy(condition = condition.map(hold))
      }

  private def hold(condition: Expression): Expression = {
    val (leading, rest) =
      splitConjunctivePredicates(condition).span(!_.containsPattern(UdfExpression.Pattern))
    // Spark must see a correlated conjunct or a subquery as it is, to rewrite it as a join.
    def needsMarker(conjunct: Expression) =
      !conjunct.containsAnyPattern(
        UdfExpression.Pattern,
        OUTER_REFERENCE,
        PLAN_EXPRESSION) && !SafeExpressions.isSafe(conjunct)
    if (!rest.exists(needsMarker)) condition
    else
      (leading ++ rest.map(conjunct =>
        if (needsMarker(conjunct)) HeldConjunct(conjunct) else conjunct)).reduce(And)
  }
}
