package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.plans.logical.statsEstimation.EstimationUtils
import org.apache.spark.sql.types.{DataType, NullType}
import tsudf.spark.expressions.{BatchedUdfCall, EvaluationStep}

/** A node that calls TypeScript functions. */
sealed trait UdfNode extends UnaryNode with SupportsNonDeterministicExpression {
  def allowNonDeterministicExpression: Boolean = true

  /** Scales the child's size as for a projection, so that Spark picks the same join strategies. */
  override def stats: Statistics = statsCache.getOrElse {
    val childStats = child.stats
    val sizeInBytes = childStats.sizeInBytes * EstimationUtils.getSizePerRow(output) /
      EstimationUtils.getSizePerRow(child.output)
    statsCache = Some(childStats.copy(sizeInBytes = sizeInBytes.max(1), isRuntime = false))
    statsCache.get
  }
}

/** Runs `steps` on each row, in batches and on one stream, and appends their outputs as columns. */
final case class EvalCalls(steps: Seq[EvaluationStep], child: LogicalPlan) extends UdfNode {
  lazy val output: Seq[Attribute] = child.output ++ steps.map(_.output)
  override lazy val references: AttributeSet = EvaluationStep.getInputs(steps)
  override def producedAttributes: AttributeSet = AttributeSet(steps.map(_.output))
  override def maxRows: Option[Long] = child.maxRows

  // Spark canonicalizes an attribute by its index here, so equal programs compare equal.
  override def allAttributes: AttributeSeq = child.output ++ EvaluationStep.listAssigned(steps)

  protected def withNewChildInternal(newChild: LogicalPlan): EvalCalls = copy(child = newChild)
}

/**
 * The map side of aggregate functions: returns partial states for the groups in each partition.
 * If `keepsRows` is true, every input row is output. The state columns are then NULL, except on
 * each group's last row before a flush.
 */
final case class PartialAggregate(
    calls: Seq[BatchedUdfCall],
    states: Seq[Attribute],
    keys: Seq[Attribute],
    keepsRows: Boolean,
    child: LogicalPlan)
    extends UdfNode {
  def output: Seq[Attribute] = (if (keepsRows) child.output else keys) ++ states
  override def producedAttributes: AttributeSet = AttributeSet(states)
  override def maxRows: Option[Long] = child.maxRows
  override protected lazy val validConstraints: ExpressionSet = ExpressionSet()

  protected def withNewChildInternal(newChild: LogicalPlan): PartialAggregate =
    copy(child = newChild)
}

/** The columns that give a row's window frame: see `CallList` in proto/tsudf/stream.proto. */
final case class FrameColumns(
    startsPartition: Expression,
    frameEnd: Expression,
    frameSize: Option[Expression])
    extends Expression
    with Unevaluable {
  def children: Seq[Expression] = Seq(startsPartition, frameEnd) ++ frameSize
  def dataType: DataType = NullType
  def nullable: Boolean = true

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): FrameColumns =
    FrameColumns(children(0), children(1), children.lift(2))
}

/** Appends aggregates over window frames. `child` must be the Window that computes `frame`. */
final case class WindowAggregate(
    calls: Seq[BatchedUdfCall],
    results: Seq[Attribute],
    frame: FrameColumns,
    child: LogicalPlan)
    extends UdfNode {
  def output: Seq[Attribute] = child.output ++ results
  override def producedAttributes: AttributeSet = AttributeSet(results)
  override def maxRows: Option[Long] = child.maxRows

  protected def withNewChildInternal(newChild: LogicalPlan): WindowAggregate =
    copy(child = newChild)
}

/**
 * Calls a function on each group. With no `keys`, each of Spark's partitions is a group. `results`
 * follow all columns of `child` if the function has `passThrough`, and else `outputKeys`.
 */
final case class PartitionCall(
    call: BatchedUdfCall,
    keys: Seq[SortOrder],
    order: Seq[SortOrder],
    singlePartition: Boolean,
    outputKeys: Seq[Attribute],
    results: Seq[Attribute],
    child: LogicalPlan)
    extends UdfNode {
  def retained: Seq[Attribute] =
    if (call.descriptor.grouping.passThrough) child.output else outputKeys
  def output: Seq[Attribute] = retained ++ results
  override def producedAttributes: AttributeSet = AttributeSet(results)
  override def metadataOutput: Seq[Attribute] = Nil
  override protected lazy val validConstraints: ExpressionSet = ExpressionSet()

  protected def withNewChildInternal(newChild: LogicalPlan): PartitionCall = copy(child = newChild)
}

/** Appends a unique `rowId`. It does not change the size estimate, and so not the join strategy. */
final case class NumberRows(rowId: Attribute, child: LogicalPlan) extends UnaryNode {
  def output: Seq[Attribute] = child.output :+ rowId
  override def producedAttributes: AttributeSet = AttributeSet(rowId)
  override def stats: Statistics = child.stats

  protected def withNewChildInternal(newChild: LogicalPlan): NumberRows = copy(child = newChild)
}
