package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions.{And, Equality, Expression, PredicateHelper}
import org.apache.spark.sql.catalyst.plans.{
  Cross,
  InnerLike,
  LeftExistence,
  LeftOuter,
  LeftSingle,
  RightOuter
}
import org.apache.spark.sql.catalyst.plans.logical.Join
import tsudf.spark.expressions.PushdownBarrier
import tsudf.spark.optimizer.steps.SafeExpressions
import tsudf.spark.optimizer.steps.CallSites._

/**
 * Extracts the calls of a join's condition. A call in a key is made on that side's rows. In an inner
 * join, any other conjunct with a call becomes a filter above. In other joins it stays in the
 * condition, for `BatchJoinConditions`.
 * {{{
 *                                                      Filter g(a, b) > 0
 *   Join Inner, f(a) = b AND g(a, b) > 0         =>    +- Join Inner, f#1 = b
 *   :- left                                               :- EvalCalls [f(a) AS f#1]
 *   +- right                                              :  +- left
 *                                                         +- right
 * }}}
 */
private object ExtractJoinCalls extends PredicateHelper {
  def apply(join: Join, leftInput: ExtractedPlan, rightInput: ExtractedPlan): ExtractedPlan = {
    val (left, right) =
      (new OperatorExtractor(leftInput, Nil), new OperatorExtractor(rightInput, Nil))
    def findSide(value: Expression): Option[OperatorExtractor] =
      if (value.references.isEmpty) None
      else if (canEvaluate(value, join.left)) Some(left)
      else Option.when(canEvaluate(value, join.right))(right)
    def isKey(conjunct: Expression) = conjunct match {
      case Equality(a, b) => Seq(a, b).flatMap(findSide).distinct.size == 2
      case _ => false
    }

    /** A row that fails an earlier conjunct of its own side matches nothing, whatever its key is. */
    def extractKey(key: Expression, earlier: Seq[Expression]): Expression = {
      val side = findSide(key).get
      val filters = earlier.filter(conjunct =>
        findSide(conjunct).contains(side) && SafeExpressions.isSafe(conjunct))
      if (!hasCall(key)) key
      else
        filters.reduceOption(And).fold(side.extract(key)) { filter =>
          val guard = side.selectRows(filter, None)
          side.stepList.computeOrNull(side.extract(key, guard), guard)
        }
    }

    def extractConjuncts(conjuncts: Seq[Expression]): (Seq[Expression], Seq[Expression]) = {
      val keys = conjuncts.zipWithIndex.collect {
        case (conjunct, index) if isKey(conjunct) =>
          conjunct.mapChildren(extractKey(_, conjuncts.take(index)))
      }
      val others = conjuncts.filterNot(isKey)
      // With no key, every pair of rows reaches the first conjunct.
      if (keys.isEmpty)
        for (call <- others.take(1).flatMap(findUnconditionalCalls) if call.deterministic;
          side <- findSide(call))
          side.extract(call)
      val remaining = others.map(conjunct =>
        right.substituteComputed(left.substituteComputed(conjunct, None), None))
      val (early, late) = ExtractFilterCalls.partitionEarly(remaining, join)(hasCall)
      (keys.map(ExtractFilterCalls.protect) ++ early, late)
    }

    val conjuncts = join.condition.toSeq.flatMap(splitConjunctivePredicates)
    val (early, late) =
      if (conjuncts.exists(hasCall)) extractConjuncts(conjuncts) else (conjuncts, Nil)
    val isInner = join.joinType.isInstanceOf[InnerLike]
    val within = if (isInner) early else early ++ late.reduceOption(And).map(PushdownBarrier)
    val (leftSide, rightSide) = (left.build(), right.build())
    val joined = ExtractedPlan(
      join.copy(
        leftSide.plan,
        rightSide.plan,
        if (within.isEmpty && late.nonEmpty) Cross else join.joinType,
        if (within == conjuncts) join.condition else within.reduceOption(And)
      ),
      // On a side that an outer join pads with NULLs, a call above must see those NULLs.
      join.joinType match {
        case _: InnerLike => leftSide.computedCalls ++ rightSide.computedCalls
        case LeftOuter | LeftSingle | LeftExistence(_) => leftSide.computedCalls
        case RightOuter => rightSide.computedCalls
        case _ => Map.empty
      }
    )
    late.reduceOption(And).filter(_ => isInner).fold(joined)(ExtractFilterCalls(_, joined))
  }
}
