package tsudf.spark.optimizer.steps

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import tsudf.spark.expressions.MovableUdfCall
import tsudf.spark.optimizer.steps.CallSites._

/**
 * Evaluates the `conditions` of a CASE into one column with the index of the first that is true.
 * A condition with a call starts a new step, guarded by no earlier condition being true.
 */
private final class BranchSelector(
    builder: StepBuilder,
    conditions: Seq[Expression],
    guard: Option[Guard]) {
  import builder.stepList.{compute, narrow}

  private var selector = Option.empty[Attribute]

  /** The rows of each branch, and last the rows of the ELSE branch. */
  val guards: IndexedSeq[Option[Guard]] = {
    val result = mutable.ArrayBuffer.empty[Option[Guard]]
    var (remaining, undecided) = (conditions.toList, guard)
    while (remaining.nonEmpty) {
      val first = builder.extract(remaining.head, undecided)
      val callFree =
        remaining.tail.iterator.map(builder.substituteComputed(_, undecided)).takeWhile(!hasCall(_))
      val tests = first :: callFree.toList
      val indexes = result.size until result.size + tests.size
      val choice = CaseWhen(tests.zip(indexes.map(Literal(_))))
      val column =
        compute(selector.fold[Expression](choice)(earlier => Coalesce(Seq(earlier, choice))), guard)
      result ++= indexes.map(index => narrow(undecided, EqualNullSafe(column, Literal(index))))
      selector = Some(column)
      undecided = narrow(undecided, IsNull(column))
      remaining = remaining.drop(tests.size)
    }
    (result += undecided).toIndexedSeq
  }

  def isSelected(index: Int): Expression = EqualNullSafe(selector.get, Literal(index))

  /** Makes a call that several of the branches' `values` have once, on the rows of all of them. */
  def extractSharedCalls(values: Seq[Expression]): Unit = {
    val branchesByCall = mutable.LinkedHashMap.empty[Expression, (MovableUdfCall, mutable.Set[Int])]
    for ((value, index) <- values.zipWithIndex; call <- findUnconditionalCalls(value))
      branchesByCall.getOrElseUpdate(call.canonicalized, (call, mutable.Set.empty))._2 += index
    for ((call, indexes) <- branchesByCall.values if indexes.size > 1) {
      val branch = Coalesce(Seq(selector.get, Literal(conditions.size)))
      val union = narrow(guard, InSet(branch, indexes.toSet[Any]))
      for (index <- indexes; branchRows <- guards(index)) branchRows.consequences ::= union.value
      builder.extract(call, union)
    }
  }
}
