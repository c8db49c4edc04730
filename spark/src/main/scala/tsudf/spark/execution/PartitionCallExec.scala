package tsudf.spark.execution

import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.physical.{
  AllTuples,
  ClusteredDistribution,
  Distribution,
  UnspecifiedDistribution
}
import org.apache.spark.sql.execution.{PartitioningPreservingUnaryExecNode, SparkPlan}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.tsudf.Internals.mapPartitions
import org.apache.spark.sql.types.BooleanType
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.optimizer.steps.StepList
import tsudf.spark.runner.{
  GroupBoundaryDetector,
  GroupResults,
  InputBatch,
  PipelinedBatchIterator,
  ResponseBatch,
  RowBatcher,
  StageLayout,
  StreamRunner
}
import tsudf.spark.runner.program.ProgramRunner

/**
 * Streams sorted groups through a partition function, or a stateful function in a batch query.
 *
 * @param retained
 *   the columns that precede `results`: each row's own with `passThrough`, and else its group's keys
 */
final case class PartitionCallExec(
    call: BatchedUdfCall,
    keys: Seq[SortOrder],
    order: Seq[SortOrder],
    singlePartition: Boolean,
    retained: Seq[Attribute],
    results: Seq[Attribute],
    child: SparkPlan)
    extends UdfExec
    with PartitioningPreservingUnaryExecNode {
  override def nodeName: String = "TypeScriptPartition"
  def output: Seq[Attribute] = retained ++ results
  protected def displayedCalls: Seq[Expression] = Seq(call)
  protected def outputExpressions: Seq[NamedExpression] = output

  override def requiredChildDistribution: Seq[Distribution] = Seq(
    if (singlePartition) AllTuples
    else if (keys.isEmpty) UnspecifiedDistribution
    else ClusteredDistribution(keys.map(_.child)))

  override def requiredChildOrdering: Seq[Seq[SortOrder]] = Seq(keys ++ order)

  override def supportsColumnar: Boolean =
    retained.isEmpty && results.forall(UdfExec.canOutputAsColumn)

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val resultCount = results.size
    toColumnarOutput(runGroups())(PartitionCallExec.selectResults(_, resultCount))
  }

  protected def doExecute(): RDD[InternalRow] = {
    val resultCount = results.size
    if (retained.isEmpty) toRowOutput(runGroups())(PartitionCallExec.iterateResults(_, resultCount))
    else {
      val (config, createBatcher) = (createGroupConfig(), getBatcherFactory)
      val (columns, inputAttributes) = (retained, child.output)
      val isPassThrough = call.descriptor.grouping.passThrough
      toRowOutput(executeChildAsRows()) { rows =>
        def run(input: Iterator[InternalRow], projectKey: Option[UnsafeProjection]) =
          new PipelinedBatchIterator(new StreamRunner(config), createBatcher(input, projectKey))
        val project = UnsafeProjection.create(columns, inputAttributes)
        if (!isPassThrough) GroupResults.prependKeys(run(rows, Some(project)))
        else {
          // A function may read a whole group before it returns a row, so the queue can spill.
          val queue = Internals.createRowQueue(TaskContext.get(), columns.size)
          TaskContext.get().addTaskCompletionListener[Unit](_ => queue.close())
          val joined = new JoinedRow
          PartitionCallExec
            .iterateResults(run(rows.tapEach(row => queue.add(project(row))), None), resultCount)
            .map(result => joined(queue.remove(), result))
        }
      }
    }
  }

  private def createLayout() =
    new StageLayout(Seq(call -> AttributeReference(call.name, call.dataType)()))

  /** The keys that the worker needs for its errors, because they are not among the call's inputs. */
  private def shownKeys: Seq[Attribute] =
    if (call.descriptor.grouping.keys.nonEmpty) Nil
    else
      keys.map(_.child).collect {
        case key: Attribute if ProgramRunner.canOutputAsColumn(key.dataType) => key
      }

  private def createGroupConfig() = {
    val layout = createLayout().setGroupColumn(createExtraColumn(BooleanType))
    for ((key, index) <- shownKeys.zipWithIndex) {
      val name = if (key.name == StepList.ColumnName) s"_$index" else key.name
      layout.addShownKey(name, BoundReference(child.output.size + 1 + index, key.dataType, true))
    }
    createConfig(layout)
  }

  /** The function does not refer to this node, so that tasks do not serialize the plan. */
  private def getBatcherFactory = {
    val (keyColumns, inputAttributes) = (keys.map(_.child), child.output)
    val startFields = (Literal(true) +: shownKeys).toVector
    (rows: Iterator[InternalRow], projectKey: Option[UnsafeProjection]) =>
      new GroupBatcher(
        rows,
        new GroupBoundaryDetector(keyColumns, inputAttributes),
        UnsafeProjection.create(startFields, inputAttributes),
        startFields.size,
        projectKey)
  }

  private def runGroups(): RDD[ResponseBatch] =
    if (keys.isEmpty) runStream(createConfig(createLayout()))
    else {
      val (config, createBatcher) = (createGroupConfig(), getBatcherFactory)
      mapPartitions(executeChildAsRows()) { rows =>
        new PipelinedBatchIterator(new StreamRunner(config), createBatcher(rows, None))
      }
    }

  protected def withNewChildInternal(newChild: SparkPlan): PartitionCallExec =
    copy(child = newChild)
}

object PartitionCallExec {

  /** The function's columns, without the index of each row's group. */
  private def selectResults(response: ResponseBatch, resultCount: Int): ColumnarBatch =
    new ColumnarBatch(response.vectors.takeRight(resultCount), response.rowCount)

  private def iterateResults(responses: Iterator[ResponseBatch], resultCount: Int) =
    responses
      .filter(_.rowCount > 0)
      .flatMap(response => UdfExec.iterateRows(selectResults(response, resultCount)))
}

/**
 * Appends the `startFieldCount` fields of `projectStart` to each group's first row, and keeps
 * `projectKey` of that row. On other rows, the first of those fields is false and the rest are NULL.
 */
private final class GroupBatcher(
    rows: Iterator[InternalRow],
    boundaries: GroupBoundaryDetector,
    projectStart: UnsafeProjection,
    startFieldCount: Int,
    projectKey: Option[UnsafeProjection])
    extends RowBatcher(rows, None) {
  private val continuesGroup = InternalRow.fromSeq(false +: Seq.fill(startFieldCount - 1)(null))
  private val joined = new JoinedRow

  override protected def addRow(batch: InputBatch, row: InternalRow): Unit = {
    val isNewGroup = boundaries.advance(row)
    if (isNewGroup) projectKey.foreach(project => batch.addPassThroughRow(project(row).copy()))
    batch.appendRow(joined(row, if (isNewGroup) projectStart(row) else continuesGroup))
  }
}
