package tsudf.spark.optimizer

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Count}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project, Window}
import tsudf.spark.expressions.{AggregateCall, BatchedUdfCall}
import tsudf.spark.optimizer.steps.StepList
import tsudf.spark.proto.CallMode.CALL_MODE_WINDOW

/**
 * Plans the TypeScript aggregates of a Window. Spark's operator computes only where each row's
 * frame ends and how many rows it has, and the worker then folds the frames as the rows stream by.
 * {{{
 *                                          WindowAggregate [average(x)], frame (first#1, end#2, size#3)
 *   Window [average(x) OVER w]       =>    +- Window [count(1) OVER … AS end#2, count(1) OVER w AS size#3]
 * }}}
 */
private object ExtractWindowCalls {
  def apply(plan: LogicalPlan): LogicalPlan = ExtractCalls.transformOperators(plan) {
    case window: Window
        if window.windowExpressions.exists(_.exists(_.isInstanceOf[AggregateCall])) =>
      rewrite(window)
    case operator => operator
  }

  private def rewrite(window: Window): LogicalPlan = {
    val counts = mutable.LinkedHashMap.empty[WindowSpecDefinition, Alias]
    def countRows(spec: WindowSpecDefinition, frame: WindowFrame): Attribute = {
      val framed = spec.copy(frameSpecification = frame)
      val count = WindowExpression(Count(Literal(1)).toAggregateExpression(), framed)
      counts.getOrElseUpdate(framed, Alias(count, StepList.ColumnName)()).toAttribute
    }
    def getFrameColumns(spec: WindowSpecDefinition) = {
      val frame = spec.frameSpecification.asInstanceOf[SpecifiedWindowFrame]
      FrameColumns(
        EqualTo(
          countRows(spec, SpecifiedWindowFrame(RowFrame, UnboundedPreceding, CurrentRow)),
          Literal(1L)),
        countRows(spec, frame.copy(lower = UnboundedPreceding)),
        Option.when(frame.lower != UnboundedPreceding)(countRows(spec, frame))
      )
    }

    val calls = mutable.LinkedHashMap.empty[(FrameColumns, BatchedUdfCall), Attribute]
    val (builtIns, outputs) = window.windowExpressions.map { column =>
      column.transformDown {
        case WindowExpression(AggregateExpression(call: AggregateCall, _, _, filter, _), spec) =>
          val batched =
            BatchedUdfCall(call.function, CALL_MODE_WINDOW, call.arguments, call.constants, filter)
          val result = calls.getOrElseUpdate(
            (getFrameColumns(spec), batched),
            AttributeReference(call.name, batched.dataType)())
          call.descriptor.kind.applyDeclaredType(call.descriptor, result, index = 0)
      } match {
        case unchanged if unchanged.fastEquals(column) => (Some(column), column.toAttribute)
        case rewritten => (None, rewritten.asInstanceOf[NamedExpression])
      }
    }.unzip
    val framed: LogicalPlan = window.copy(windowExpressions = builtIns.flatten ++ counts.values)
    val streams = calls.toSeq.groupBy { case ((frame, call), _) => (frame, call.function.settings) }
    val aggregated = streams.toSeq.sortBy(_._2.head._2.exprId.id).foldLeft(framed) {
      case (child, ((frame, _), group)) =>
        WindowAggregate(group.map(_._1._2), group.map(_._2), frame, child)
    }
    Project(window.child.output ++ outputs, aggregated)
  }
}
