package tsudf.spark.optimizer

import scala.collection.mutable

import org.apache.spark.sql.catalyst.plans.logical.{Command, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import tsudf.spark.expressions.{
  AggregateCall,
  BatchedUdfCall,
  FunctionReference,
  HeldConjunct,
  MovableUdfCall,
  TableCall,
  UdfCall,
  UdfExpression
}
import tsudf.spark.session.SessionFunction

/**
 * Moves calls out of expressions into nodes that make them in batches.
 * {{{
 *   Project [f(x) + 1]          Project [f#1 + 1]
 *   +- Filter f(x) > 0     =>   +- Filter f#1 > 0
 *      +- Scan                     +- EvalCalls [f(x) AS f#1]
 *                                     +- Scan
 * }}}
 * The rule runs in each iteration of Spark's operator optimization. In the first it makes the calls
 * movable. It extracts them once an iteration has changed nothing, so that joins are ordered and
 * filters are placed exactly as for a Scala UDF, and before Spark infers filters with calls.
 */
object ExtractCalls extends Rule[LogicalPlan] {

  /** The result of the previous iteration. */
  private final class PreviousIteration(val plan: LogicalPlan, val hasInferredFilters: Boolean)

  private val previousIteration = new ThreadLocal[PreviousIteration]

  def apply(plan: LogicalPlan): LogicalPlan =
    if (!plan.containsPattern(UdfExpression.Pattern)) plan
    else {
      val movable = makeMovable(plan, includesDeferred = false)
      val previous = Option(previousIteration.get)
      val hasInferredFilters = previous.exists(_.hasInferredFilters)
      previousIteration.remove()
      def continueWith(next: PreviousIteration) = { previousIteration.set(next); next.plan }
      lazy val inferred = InferSafeFilters(movable)
      if (!hasMovableCall(movable)) movable
      else if (!previous.exists(_.plan.fastEquals(movable)))
        continueWith(new PreviousIteration(movable, hasInferredFilters))
      else if (!hasInferredFilters && !inferred.fastEquals(movable))
        continueWith(new PreviousIteration(inferred, hasInferredFilters = true))
      else defer(PlanExtractor.extractAll(movable))
    }

  /**
   * Also gives each mention of a non-deterministic function a new ID. A DataFrame or view that a
   * query uses twice has the same mentions twice, and Spark must not reuse one's rows for the other.
   */
  private[optimizer] def makeMovable(plan: LogicalPlan, includesDeferred: Boolean): LogicalPlan =
    transformOperators(plan) { operator =>
      val renumbered = mutable.Map.empty[SessionFunction, SessionFunction]
      def renumber(function: SessionFunction) =
        renumbered.getOrElseUpdate(function, function.forOptimizer)
      operator.transformExpressionsUpWithPruning(_.containsPattern(UdfExpression.Pattern)) {
        case HeldConjunct(conjunct) => conjunct
        case UdfCall(function, mode, arguments, constants, isDeferred)
            if includesDeferred || !isDeferred =>
          MovableUdfCall(renumber(function), mode, arguments, constants)
        case call @ (_: TableCall | _: AggregateCall | _: BatchedUdfCall) =>
          val reference = call.asInstanceOf[FunctionReference]
          reference.withFunction(renumber(reference.function))
      }
    }

  /** Applies `rule` to each operator with a call. Delta's commands are leaves, planned later. */
  private[optimizer] def transformOperators(plan: LogicalPlan)(
      rule: LogicalPlan => LogicalPlan): LogicalPlan =
    plan.transformUpWithPruning(_.containsPattern(UdfExpression.Pattern)) {
      case command: Command if command.children.isEmpty => command
      case operator => rule(operator)
    }

  private def hasMovableCall(plan: LogicalPlan): Boolean =
    plan.exists(_.expressions.exists(_.exists(_.isInstanceOf[MovableUdfCall])))

  private def defer(plan: LogicalPlan): LogicalPlan = transformOperators(plan)(
    _.transformExpressionsUp { case MovableUdfCall(function, mode, arguments, constants, _) =>
      UdfCall(function, mode, arguments, constants, isDeferred = true)
    })
}
