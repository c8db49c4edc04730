package tsudf.spark.execution

import scala.util.control.NonFatal

import org.apache.spark.TaskContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.GeneratePredicate
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import tsudf.spark.arrow.IndexedVector

/** A filter that outputs views of its input's columns, which keep their dictionaries. */
final case class ColumnarFilterExec(condition: Expression, child: SparkPlan) extends UnaryExecNode {
  def output: Seq[Attribute] = child.output
  override def outputPartitioning: Partitioning = child.outputPartitioning
  override def outputOrdering: Seq[SortOrder] = child.outputOrdering
  override def supportsColumnar: Boolean = true

  override lazy val metrics: Map[String, SQLMetric] =
    Map("numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"))

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] = {
    val (bound, rowCounter) =
      (BindReferences.bindReference(condition, child.output), metrics("numOutputRows"))
    Internals.mapPartitions(child.executeColumnar()) { batches =>
      val predicate = ColumnarFilterExec.createPredicate(bound)
      predicate.initialize(TaskContext.getPartitionId())
      batches
        .flatMap(ColumnarFilterExec.filter(_, predicate))
        .tapEach(batch => rowCounter.add(batch.numRows.toLong))
    }
  }

  protected def doExecute(): RDD[InternalRow] = throw new IllegalStateException(
    "ColumnarFilter outputs only batches")

  protected def withNewChildInternal(newChild: SparkPlan): ColumnarFilterExec =
    copy(child = newChild)
}

private object ColumnarFilterExec {

  /** Subexpression elimination would evaluate a repeated operand before the conjunct that guards it. */
  private def createPredicate(condition: Expression): BasePredicate =
    try GeneratePredicate.generate(condition, useSubexprElimination = false)
    // As in Spark, code that is too large to compile is interpreted, which evaluates lazily.
    catch { case NonFatal(_) => Predicate.createInterpreted(condition) }

  /** If `predicate` throws, the rows before the failing one are output first: a LIMIT may need no more. */
  private def filter(batch: ColumnarBatch, predicate: BasePredicate): Iterator[ColumnarBatch] = {
    val rows = new Array[Int](batch.numRows)
    var (row, count) = (0, 0)
    var failure = Option.empty[Throwable]
    try
      while (row < rows.length) {
        rows(count) = row
        if (predicate.eval(batch.getRow(row))) count += 1
        row += 1
      }
    catch { case NonFatal(error) => failure = Some(error) }
    def selectRows = Array.tabulate[ColumnVector](batch.numCols)(index =>
      new IndexedVector(batch.column(index), rows, 0, isDictionary = false))
    Iterator.single(
      if (count == rows.length) batch else new ColumnarBatch(selectRows, count)) ++ failure.iterator
      .map(throw _)
  }
}
