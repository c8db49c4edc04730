package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project, Window}
import org.apache.spark.sql.catalyst.rules.Rule
import tsudf.spark.expressions.{
  AggregateCall,
  CollectAggregateStates,
  DeferredConstants,
  UdfCall,
  UdfExpression
}
import tsudf.spark.proto.CallMode.CALL_MODE_FINAL

/**
 * Splits an aggregate function into a JVM aggregate that collects states, and a call that merges
 * and finishes them. This happens in analysis, so that a correlated subquery over no rows still
 * returns `finish(init())`.
 * {{{
 *   Aggregate [average(x)]   =>   Aggregate [finish_average(collect_states(x))]
 * }}}
 */
object RewriteAggregateCalls extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan =
    plan.resolveOperatorsUpWithPruning(_.containsPattern(UdfExpression.Pattern)) {
      case node if !node.resolved => node
      // `ExtractWindowCalls` plans these at the end of optimization.
      case window: Window =>
        window.transformExpressions { case call: AggregateCall =>
          call.copy(constants = call.constants.map(restoreConstant(_, window.child)))
        }
      case node =>
        node.transformExpressionsUp {
          case aggregate @ AggregateExpression(pivoted: AggregateCall, _, _, filter, _) =>
            val (call, pivotCondition) = removePivot(pivoted)
            val rowFilter = (filter ++ pivotCondition).reduceOption(And)
            finishCall(
              call,
              aggregate.copy(aggregateFunction = collectStates(call), filter = rowFilter))
        }
    }

  /** The call as it was written, and the condition that a PIVOT put around its children. */
  private def removePivot(call: AggregateCall): (AggregateCall, Option[Expression]) =
    call.pivotMarker match {
      case If(condition, _, _) =>
        def unwrap(child: Expression) = child match {
          case If(predicate, value, _) if predicate.semanticEquals(condition) => value
          case _ => child
        }
        (call.mapChildren(unwrap).asInstanceOf[AggregateCall], Some(condition))
      case _ => (call, None)
    }

  /** Spark moves a window function's arguments into a projection in `input`, subqueries included. */
  private def restoreConstant(constant: Expression, input: LogicalPlan): Expression =
    constant.transform { case column: Attribute =>
      val aliases = input.collect { case project: Project => project.projectList }.flatten
      aliases
        .collectFirst { case alias: Alias if alias.exprId == column.exprId => alias.child }
        .getOrElse(column)
    }

  private def collectStates(call: AggregateCall): CollectAggregateStates =
    CollectAggregateStates(
      call.function,
      call.arguments,
      collectsStates = false,
      new DeferredConstants(call.constants))

  private def finishCall(call: AggregateCall, collected: Expression): Expression = {
    val inputs = Seq(0, 1).map(GetStructField(collected, _))
    val result = UdfCall(call.function, CALL_MODE_FINAL, inputs, call.constants)
    call.descriptor.kind.applyDeclaredType(call.descriptor, result, index = 0)
  }
}
