package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.trees.TreePattern.TreePattern
import org.apache.spark.sql.types.DataType

/**
 * Keeps a condition with an unextracted call where it is. Spark neither copies a non-deterministic
 * condition to the other side of a join, nor evaluates it to prune partitions.
 */
final case class PushdownBarrier(child: Expression) extends TaggingExpression {
  override lazy val deterministic: Boolean = false
  override def toString: String = child.toString

  protected def withNewChildInternal(newChild: Expression): PushdownBarrier = copy(child = newChild)
}

/**
 * Conjuncts that Spark must not split, because a call in an earlier one may be what keeps a later
 * one from throwing. Spark would otherwise infer the later one alone for the other side of a join.
 */
final case class OrderedConjuncts(child: Expression) extends TaggingExpression {
  override def toString: String = child.toString

  protected def withNewChildInternal(newChild: Expression): OrderedConjuncts =
    copy(child = newChild)
}

/**
 * The part of an outer, semi or anti join's condition that has calls, which `BatchJoinConditions`
 * evaluates on batches of row pairs. `leftId` and `rightId` are unique row numbers of the two sides.
 * Where that rule does not know the join operator, `condition` runs row by row.
 */
final case class PairCondition(condition: Expression, leftId: Expression, rightId: Expression)
    extends Expression
    with Predicate
    with CodegenFallback {
  def children: Seq[Expression] = Seq(condition, leftId, rightId)
  def nullable: Boolean = condition.nullable
  def eval(row: InternalRow): Any = condition.eval(row)

  /** `condition` with its calls in the form that `StepBuilder` extracts. */
  def extractableCondition: Expression = condition.transform {
    case RowByRowUdfCall(function, mode, arguments, constants) =>
      MovableUdfCall(function, mode, arguments, constants)
  }

  override def toString: String = s"batched($extractableCondition)"

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): PairCondition =
    PairCondition(children(0), children(1), children(2))
}

/** A conjunct that Spark keeps out of join conditions: see `HoldProtectedConjuncts`. */
final case class HeldConjunct(child: Expression) extends UnaryExpression with Unevaluable {
  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern)

  def dataType: DataType = child.dataType

  protected def withNewChildInternal(newChild: Expression): HeldConjunct = copy(child = newChild)
}
