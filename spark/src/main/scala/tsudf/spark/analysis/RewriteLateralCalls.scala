package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.expressions.{AliasHelper, Attribute, SubqueryExpression}
import org.apache.spark.sql.catalyst.expressions.Literal.TrueLiteral
import org.apache.spark.sql.catalyst.expressions.SubExprUtils.{
  stripOuterReference,
  stripOuterReferences
}
import org.apache.spark.sql.catalyst.plans.{InnerLike, LeftOuter}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.LATERAL_JOIN
import tsudf.spark.expressions.TableCall

/**
 * Calls a lateral table function directly on each row of the left side. For a join with a
 * condition, Spark would shuffle the distinct arguments and join the results back.
 * {{{
 *   LateralJoin LeftOuter, (Generate words(outer(text)))   =>   Generate words(text), outer
 *   +- lines                                                    +- lines
 * }}}
 */
object RewriteLateralCalls extends Rule[LogicalPlan] with AliasHelper {
  def apply(plan: LogicalPlan): LogicalPlan = plan match {
    // CREATE FUNCTION analyzes the body of a SQL table function in this form, and expects it back.
    case LateralJoin(_: OneRowRelation | Project(_, _: OneRowRelation), _, _: InnerLike, _) => plan
    case _ =>
      plan.resolveOperatorsUpWithPruning(_.containsPattern(LATERAL_JOIN)) {
        case join: LateralJoin if join.resolved => rewriteJoin(join)
      }
  }

  private def rewriteJoin(join: LateralJoin): LogicalPlan = {
    val LateralJoin(left, right, joinType, condition) = join
    val rewritten = joinType match {
      case _: InnerLike =>
        callOnRows(left, right.plan, outer = false).map(rows =>
          condition.fold(rows)(Filter(_, rows)))
      case LeftOuter if condition.forall(_ == TrueLiteral) =>
        callOnRows(left, right.plan, outer = true)
      case _ => None
    }
    rewritten.map(Project(join.output, _)).getOrElse {
      // Spark's OptimizeOneRowRelationSubquery turns a left join with no condition into an inner one.
      val hasTableCall = right.plan.exists(_.expressions.exists(_.isInstanceOf[TableCall]))
      if (joinType == LeftOuter && hasTableCall)
        join.copy(condition = condition.orElse(Some(TrueLiteral)))
      else join
    }
  }

  /** If `right` is a table call with only renamings above it, returns it with `left` as its input. */
  private def callOnRows(
      left: LogicalPlan,
      right: LogicalPlan,
      outer: Boolean): Option[LogicalPlan] =
    right match {
      case SubqueryAlias(_, child) => callOnRows(left, child, outer)
      case Project(list, child) if list.forall(trimAliases(_).isInstanceOf[Attribute]) =>
        callOnRows(left, child, outer).map(Project(left.output ++ stripOuterReferences(list), _))
      case generate @ Generate(call: TableCall, _, _, _, _, _: OneRowRelation)
          if !SubqueryExpression.hasCorrelatedSubquery(call) =>
        Some(generate.copy(generator = stripOuterReference(call), outer = outer, child = left))
      case _ => None
    }
}
