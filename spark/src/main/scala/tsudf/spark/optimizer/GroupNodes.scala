package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import tsudf.spark.expressions.BatchedUdfCall

/**
 * Calls a cogroup function on each key of two tables. `call` has no arguments: they are the keys
 * and the inputs of each side. `output` is the keys, then the function's columns.
 */
final case class CogroupCall(
    call: BatchedUdfCall,
    leftKeys: Seq[Attribute],
    leftInputs: Seq[Attribute],
    leftOrder: Seq[SortOrder],
    rightKeys: Seq[Attribute],
    rightInputs: Seq[Attribute],
    rightOrder: Seq[SortOrder],
    output: Seq[Attribute],
    left: LogicalPlan,
    right: LogicalPlan)
    extends BinaryNode
    with SupportsNonDeterministicExpression {
  def allowNonDeterministicExpression: Boolean = true
  override def producedAttributes: AttributeSet = outputSet
  override def metadataOutput: Seq[Attribute] = Nil

  protected def withNewChildrenInternal(newLeft: LogicalPlan, newRight: LogicalPlan): CogroupCall =
    copy(left = newLeft, right = newRight)
}

/**
 * Calls a stateful function in a streaming query. `child` is a `StateCarrier`, whose data columns
 * are the function's inputs, and then one column for each element of `order`.
 */
final case class StreamingStatefulCall(
    call: BatchedUdfCall,
    order: Seq[(SortDirection, NullOrdering)],
    output: Seq[Attribute],
    child: LogicalPlan)
    extends UnaryNode
    with SupportsNonDeterministicExpression {
  def allowNonDeterministicExpression: Boolean = true
  override lazy val references: AttributeSet = child.outputSet
  override def producedAttributes: AttributeSet = outputSet
  override def metadataOutput: Seq[Attribute] = Nil
  override protected lazy val validConstraints: ExpressionSet = ExpressionSet()

  protected def withNewChildInternal(newChild: LogicalPlan): StreamingStatefulCall =
    copy(child = newChild)
}
