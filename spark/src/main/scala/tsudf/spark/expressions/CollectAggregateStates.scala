package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.TypedImperativeAggregate
import org.apache.spark.sql.catalyst.trees.TreePattern.TreePattern
import org.apache.spark.sql.types.DataType
import tsudf.spark.catalog.kinds.AggregateKind
import tsudf.spark.proto.CallMode.CALL_MODE_MERGE
import tsudf.spark.runner.RowByRowClient
import tsudf.spark.session.SessionFunction

/**
 * The JVM's part of an aggregate function. It collects a group's partial states, or else its rows
 * of arguments, for a later call to merge and finish. When a buffer grows large, it has the worker
 * merge the entries into one state.
 *
 * @param collectsStates
 *   true if `arguments` is one column of partial states
 * @param constants
 *   the function's constants, which `FinalizeUdfCalls` copies into `plannedConstants`
 */
final case class CollectAggregateStates(
    function: SessionFunction,
    arguments: Seq[Expression],
    collectsStates: Boolean,
    constants: DeferredConstants,
    plannedConstants: Option[PlannedConstants] = None,
    mutableAggBufferOffset: Int = 0,
    inputAggBufferOffset: Int = 0)
    extends TypedImperativeAggregate[AggregateBuffer]
    with FunctionReference {
  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern)

  def children: Seq[Expression] = arguments ++ plannedConstants
  val dataType: DataType = AggregateBuffer.getRowType(descriptor)
  def nullable: Boolean = false
  override def defaultResult: Option[Literal] = Some(Literal(new AggregateBuffer().toRow, dataType))
  override protected def flatArguments: Iterator[Any] = arguments.iterator

  @transient private lazy val projectArguments = UnsafeProjection.create(arguments)
  @transient private lazy val projectState = UnsafeProjection.create(descriptor.stateType)
  @transient private lazy val format = new AggregateBufferFormat(descriptor)
  @transient private lazy val mergeClient = {
    val inputs = AggregateKind.getInputTypes(descriptor, CALL_MODE_MERGE).zipWithIndex.map {
      case (inputType, index) => BoundReference(index, inputType, nullable = true)
    }
    new RowByRowClient(
      BatchedUdfCall(function, CALL_MODE_MERGE, inputs, plannedConstants.get.children),
      sharesThreads = true)
  }

  def createAggregationBuffer(): AggregateBuffer = new AggregateBuffer

  def update(buffer: AggregateBuffer, input: InternalRow): AggregateBuffer = {
    if (!collectsStates) buffer.addRow(projectArguments(input).copy())
    else {
      val state = arguments.head.eval(input).asInstanceOf[InternalRow]
      if (state != null) buffer.addState(projectState(state).copy())
    }
    compact(buffer)
  }

  def merge(buffer: AggregateBuffer, other: AggregateBuffer): AggregateBuffer = {
    buffer.addAll(other)
    compact(buffer)
  }

  def eval(buffer: AggregateBuffer): Any = compact(buffer).toRow

  def serialize(buffer: AggregateBuffer): Array[Byte] =
    format.serialize(compact(buffer))

  def deserialize(bytes: Array[Byte]): AggregateBuffer = format.deserialize(bytes)

  /** Changes `buffer` in place, because Spark keeps using it after `eval`. */
  private def compact(buffer: AggregateBuffer): AggregateBuffer = {
    if (buffer.needsCompaction) {
      var state: Any = null
      for (part <- buffer.splitForMerge()) state = mergeClient.call(part)
      buffer.replaceWith(projectState(state.asInstanceOf[InternalRow]).copy())
    }
    buffer
  }

  def withFunction(function: SessionFunction): CollectAggregateStates = copy(function = function)

  def withNewMutableAggBufferOffset(offset: Int): CollectAggregateStates =
    copy(mutableAggBufferOffset = offset)

  def withNewInputAggBufferOffset(offset: Int): CollectAggregateStates =
    copy(inputAggBufferOffset = offset)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): CollectAggregateStates =
    copy(
      arguments = children.take(arguments.size),
      plannedConstants = plannedConstants.map(_ => children.last.asInstanceOf[PlannedConstants]))
}
