package tsudf.spark.execution

import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{
  OrderPreservingUnaryExecNode,
  PartitioningPreservingUnaryExecNode,
  SparkPlan
}
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.optimizer.FrameColumns
import tsudf.spark.runner.{PipelinedBatchIterator, RowBatcher, StageLayout, StreamRunner}

/** Appends aggregates over window frames: see `WindowAggregate`. */
final case class WindowAggregateExec(
    calls: Seq[BatchedUdfCall],
    results: Seq[Attribute],
    frame: FrameColumns,
    passThrough: Seq[Attribute],
    child: SparkPlan)
    extends UdfExec
    with PartitioningPreservingUnaryExecNode
    with OrderPreservingUnaryExecNode {
  override def nodeName: String = "TypeScriptWindow"
  def output: Seq[Attribute] = passThrough ++ results
  protected def displayedCalls: Seq[Expression] = calls
  protected def outputExpressions: Seq[NamedExpression] = output
  protected def orderingExpressions: Seq[SortOrder] = child.outputOrdering

  protected def doExecute(): RDD[InternalRow] = {
    val layout = new StageLayout(calls.zip(results))
      .setGroupColumn(frame.startsPartition)
      .setFrameColumns(frame.frameEnd, frame.frameSize)
    val (config, passThroughColumns, inputAttributes) =
      (createConfig(layout), passThrough, child.output)
    toRowOutput(executeChildAsRows()) { rows =>
      // A row's result can lag by a whole partition, so its other values wait in a queue that spills.
      val queue = new PassThroughQueue(passThroughColumns, inputAttributes)
      val batcher = new RowBatcher(rows.tapEach(queue.add), None)
      new PipelinedBatchIterator(new StreamRunner(config), batcher)
        .filter(_.rowCount > 0)
        .flatMap(response => UdfExec.iterateRows(response.toColumnarBatch).map(queue.joinWithNext))
    }
  }

  protected def withNewChildInternal(newChild: SparkPlan): WindowAggregateExec =
    copy(child = newChild)
}

/** A first-in, first-out queue of the `columns` of input rows, in the task's memory or on disk. */
private final class PassThroughQueue(columns: Seq[Attribute], inputAttributes: Seq[Attribute]) {
  private val project = UnsafeProjection.create(columns, inputAttributes)
  private val queue = Internals.createRowQueue(TaskContext.get(), columns.size)
  private val joined = new JoinedRow
  TaskContext.get().addTaskCompletionListener[Unit](_ => queue.close())

  def add(row: InternalRow): Unit = if (columns.nonEmpty) queue.add(project(row)): Unit

  def joinWithNext(results: InternalRow): InternalRow =
    if (columns.isEmpty) results else joined(queue.remove(), results)
}
