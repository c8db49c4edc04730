package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.optimizer.PropagateEmptyRelation
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.LOCAL_RELATION
import tsudf.spark.expressions.UdfExpression

/**
 * Spark drops the operators above an empty relation, but only those that it knows.
 * {{{
 *   Join Inner
 *   :- EvalCalls [f(x) AS f#1]      =>    LocalRelation <empty>
 *   :  +- LocalRelation <empty>
 *   +- Scan
 * }}}
 */
object PropagateEmptyInput extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan =
    Iterator
      .iterate(plan)(removeNodes)
      .sliding(2)
      .collectFirst { case Seq(before, after) if before eq after => after }
      .get

  private def removeNodes(plan: LogicalPlan): LogicalPlan = {
    val reduced =
      plan.transformUpWithPruning(_.containsAllPatterns(LOCAL_RELATION, UdfExpression.Pattern)) {
        case node: UdfNode if isEmpty(node.child) => LocalRelation(node.output)
      }
    if (reduced eq plan) plan else PropagateEmptyRelation(reduced)
  }

  private def isEmpty(plan: LogicalPlan): Boolean = plan match {
    case relation: LocalRelation => relation.data.isEmpty && !relation.isStreaming
    case _ => false
  }
}
