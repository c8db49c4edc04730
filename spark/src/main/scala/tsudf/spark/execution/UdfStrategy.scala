package tsudf.spark.execution

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, Generate, LogicalPlan, Project}
import org.apache.spark.sql.execution.{FilterExec, ProjectExec, SparkPlan, SparkStrategy}
import tsudf.spark.expressions.{BatchedUdfCall, TableCall}
import tsudf.spark.optimizer.{
  CogroupCall,
  EvalCalls,
  FrameColumns,
  NumberRows,
  PartialAggregate,
  PartitionCall,
  StreamingStatefulCall,
  WindowAggregate
}
import tsudf.spark.optimizer.steps.{SafeExpressions, StepList}
import tsudf.spark.proto.CallMode

/** Maps each logical node of tsudf to a physical node that outputs only what its parent uses. */
object UdfStrategy extends SparkStrategy {
  def apply(plan: LogicalPlan): Seq[SparkPlan] = (plan match {
    case NumberRows(rowId, child) =>
      Some(
        ProjectExec(
          child.output :+ Alias(MonotonicallyIncreasingID(), rowId.name)(rowId.exprId),
          planLater(child)))
    case node: CogroupCall =>
      Some(
        CogroupCallExec(
          node.call,
          node.leftKeys,
          node.leftInputs,
          node.leftOrder,
          node.rightKeys,
          node.rightInputs,
          node.rightOrder,
          node.output,
          planLater(node.left),
          planLater(node.right)
        ))
    case StreamingStatefulCall(call, order, output, carrier) =>
      Some(PendingStatefulCallExec(call, order, output, planLater(carrier)))
    case Project(list, Filter(condition, node)) =>
      planNode(node, AttributeSet(list :+ condition)).map(calls =>
        project(list, FilterExec(condition, calls)))
    case Project(list, node) => planNode(node, AttributeSet(list)).map(project(list, _))
    case node => planNode(node, node.outputSet)
  }).toSeq

  private def project(list: Seq[NamedExpression], child: SparkPlan) =
    if (list == child.output) child else ProjectExec(list, child)

  private def planNode(node: LogicalPlan, getUsed: => AttributeSet): Option[SparkPlan] = {
    lazy val used = getUsed
    lazy val passThrough = node.children.head.output.filter(used.contains)
    lazy val input = new InputProjection(node.children.head)
    Some(node).collect {
      case EvalCalls(steps, child) =>
        EvalCallsExec(
          steps,
          passThrough,
          steps.map(_.output).filter(used.contains),
          planLater(child))
      case PartialAggregate(calls, states, keys, keepsRows, _) =>
        PartialAggregateExec(
          calls.map(input.bindCall),
          states,
          keys,
          Option.when(keepsRows)(passThrough),
          input.plan(passThrough ++ keys))
      case WindowAggregate(calls, results, frame, _) =>
        val frameColumns = frame.mapChildren(input.toColumn).asInstanceOf[FrameColumns]
        WindowAggregateExec(
          calls.map(input.bindCall),
          results,
          frameColumns,
          passThrough,
          input.plan(passThrough))
      case generate @ Generate(TableCall(function, arguments, constants), _, outer, _, _, _) =>
        val call =
          input.bindCall(BatchedUdfCall(function, CallMode.CALL_MODE_CALL, arguments, constants))
        val columns = passThrough.filter(generate.outputSet.contains)
        TableCallExec(call, generate.qualifiedGeneratorOutput, columns, outer, input.plan(columns))
      case partition @ PartitionCall(call, keys, order, singlePartition, _, results, _) =>
        val retained = partition.retained.filter(used.contains)
        PartitionCallExec(
          input.bindCall(call),
          keys.map(input.bindOrder),
          order.map(input.bindOrder),
          singlePartition,
          retained,
          results,
          input.plan(retained))
    }
  }

  /** Computes, below a node, those of its inputs that are not yet columns. */
  private final class InputProjection(child: LogicalPlan) {
    private val columns = mutable.ArrayBuffer.empty[NamedExpression]

    def bindCall(call: BatchedUdfCall): BatchedUdfCall = {
      val guard = call.guard.map(toColumn)
      val arguments = call.arguments.map {
        case literal: Literal => literal
        case argument if call.guard.isEmpty || SafeExpressions.isSafe(argument) =>
          toColumn(argument)
        case argument => toColumn(If(call.guard.get, argument, Literal(null, argument.dataType)))
      }
      call.copy(arguments = arguments, guard = guard, nullGuards = call.nullGuards.map(toColumn))
    }

    def bindOrder(order: SortOrder): SortOrder = order.copy(child = toColumn(order.child))

    def toColumn(value: Expression): Attribute = {
      columns += (value match {
        case attribute: Attribute => attribute
        case _ => Alias(value, StepList.ColumnName)()
      })
      columns.last.toAttribute
    }

    /** Call this after all inputs have been bound. */
    def plan(passThrough: Seq[Attribute]): SparkPlan =
      if (columns.forall(_.isInstanceOf[Attribute])) planLater(child)
      else ProjectExec((passThrough ++ columns).distinctBy(_.exprId), planLater(child))
  }
}
