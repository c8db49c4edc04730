package tsudf.spark.optimizer.steps

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.TrueLiteral
import tsudf.spark.expressions.{EvaluationStep, MapElements, MovableUdfCall}

/**
 * Builds the steps for the `body` of a lambda over `array`. A deterministic call that reads none of
 * the lambda's `variables` is moved to `outer`, where it runs once for each row, and only if some
 * element reaches it.
 *
 * @param visitsEveryElement
 *   false if the function may stop early, or passes a value from one element to the next
 */
private final class NestedStepBuilder(
    outer: StepBuilder,
    outerGuard: Option[Guard],
    array: Attribute,
    variables: Seq[Attribute],
    body: Expression,
    visitsEveryElement: Boolean)
    extends StepBuilder(Map.empty, Seq(body)) {

  def getSteps(results: Seq[Attribute]): Seq[EvaluationStep] =
    EvaluationStep.prune(stepList.steps, results)

  override protected def extractCall(call: MovableUdfCall, guard: Option[Guard]): Expression = {
    val isInvariant = call.deterministic &&
      !(variables ++ stepList.steps.map(_.output)).exists(call.references.contains)
    Option
      .when(isInvariant)(outer.substituteComputed(call, outerGuard))
      .flatMap {
        case result: Attribute => Some(result)
        case _ =>
          findOuterCondition(guard).map(reached =>
            outer.extract(call, outer.stepList.narrow(outerGuard, reached)))
      }
      .getOrElse(super.extractCall(call, guard))
  }

  /** A predicate on the outer row that is true if `guard` is true for any element. */
  private def findOuterCondition(guard: Option[Guard]): Option[Expression] = guard match {
    case None => Some(GreaterThan(Size(array, legacySizeOfNull = true), Literal(0)))
    case Some(rows) =>
      val condition = stepList.toColumn(rows)
      val steps = getSteps(Seq(condition))
      val canRepeatSteps = steps.forall(_.deterministic) && EvaluationStep.listCalls(steps).isEmpty
      Option.when(visitsEveryElement && canRepeatSteps) {
        val conditions =
          outer.stepList.append(MapElements(array, variables(0), variables(1), steps, condition))
        EqualNullSafe(ArrayContains(conditions, TrueLiteral), TrueLiteral)
      }
  }
}
