package tsudf.spark.execution

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.streaming.operators.stateful.{
  SessionWindowStateStoreSaveExec,
  StateStoreSaveExec
}
import org.apache.spark.sql.types.{BinaryType, DataType}
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.{
  AggregateBuffer,
  AggregateBufferFormat,
  CollectAggregateStates,
  MovableUdfCall
}
import tsudf.spark.optimizer.steps.StepBuilder
import tsudf.spark.proto.CallMode

/**
 * Merges each group's buffer into one state before a stream stores it, in batches.
 * {{{
 *   StateStoreSave                           StateStoreSave
 *   +- Aggregate [merge collect_states]  =>  +- TypeScriptCalls [merge(buffer)]
 *                                               +- Aggregate [merge collect_states]
 * }}}
 */
private object CompactStreamingState extends Rule[SparkPlan] {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case save @ (_: StateStoreSaveExec | _: SessionWindowStateStoreSaveExec) =>
      save.mapChildren {
        case aggregate: BaseAggregateExec => compactBuffers(aggregate)
        case other => other
      }
  }

  private def compactBuffers(aggregate: BaseAggregateExec): SparkPlan = {
    val functions = aggregate.aggregateExpressions.map(_.aggregateFunction)
    val bufferColumns = aggregate.output.takeRight(functions.map(_.aggBufferAttributes.size).sum)
    val offsets = functions.scanLeft(0)(_ + _.aggBufferAttributes.size)
    val collects = functions.zip(offsets).collect {
      case (collect: CollectAggregateStates, offset) => collect -> bufferColumns(offset)
    }
    collects.groupBy(_._1.function.settings).values.foldLeft[SparkPlan](aggregate) {
      (child, group) =>
        val builder = new StepBuilder(Map.empty, Nil)
        val compacted = AttributeMap(group.map { case (collect, buffer) =>
          val entries = builder.stepList.compute(DecodeAggregateBuffer(collect.descriptor, buffer))
          val constants = collect.plannedConstants.get.children
          val merge = MovableUdfCall(
            collect.function,
            CallMode.CALL_MODE_MERGE,
            Seq(0, 1).map(GetStructField(entries, _)),
            constants)
          val state = builder.extract(merge, builder.selectRows(IsNotNull(entries), None))
          buffer -> Alias(
            Coalesce(Seq(EncodeAggregateState(collect.descriptor, state), buffer)),
            buffer.name)(buffer.exprId)
        })
        EvalCallsExec.project(
          child.output.map(column => compacted.getOrElse(column, column)),
          builder.stepList.steps,
          child)
    }
  }
}

/** The states and rows of a serialized buffer, or NULL if it has nothing to merge. */
private final case class DecodeAggregateBuffer(function: FunctionDescriptor, child: Expression)
    extends UnaryExpression
    with CodegenFallback {
  @transient private lazy val format = new AggregateBufferFormat(function)

  val dataType: DataType = AggregateBuffer.getRowType(function)
  override def nullable: Boolean = true

  override protected def nullSafeEval(bytes: Any): Any = {
    val buffer = format.deserialize(bytes.asInstanceOf[Array[Byte]])
    if (buffer.isCompact) null else buffer.toRow
  }

  protected def withNewChildInternal(newChild: Expression): DecodeAggregateBuffer =
    copy(child = newChild)
}

/** A serialized buffer with one state. */
private final case class EncodeAggregateState(function: FunctionDescriptor, child: Expression)
    extends UnaryExpression
    with CodegenFallback {
  @transient private lazy val format = new AggregateBufferFormat(function)
  @transient private lazy val projectState = UnsafeProjection.create(function.stateType)

  def dataType: DataType = BinaryType

  override protected def nullSafeEval(state: Any): Any = {
    val buffer = new AggregateBuffer
    buffer.addState(projectState(state.asInstanceOf[InternalRow]))
    format.serialize(buffer)
  }

  protected def withNewChildInternal(newChild: Expression): EncodeAggregateState =
    copy(child = newChild)
}
