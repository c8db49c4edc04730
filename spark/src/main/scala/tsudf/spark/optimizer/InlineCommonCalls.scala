package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Command, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.WITH_EXPRESSION
import tsudf.spark.expressions.{UdfCall, UdfExpression}
import tsudf.spark.optimizer.steps.CallSites

/**
 * BETWEEN and NULLIF read their operand twice, so Spark computes it in a projection below, on every
 * row. This inlines an operand with a call instead. The call then keeps its guards, and extraction
 * makes it only once.
 * {{{
 *   x = 0 OR f(x) BETWEEN 2 AND 4   =>   x = 0 OR (f(x) >= 2 AND f(x) <= 4)
 * }}}
 */
object InlineCommonCalls extends Rule[LogicalPlan] {

  /** Each level of nesting doubles an expression, so a larger one is left to Spark. */
  private val MaxInlinedNodeCount = 1000

  def apply(plan: LogicalPlan): LogicalPlan =
    if (!plan.containsPattern(UdfExpression.Pattern)) plan
    else
      plan.transformUpWithSubqueries {
        case command: Command if command.children.isEmpty => command
        case operator => operator.mapExpressions(inline)
      }

  private def inline(expression: Expression): Expression = expression match {
    case _ if !expression.containsPattern(UdfExpression.Pattern) => expression
    case replaceable: RuntimeReplaceable
        if replaceable.replacement.containsPattern(WITH_EXPRESSION) =>
      inline(replaceable.replacement)
    case _ =>
      expression.mapChildren(inline) match {
        case With(body, definitions) =>
          val (inlined, kept) = definitions.partition(definition => canInline(definition.child))
          val valuesById = inlined.map(definition => definition.id -> definition.child).toMap
          val result = body.transformUp { case reference: CommonExpressionRef =>
            valuesById.getOrElse(reference.id, reference)
          }
          if (kept.isEmpty) result else With(result, kept)
        case other => other
      }
  }

  private def canInline(value: Expression): Boolean = {
    val nodes = value.collect { case node => node }
    nodes.size <= MaxInlinedNodeCount && nodes.exists(_.isInstanceOf[UdfCall]) && CallSites
      .isRepeatable(value)
  }
}
