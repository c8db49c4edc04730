package tsudf.spark.optimizer.steps

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.DataType
import tsudf.spark.arrow.Layout
import tsudf.spark.expressions.{BatchedUdfCall, EvaluationStep}

/**
 * The rows that reach an expression: those of `parent` on which `predicate` is true. `predicate`
 * is never NULL and cannot throw. `StepList` creates one instance for equal guards.
 */
final class Guard private[steps] (val parent: Option[Guard], val predicate: Expression) {

  /** Other guards that are true wherever this one is. */
  private[steps] var consequences = List.empty[Guard]

  def implies(other: Guard): Boolean = Iterator
    .iterate(Option(this))(_.flatMap(_.parent))
    .takeWhile(_.isDefined)
    .flatten
    .exists(guard => (guard eq other) || guard.consequences.contains(other))
}

object Guard {

  /** True if `outer` is known to be true wherever `inner` is. None stands for all rows. */
  def covers(outer: Option[Guard], inner: Option[Guard]): Boolean =
    outer.forall(guard => inner.exists(_.implies(guard)))
}

/** A list of steps under construction. It computes each deterministic expression only once. */
final class StepList {
  private val buffer = mutable.ArrayBuffer.empty[EvaluationStep]
  private val outputsByValue = mutable.Map.empty[Expression, Attribute]
  private val callResultIds = mutable.Set.empty[ExprId]
  private val guards = mutable.Map.empty[(Option[Guard], Expression), Guard]
  private val guardColumns = mutable.Map.empty[Guard, Attribute]

  def steps: Seq[EvaluationStep] = buffer.toVector

  def append(value: Expression, name: String = StepList.ColumnName): Attribute = {
    val output = AttributeReference(name, value.dataType, value.nullable)()
    buffer += EvaluationStep(output, value)
    if (value.isInstanceOf[BatchedUdfCall]) callResultIds += output.exprId
    output
  }

  /** Returns a column with `value` on the rows of `guard`. It is unspecified on other rows. */
  def compute(value: Expression, guard: Option[Guard] = None): Attribute =
    if (guard.isDefined && !SafeExpressions.isSafe(value)) computeOrNull(value, guard)
    else
      value match {
        case attribute: Attribute => attribute
        case _ if value.deterministic =>
          outputsByValue.getOrElseUpdate(value.canonicalized, append(value))
        case _ => append(value)
      }

  /** Returns a column with `value` on the rows of `guard`, and NULL on other rows. */
  def computeOrNull(value: Expression, guard: Option[Guard]): Attribute =
    compute(guard.fold(value)(rows => If(toColumn(rows), value, Literal(null, value.dataType))))

  def narrow(guard: Option[Guard], predicate: Expression): Some[Guard] =
    Some(guards.getOrElseUpdate((guard, predicate.canonicalized), new Guard(guard, predicate)))

  def toColumn(guard: Guard): Attribute = guardColumns.get(guard).getOrElse {
    val column =
      compute(guard.parent.fold(guard.predicate)(parent => And(toColumn(parent), guard.predicate)))
    guardColumns(guard) = column
    column
  }

  /**
   * Splits `guard` into a boolean column and columns that must not be NULL. The worker checks the
   * latter itself, so in `f(x) + g(x)` the second call needs no round trip of its own.
   */
  def splitForCall(guard: Option[Guard]): (Option[Attribute], List[Attribute]) =
    guard.map(_.predicate) match {
      case Some(IsNotNull(column: Attribute))
          if callResultIds(column.exprId) || isFixedWidth(column.dataType) =>
        val (condition, nullGuards) = splitForCall(guard.get.parent)
        (condition, column :: nullGuards)
      case _ => (guard.map(toColumn), Nil)
    }

  private def isFixedWidth(dataType: DataType) =
    Layout.find(dataType).exists(_.isInstanceOf[Layout.Fixed])
}

object StepList {

  /** The name of the intermediate columns that a plan shows. */
  val ColumnName = "_tsudf"
}
