package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.{
  CollapseProject,
  ColumnPruning,
  PushDownPredicates,
  RemoveNoopOperators
}
import org.apache.spark.sql.catalyst.plans.InnerLike
import org.apache.spark.sql.catalyst.plans.logical.{Join, LogicalPlan, Project, Subquery}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.types.LongType
import tsudf.spark.expressions.{
  CollectAggregateStates,
  PairCondition,
  PlannedConstants,
  PushdownBarrier,
  RowByRowUdfCall,
  UdfCall,
  UdfExpression,
  UnextractedCall
}
import tsudf.spark.optimizer.steps.SafeExpressions

/**
 * The optimizer's last rule. It extracts the calls in joins that Spark has made of subqueries since
 * `ExtractCalls` ran, plans window aggregates, and makes every remaining call runnable.
 * {{{
 *   Join LeftAnti, a = b AND f(a, b)   =>   Join LeftAnti, a = b AND batched(f(a, b))
 *   :- left                                 :- NumberRows left
 *   +- right                                +- NumberRows right
 * }}}
 */
object FinalizeUdfCalls extends Rule[LogicalPlan] with PredicateHelper {
  def apply(plan: LogicalPlan): LogicalPlan = plan match {
    case _ if !plan.containsPattern(UdfExpression.Pattern) => plan
    // A correlated subquery becomes a part of the outer plan, whose rules then visit its calls.
    case subquery: Subquery if subquery.correlated =>
      subquery.transformAllExpressions { case call: UdfCall => call.copy(isDeferred = false) }
    case _ =>
      val movable = ExtractCalls.makeMovable(removeInnerJoinBarriers(plan), includesDeferred = true)
      val extracted =
        if (movable.fastEquals(plan)) plan
        else PlanExtractor.extractAll(PushDownPredicates(movable))
      val planned = ExtractWindowCalls(PropagateEmptyInput(extracted))
      val simplified =
        if (planned.fastEquals(plan)) plan
        else
          RemoveNoopOperators(
            CollapseProject(ColumnPruning(OptimizeAroundCalls(ColumnPruning(planned)))))
      ExtractCalls.transformOperators(PreserveInputFileExpressions(simplified)) { operator =>
        operator.mapExpressions(toRunnable) match {
          case join: Join => markPairCondition(join)
          case runnable => runnable
        }
      }
  }

  /** Spark may have turned an outer join into an inner join, whose calls can be extracted. */
  private def removeInnerJoinBarriers(plan: LogicalPlan): LogicalPlan =
    ExtractCalls.transformOperators(plan) {
      case join @ Join(_, _, _: InnerLike, _, _) =>
        join.transformExpressionsUp { case PushdownBarrier(child) => child }
      case operator => operator
    }

  private def markPairCondition(join: Join): LogicalPlan = {
    val conjuncts = join.condition.toSeq.flatMap(splitConjunctivePredicates)
    val (early, late) = conjuncts.span(!_.isInstanceOf[PushdownBarrier])
    if (late.isEmpty || join.joinType
        .isInstanceOf[InnerLike] || join.left.isStreaming && join.right.isStreaming) join
    else {
      // Spark may have appended inferred conjuncts, and they can be join keys.
      val (safe, ordered) = late.partition(SafeExpressions.isSafe)
      val Seq(leftId, rightId) =
        Seq.fill(2)(AttributeReference("row_id", LongType, nullable = false)()): @unchecked
      val condition = ordered.reduce(And).transformUp { case PushdownBarrier(child) => child }
      val marked = join.copy(
        NumberRows(leftId, join.left),
        NumberRows(rightId, join.right),
        condition = Some((early ++ safe :+ PairCondition(condition, leftId, rightId)).reduce(And)))
      Project(join.output, marked)
    }
  }

  private def toRunnable(expression: Expression): Expression = expression.transformUp {
    case call: UnextractedCall =>
      RowByRowUdfCall(call.function, call.mode, call.arguments, call.constants)
    case collect: CollectAggregateStates if collect.plannedConstants.isEmpty =>
      collect.copy(plannedConstants = Some(PlannedConstants(collect.constants.values)))
  }
}
