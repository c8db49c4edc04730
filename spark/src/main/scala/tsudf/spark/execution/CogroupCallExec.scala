package tsudf.spark.execution

import java.util.NoSuchElementException

import scala.collection.AbstractIterator

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.physical.{ClusteredDistribution, Distribution}
import org.apache.spark.sql.execution.{BinaryExecNode, SparkPlan}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.types.BooleanType
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.runner.{
  GroupBoundaryDetector,
  InputBatch,
  PipelinedBatchIterator,
  RowBatcher,
  StreamRunner,
  TaskStream
}

/**
 * Merges two tables that are partitioned and sorted by their keys, and streams each key's left rows
 * and then its right rows through a cogroup function. Each table has its own shuffle and sort, which
 * is cheaper than those of a union, and needs none if the table is already partitioned.
 */
final case class CogroupCallExec(
    call: BatchedUdfCall,
    leftKeys: Seq[Attribute],
    leftInputs: Seq[Attribute],
    leftOrder: Seq[SortOrder],
    rightKeys: Seq[Attribute],
    rightInputs: Seq[Attribute],
    rightOrder: Seq[SortOrder],
    output: Seq[Attribute],
    left: SparkPlan,
    right: SparkPlan)
    extends BinaryExecNode
    with GroupExec {
  override def nodeName: String = "TypeScriptCogroup"

  override lazy val metrics: Map[String, SQLMetric] = TaskStream.createMetrics(sparkContext) +
    ("numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"))

  override def requiredChildDistribution: Seq[Distribution] =
    Seq(ClusteredDistribution(leftKeys), ClusteredDistribution(rightKeys))

  override def requiredChildOrdering: Seq[Seq[SortOrder]] = Seq(
    leftKeys.map(SortOrder(_, Ascending)) ++ leftOrder,
    rightKeys.map(SortOrder(_, Ascending)) ++ rightOrder)

  protected def doExecute(): RDD[InternalRow] = {
    // The fields of a row of `MergedRows` are the keys, two flags, the left row and the right row.
    val keyCount = leftKeys.size
    val config = createConfig(
      leftKeys.indices ++ getOrdinals(leftInputs, left, keyCount + 2) ++
        getOrdinals(rightInputs, right, keyCount + 2 + left.output.size) :+ keyCount,
      groupOrdinal = keyCount + 1
    )
    left.execute().zipPartitions(right.execute()) { (leftRows, rightRows) =>
      val rows = new MergedRows(
        new SortedSide(leftRows, leftKeys, left.output),
        new SortedSide(rightRows, rightKeys, right.output),
        RowOrdering.createNaturalAscendingOrdering(leftKeys.map(_.dataType))
      )
      toOutputRows(new PipelinedBatchIterator(new StreamRunner(config), new CogroupBatcher(rows)))
    }
  }

  protected def withNewChildrenInternal(newLeft: SparkPlan, newRight: SparkPlan): CogroupCallExec =
    copy(left = newLeft, right = newRight)
}

/** The next unread row of one table, and its key. Both are null at the end of the table. */
private final class SortedSide(
    rows: Iterator[InternalRow],
    keys: Seq[Attribute],
    columns: Seq[Attribute]) {
  private val boundaries = new GroupBoundaryDetector(keys, columns)
  val nullRow: InternalRow = new GenericInternalRow(columns.size)
  var row: InternalRow = _

  def key: UnsafeRow = if (row == null) null else boundaries.currentKey

  /** Reads the next row, and returns true if it has the same key as the previous row. */
  def advance(): Boolean = {
    row = if (rows.hasNext) rows.next() else null
    row != null && !boundaries.advance(row)
  }
}

/** Returns each key's left rows and then its right rows, as the fields that `doExecute` lists. */
private final class MergedRows(left: SortedSide, right: SortedSide, ordering: Ordering[InternalRow])
    extends AbstractIterator[InternalRow] {
  private val flags = new SpecificInternalRow(Seq(BooleanType, BooleanType))
  private val (prefix, sides, joined) = (new JoinedRow, new JoinedRow, new JoinedRow)
  private var isStarted = false

  /** The side of the row that `next` has returned. It advances once that row has been used. */
  private var consumedSide: SortedSide = _
  private var nextSide: SortedSide = _

  /** True while the left rows of a key that the right table also has are being returned. */
  private var hasRightRows = false
  var key: UnsafeRow = _
  var startsGroup = false

  def hasNext: Boolean = {
    if (!isStarted) {
      isStarted = true
      Seq(left, right).foreach(_.advance())
      selectGroup()
    } else if (consumedSide != null) {
      val continuesSide = consumedSide.advance()
      consumedSide = null
      startsGroup = false
      if (!continuesSide && hasRightRows) {
        hasRightRows = false
        nextSide = right
      } else if (!continuesSide) selectGroup()
    }
    key != null
  }

  def next(): InternalRow = {
    if (!hasNext) throw new NoSuchElementException
    consumedSide = nextSide
    val isRight = nextSide eq right
    flags.setBoolean(0, isRight)
    flags.setBoolean(1, startsGroup)
    joined(
      prefix(key, flags),
      if (isRight) sides(left.nullRow, right.row) else sides(left.row, right.nullRow))
  }

  private def selectGroup(): Unit = {
    val comparison =
      if (left.key == null) 1
      else if (right.key == null) -1
      else ordering.compare(left.key, right.key)
    nextSide = if (comparison <= 0) left else right
    hasRightRows = comparison == 0
    key = nextSide.key
    startsGroup = true
  }
}

private final class CogroupBatcher(rows: MergedRows) extends RowBatcher(rows, None) {
  override protected def addRow(batch: InputBatch, row: InternalRow): Unit = {
    if (rows.startsGroup) batch.addPassThroughRow(rows.key)
    batch.appendRow(row)
  }
}
