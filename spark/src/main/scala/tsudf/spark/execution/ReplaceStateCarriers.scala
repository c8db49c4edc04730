package tsudf.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{SortExec, SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.streaming.operators.stateful.transformwithstate.TransformWithStateExec
import tsudf.spark.expressions.BatchedUdfCall

/** A `StreamingStatefulCall` while Spark prepares its `StateCarrier`. */
final case class PendingStatefulCallExec(
    call: BatchedUdfCall,
    order: Seq[(SortDirection, NullOrdering)],
    output: Seq[Attribute],
    child: SparkPlan)
    extends UnaryExecNode {
  override def producedAttributes: AttributeSet = outputSet

  protected def doExecute(): RDD[InternalRow] =
    throw new IllegalStateException(s"${call.name} was not planned")

  protected def withNewChildInternal(newChild: SparkPlan): PendingStatefulCallExec =
    copy(child = newChild)
}

/**
 * Moves a carrier's state store, clocks and shuffled input to the node that runs the function.
 * {{{
 *   PendingStatefulCall [f], order [ts]
 *   +- TransformWithState [k]             =>   TypeScriptStateful [f]
 *      :- Sort [k]                             +- Sort [k, ts]
 *      +- the empty initial state
 * }}}
 */
private object ReplaceStateCarriers extends Rule[SparkPlan] {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case PendingStatefulCallExec(call, order, output, carrier: TransformWithStateExec) =>
      val (inputs, sortColumns) = carrier.dataAttributes.splitAt(call.descriptor.parameters.size)
      val ordering = carrier.groupingAttributes.map(SortOrder(_, Ascending)) ++
        sortColumns.zip(order).map { case (column, (direction, nullOrdering)) =>
          SortOrder(column, direction, nullOrdering, Nil)
        }
      val sorted = carrier.child match {
        case input if SortOrder.orderingSatisfies(input.outputOrdering, ordering) => input
        case sort: SortExec if !sort.global => sort.copy(sortOrder = ordering)
        case input => SortExec(ordering, global = false, input)
      }
      StatefulCallExec(
        call,
        carrier.groupingAttributes,
        inputs,
        output,
        carrier.stateInfo,
        carrier.batchTimestampMs.getOrElse(0L),
        carrier.prevBatchTimestampMs.getOrElse(0L),
        carrier.eventTimeWatermarkForLateEvents,
        carrier.eventTimeWatermarkForEviction,
        sorted
      )
  }
}
