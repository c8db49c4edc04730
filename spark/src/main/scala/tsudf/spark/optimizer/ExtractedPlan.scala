package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.catalyst.trees.TreePattern.{EXISTS_SUBQUERY, IN_SUBQUERY, PYTHON_UDF}
import tsudf.spark.expressions.{BatchedUdfCall, EvaluationStep, NestedSteps, UnextractedCall}
import tsudf.spark.optimizer.steps.{ComputedCall, StepBuilder}
import tsudf.spark.session.SessionSettings

/**
 * A plan that may have more columns than the one that it replaces. `computedCalls` has the calls
 * whose results those columns contain, by their canonical form.
 */
private final case class ExtractedPlan(
    plan: LogicalPlan,
    computedCalls: Map[Expression, ComputedCall] = Map.empty) {

  /** The columns that `computedCalls` refers to. */
  def resultColumns: Seq[Attribute] = {
    val referenced = AttributeSet(computedCalls.values.flatMap(_.columns))
    plan.output.filter(referenced.contains)
  }

  def withOutputOf(original: LogicalPlan): LogicalPlan =
    if (plan.output == original.output) plan else Project(original.output, plan)
}

/** A `StepBuilder` for the expressions of one operator, whose child is `input`. */
private final class OperatorExtractor(input: ExtractedPlan, everyRowExpressions: Seq[Expression])
    extends StepBuilder(input.computedCalls, everyRowExpressions) {

  /** The operator's new child, which computes all steps. */
  def build(): ExtractedPlan = {
    val calls = exportCalls()
    ExtractedPlan(StepPlanner.appendSteps(stepList.steps, input.plan), calls)
  }
}

/** Turns a list of steps into plan nodes. */
private object StepPlanner extends AliasHelper {

  /** Steps before the first call go into up to this many projections, which Spark compiles. */
  private val MaxProjectionCount = 4

  def appendSteps(steps: Seq[EvaluationStep], input: LogicalPlan): LogicalPlan = {
    // A stream has one session's settings, and Spark looks for some expressions only in its own nodes.
    val settings = getSettings(steps)
    val (segment, rest) = steps.span(step =>
      !needsProjection(step.value) && getSettings(Seq(step)).forall(settings.contains))
    if (steps.isEmpty) input
    else if (segment.isEmpty) appendSteps(rest.tail, project(rest.take(1), input))
    else appendSteps(rest, appendSegment(segment, input))
  }

  private def appendSegment(steps: Seq[EvaluationStep], input: LogicalPlan): LogicalPlan =
    mergeWithLowerNode(steps, input).getOrElse {
      val (child, remaining) = Iterator
        .iterate((input, steps)) { case (plan, pending) =>
          val (ready, rest) = pending.partition(step =>
            isPlain(step) && step.value.references.subsetOf(plan.outputSet))
          (project(ready, plan), rest)
        }
        .drop(MaxProjectionCount)
        .next()
      if (remaining.isEmpty) child
      else if (remaining.forall(isPlain)) appendSegment(remaining, child)
      else EvalCalls(remaining, child)
    }

  /**
   * If only projections separate `steps` from another `EvalCalls`, joins both into one node, so that
   * a chain of `withColumn` calls needs one stream.
   */
  private def mergeWithLowerNode(
      steps: Seq[EvaluationStep],
      input: LogicalPlan): Option[LogicalPlan] = input match {
    case _ if steps.forall(isPlain) => None
    case EvalCalls(lowerSteps, child) if getSettings(lowerSteps) == getSettings(steps) =>
      Some(EvalCalls(lowerSteps ++ steps, child))
    case Project(list, child)
        if list.forall(column => column.deterministic && !needsProjection(column)) =>
      val inputs = EvaluationStep.getInputs(steps)
      val (read, unread) = list
        .collect { case alias: Alias => alias }
        .partition(alias => inputs.contains(alias.toAttribute))
      val moved =
        read.map(alias => alias -> EvaluationStep(alias.toAttribute.newInstance(), alias.child))
      val replacements = AttributeMap(moved.map { case (alias, step) =>
        alias.toAttribute -> (step.value match {
          case renamed: Attribute => renamed
          case _ => step.output
        })
      })
      val rewritten = steps.map(_.transformUp { case column: Attribute =>
        replacements.getOrElse(column, column)
      })
      val movedSteps = moved.map(_._2).filterNot(_.value.isInstanceOf[Attribute])
      if ((read ++ unread).exists(_.exists(_.isInstanceOf[UnextractedCall]))) None
      else
        mergeWithLowerNode(movedSteps ++ rewritten.map(_.asInstanceOf[EvaluationStep]), child).map {
          merged =>
            val columns = list.map {
              case alias: Alias =>
                replacements.get(alias.toAttribute).fold[NamedExpression](alias)(alias.withNewChild)
              case column => column
            }
            Project(columns ++ steps.map(_.output), merged)
        }
    case _ => None
  }

  private def project(steps: Seq[EvaluationStep], child: LogicalPlan): LogicalPlan =
    if (steps.isEmpty) child
    else
      Project(
        child.output ++ steps.map(step => Alias(step.value, step.output.name)(step.output.exprId)),
        child)

  private def isPlain(step: EvaluationStep) = step.value match {
    case _: BatchedUdfCall | _: NestedSteps => false
    case _ => true
  }

  private def needsProjection(expression: Expression) = expression match {
    case _: BatchedUdfCall | _: NestedSteps => false
    case _ =>
      expression.containsAnyPattern(PYTHON_UDF, EXISTS_SUBQUERY, IN_SUBQUERY) || SubqueryExpression
        .hasCorrelatedSubquery(expression)
  }

  private def getSettings(steps: Seq[EvaluationStep]): Option[SessionSettings] =
    steps.iterator
      .flatMap(step => EvaluationStep.listCalls(Seq(step)))
      .nextOption()
      .map(_.function.settings)
}
