package tsudf.spark.execution

import java.util.NoSuchElementException

import scala.collection.AbstractIterator

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{PartitioningPreservingUnaryExecNode, SparkPlan}
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.runner.{ResponseBatch, StageLayout}

/** Joins each input row with the rows that a table function yields for it. */
final case class TableCallExec(
    call: BatchedUdfCall,
    results: Seq[Attribute],
    passThrough: Seq[Attribute],
    outer: Boolean,
    child: SparkPlan)
    extends UdfExec
    with PartitioningPreservingUnaryExecNode {
  override def nodeName: String = "TypeScriptTable"
  def output: Seq[Attribute] = passThrough ++ results
  protected def displayedCalls: Seq[Expression] = Seq(call)
  protected def outputExpressions: Seq[NamedExpression] = output

  override def supportsColumnar: Boolean =
    passThrough.isEmpty && !outer && results.forall(UdfExec.canOutputAsColumn)

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    toColumnarOutput(runCall())(response =>
      new ColumnarBatch(response.vectors.tail, response.rowCount))

  protected def doExecute(): RDD[InternalRow] = {
    val (resultCount, isOuter) = (results.size, outer)
    toRowOutput(runCall())(new TableFunctionJoinIterator(_, resultCount, isOuter))
  }

  private def runCall() =
    runStream(
      createConfig(new StageLayout(Seq(call -> AttributeReference(call.name, call.dataType)()))),
      passThrough)

  protected def withNewChildInternal(newChild: SparkPlan): TableCallExec = copy(child = newChild)
}

/**
 * The first column of a response has the input row of each yielded row. If `outer` is true, an input
 * row that yielded nothing is output with `resultCount` NULLs.
 */
private final class TableFunctionJoinIterator(
    responses: Iterator[ResponseBatch],
    resultCount: Int,
    outer: Boolean)
    extends AbstractIterator[InternalRow] {
  private val nullResults = new GenericInternalRow(resultCount)
  private val joined = new JoinedRow
  private var response: ResponseBatch = _
  private var results: ColumnarBatch = _
  private var resultIndex = 0
  private var firstUnjoinedRow = 0

  private def hasResult = resultIndex < response.rowCount

  /** No input row before this one has further results. */
  private def nextInputRow =
    if (hasResult) response.vectors(0).getInt(resultIndex)
    else if (response.isLastForInput) response.input.rowCount
    else 0

  private def hasUnmatchedRow = outer && firstUnjoinedRow < nextInputRow

  def hasNext: Boolean = {
    while (response == null || !(hasResult || hasUnmatchedRow)) {
      if (response != null && response.isLastForInput) firstUnjoinedRow = 0
      response = null
      if (!responses.hasNext) return false
      response = responses.next()
      resultIndex = 0
      if (hasResult) results = new ColumnarBatch(response.vectors.tail, response.rowCount)
    }
    true
  }

  def next(): InternalRow =
    if (!hasNext) throw new NoSuchElementException
    else if (hasUnmatchedRow) joinWithInput(firstUnjoinedRow, nullResults)
    else {
      val row = joinWithInput(nextInputRow, results.getRow(resultIndex))
      resultIndex += 1
      row
    }

  private def joinWithInput(inputRow: Int, values: InternalRow): InternalRow = {
    firstUnjoinedRow = inputRow + 1
    val passThroughRows = response.input.passThroughRows
    if (passThroughRows.isEmpty) values else joined(passThroughRows(inputRow), values)
  }
}
