package tsudf.spark.execution

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.{FalseLiteral, TrueLiteral}
import org.apache.spark.sql.catalyst.optimizer.{BuildLeft, BuildSide}
import org.apache.spark.sql.catalyst.plans.{FullOuter, Inner, LeftOuter, RightOuter}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan}
import org.apache.spark.sql.execution.joins.{
  BaseJoinExec,
  BroadcastHashJoinExec,
  BroadcastNestedLoopJoinExec,
  ShuffledHashJoinExec,
  SortMergeJoinExec
}
import tsudf.spark.expressions.{EvaluationStep, PairCondition}
import tsudf.spark.optimizer.steps.{CallSites, Guard, StepBuilder}

/**
 * Evaluates the `PairCondition` of an outer, semi or anti join in batches. The same join operator
 * produces the candidate pairs, and `ResolvePairsExec` then applies the join type.
 * {{{
 *                                                       ResolvePairs LeftAnti, f#1
 *   SortMergeJoin [a], [b], LeftAnti,             =>    +- TypeScriptCalls [f(a, b) AS f#1]
 *     batched(f(a, b))                                     +- SortMergeJoin [a], [b], LeftOuter
 * }}}
 */
private object BatchJoinConditions extends Rule[SparkPlan] with PredicateHelper {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case join: BaseJoinExec if join.condition.exists(_.exists(_.isInstanceOf[PairCondition])) =>
      splitConjunctivePredicates(join.condition.get)
        .partition(_.isInstanceOf[PairCondition]) match {
        case (Seq(pair: PairCondition), others) if CallSites.canShareStream(Seq(pair)) =>
          rewrite(join, pair, others.reduceOption(And)).getOrElse(join)
        case _ => join
      }
  }

  private def rewrite(
      join: BaseJoinExec,
      pair: PairCondition,
      otherCondition: Option[Expression]): Option[SparkPlan] = {
    val outerType =
      if (join.joinType == RightOuter || join.joinType == FullOuter) join.joinType else LeftOuter
    def trackBuildSide(buildSide: BuildSide, tracking: MatchTracking) =
      if (buildSide == BuildLeft) (tracking, MatchTracking.PerRow)
      else (MatchTracking.PerRow, tracking)
    Some(join)
      .collect {
        case hash: BroadcastHashJoinExec =>
          (
            hash.copy(joinType = outerType, condition = otherCondition),
            (MatchTracking.PerRow, MatchTracking.PerRow))
        case hash: ShuffledHashJoinExec =>
          (
            hash.copy(joinType = outerType, condition = otherCondition),
            trackBuildSide(hash.buildSide, MatchTracking.PerPartition))
        case merge: SortMergeJoinExec =>
          val tracking = if (outerType == FullOuter) MatchTracking.PerKey else MatchTracking.PerRow
          (merge.copy(joinType = outerType, condition = otherCondition), (tracking, tracking))
        case loop: BroadcastNestedLoopJoinExec =>
          // `ResolvePairsExec` finds the unmatched broadcast rows, so the join pads only streamed ones.
          val streamedOuterType = if (loop.buildSide == BuildLeft) RightOuter else LeftOuter
          val pairType =
            if (outerType == FullOuter || outerType == streamedOuterType) streamedOuterType
            else Inner
          (
            loop.copy(joinType = pairType, condition = otherCondition),
            trackBuildSide(loop.buildSide, MatchTracking.Global))
      }
      .map { case (pairs, (leftTracking, rightTracking)) =>
        val columns = AttributeMap(pairs.output.map(column => column -> column))
        def withPairNullability(expression: Expression) = expression.transformUp {
          case column: Attribute => columns.getOrElse(column, column)
        }
        val Seq(leftId, rightId) =
          Seq(pair.leftId, pair.rightId).map(withPairNullability): @unchecked
        val builder = new StepBuilder(Map.empty, Nil)
        val isPair = Seq(leftId, rightId)
          .filter(_.nullable)
          .foldLeft(Option.empty[Guard])((guard, id) =>
            builder.stepList.narrow(guard, IsNotNull(id)))
        val condition = builder.extract(withPairNullability(pair.extractableCondition), isPair)
        val isMatch = Alias(
          EqualNullSafe(
            If(And(IsNotNull(leftId), IsNotNull(rightId)), condition, FalseLiteral),
            TrueLiteral),
          "is_match")()
        val evaluated =
          if (EvaluationStep.listCalls(builder.stepList.steps).isEmpty)
            ProjectExec(pairs.output :+ isMatch, pairs)
          else EvalCallsExec.project(pairs.output :+ isMatch, builder.stepList.steps, pairs)
        val keys =
          if (leftTracking == MatchTracking.PerKey) join.leftKeys.map(withPairNullability) else Nil
        ResolvePairsExec(
          join.joinType,
          join.left.output.size,
          leftTracking,
          rightTracking,
          Seq(leftId, rightId),
          keys,
          join.output,
          evaluated)
      }
  }
}
