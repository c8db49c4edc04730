package tsudf.spark.execution

import scala.annotation.tailrec

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{AttributeSet, RowOrdering}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Complete, Partial}
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, LogicalPlan, Project}
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan, SparkStrategy}
import org.apache.spark.sql.execution.aggregate.{BaseAggregateExec, SortAggregateExec}
import tsudf.spark.expressions.CollectAggregateStates
import tsudf.spark.optimizer.PartialAggregate

/**
 * A `PartialAggregate` already outputs about one row for each group. Spark's partial aggregation
 * above it would combine nothing, and beyond 128 groups both of its phases would serialize and sort
 * their buffers. So the states are shuffled as they are, and are sorted once.
 * {{{
 *   ObjectHashAggregate [k], [collect(s)]                     SortAggregate [k], [collect(s)]
 *   +- ObjectHashAggregate [k], [partial_collect(s)]    =>    +- Project [k, s]
 *      +- TypeScriptFold [k, s]                                  +- TypeScriptFold [k, s]
 * }}}
 */
final class FoldedAggregateStrategy(session: SparkSession) extends SparkStrategy {
  def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case aggregate: Aggregate
        if aggregate.groupingExpressions.nonEmpty &&
          RowOrdering.isOrderable(aggregate.groupingExpressions) && isFolded(aggregate.child) =>
      session.sessionState.planner
        .Aggregation(aggregate)
        .flatMap(sparkPlan =>
          Some((sparkPlan, sparkPlan.children)).collect {
            case (last: BaseAggregateExec, Seq(partial: BaseAggregateExec))
                if partial.aggregateExpressions.forall(collectsFoldedStates) =>
              combinePhases(last, partial)
          })
    case _ => Nil
  }

  /** The partial phase's grouping expressions normalize NaN and -0.0. */
  private def combinePhases(last: BaseAggregateExec, partial: BaseAggregateExec): SparkPlan = {
    val states = AttributeSet(partial.aggregateExpressions).toSeq
    SortAggregateExec(
      last.requiredChildDistributionExpressions,
      isStreaming = false,
      numShufflePartitions = None,
      last.groupingExpressions,
      last.aggregateExpressions.map(_.copy(mode = Complete)),
      last.aggregateAttributes,
      initialInputBufferOffset = 0,
      last.resultExpressions,
      ProjectExec(partial.groupingExpressions ++ states, partial.child)
    )
  }

  @tailrec private def isFolded(plan: LogicalPlan): Boolean = plan match {
    case Project(_, child) => isFolded(child)
    case fold: PartialAggregate => !fold.keepsRows
    case _ => false
  }

  private def collectsFoldedStates(expression: AggregateExpression): Boolean = expression match {
    case AggregateExpression(collect: CollectAggregateStates, Partial, false, None, _) =>
      collect.collectsStates
    case _ => false
  }
}
