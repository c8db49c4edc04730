package tsudf.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{PartitioningPreservingUnaryExecNode, SparkPlan}
import org.apache.spark.sql.types.IntegerType
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.runner.{
  ColumnarAggregateBatcher,
  PartialAggregateBatcher,
  PipelinedBatchIterator,
  RowAggregateBatcher,
  StageLayout,
  StreamConfig,
  StreamRunner
}

/** Folds each partition's rows into a state for each group: see `PartialAggregate`. */
final case class PartialAggregateExec(
    calls: Seq[BatchedUdfCall],
    states: Seq[Attribute],
    keys: Seq[Attribute],
    passThrough: Option[Seq[Attribute]],
    child: SparkPlan)
    extends UdfExec
    with PartitioningPreservingUnaryExecNode {
  override def nodeName: String = "TypeScriptFold"
  def output: Seq[Attribute] = passThrough.getOrElse(keys) ++ states
  protected def displayedCalls: Seq[Expression] = calls
  protected def outputExpressions: Seq[NamedExpression] = output

  override def readsColumnarInput: Boolean = passThrough.isEmpty

  protected def doExecute(): RDD[InternalRow] = {
    val layout = new StageLayout(calls.zip(states))
    if (keys.nonEmpty) layout.setGroupColumn(createExtraColumn(IntegerType))
    val config = createConfig(layout)
    val (keyColumns, passThroughColumns, inputAttributes) = (keys, passThrough, child.output)
    if (readsColumnarInput && child.supportsColumnar)
      toRowOutput(child.executeColumnar()) { batches =>
        val batcher = new ColumnarAggregateBatcher(batches, keyColumns, inputAttributes)
        PartialAggregateExec.foldInput(batcher, config)
      }
    else
      toRowOutput(executeChildAsRows()) { rows =>
        val projection = passThroughColumns.map(UnsafeProjection.create(_, inputAttributes))
        val batcher = new RowAggregateBatcher(rows, keyColumns, projection, inputAttributes)
        PartialAggregateExec.foldInput(batcher, config)
      }
  }

  protected def withNewChildInternal(newChild: SparkPlan): PartialAggregateExec =
    copy(child = newChild)
}

object PartialAggregateExec {
  private def foldInput(
      batcher: PartialAggregateBatcher[_],
      config: StreamConfig): Iterator[InternalRow] = {
    val (joined, nullStates) = (new JoinedRow, new GenericInternalRow(config.responseTypes.size))
    new PipelinedBatchIterator(new StreamRunner(config), batcher).flatMap { response =>
      if (response.isFlushRequested) batcher.requestFlush()
      val groups = response.input.flushedGroups
      response.checkRowCount(groups.fold(0)(_.size))
      // These are output once, and before the states, so that a group's rows keep their order.
      val isFirstResponse =
        response.offset == 0 && (response.rowCount > 0 || response.isLastForInput)
      val rowsWithoutState = if (isFirstResponse) response.input.passThroughRows else Nil
      lazy val stateBatch = response.toColumnarBatch
      rowsWithoutState.iterator.map(joined(_, nullStates)) ++
        Iterator.tabulate(response.rowCount)(row =>
          joined(groups.get.nextOutputRow(), stateBatch.getRow(row)))
    }
  }
}
