package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.types.{DataType, NullType}

/**
 * The constants of an aggregate function during optimization. They are not children, because Spark
 * would make a column of each subquery under DISTINCT or in a window. They take part in equality,
 * so that Spark does not merge two calls that differ only in a constant.
 */
final class DeferredConstants(@transient val values: Seq[Expression]) extends Serializable {
  @transient private lazy val canonicalized = Option(values).map(_.map(_.canonicalized))

  override def equals(other: Any): Boolean = other match {
    case constants: DeferredConstants => constants.canonicalized == canonicalized
    case _ => false
  }
  override def hashCode: Int = canonicalized.hashCode
}

/**
 * The same constants as a child, from the end of optimization on, so that Spark runs their
 * subqueries. The planner makes a grouping column of each child of a DISTINCT aggregate that is not
 * foldable, so this claims to be foldable. No rule that folds constants runs after it is created.
 */
final case class PlannedConstants(children: Seq[Expression])
    extends Expression
    with CodegenFallback {
  override def foldable: Boolean = true
  def nullable: Boolean = true
  def dataType: DataType = NullType
  def eval(input: InternalRow): Any = null

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): PlannedConstants =
    copy(children = children)
}
