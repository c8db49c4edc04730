package tsudf.spark.expressions

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression, Unevaluable}
import org.apache.spark.sql.types.{ArrayType, DataType}

/**
 * One assignment in the program of an `EvalCalls` node. `value` is a `BatchedUdfCall`, a
 * `NestedSteps`, or an expression with no call. It may refer to the outputs of earlier steps.
 */
final case class EvaluationStep(output: Attribute, value: Expression)
    extends Expression
    with Unevaluable {
  def children: Seq[Expression] = Seq(output, value)
  def dataType: DataType = output.dataType
  def nullable: Boolean = output.nullable
  override def toString: String = s"$value AS $output"

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): EvaluationStep =
    EvaluationStep(children(0).asInstanceOf[Attribute], children(1))
}

object EvaluationStep {

  /** The attributes that `steps` read and do not assign. */
  def getInputs(steps: Seq[EvaluationStep]): AttributeSet =
    AttributeSet.fromAttributeSets(steps.map(_.value.references)) -- steps.map(_.output)

  /** Every attribute that `steps` assign, those of nested steps included. */
  def listAssigned(steps: Seq[EvaluationStep]): Seq[Attribute] = steps.flatMap { step =>
    step.output +: (step.value match {
      case nested: NestedSteps => nested.variables ++ listAssigned(nested.steps)
      case _ => Nil
    })
  }

  def listCalls(steps: Seq[EvaluationStep]): Seq[BatchedUdfCall] =
    steps.flatMap(_.value.collect { case call: BatchedUdfCall => call })

  /** Drops the steps that `used` does not depend on. */
  def prune(steps: Seq[EvaluationStep], used: Iterable[Attribute]): Seq[EvaluationStep] = {
    val live = mutable.Set.from(used.map(_.exprId))
    steps.reverse.filter { step =>
      live(step.output.exprId) && { live ++= step.value.references.map(_.exprId); true }
    }.reverse
  }
}

/** Steps that run on the elements of `array`. They may read `variables` and outer attributes. */
sealed trait NestedSteps extends Expression with Unevaluable {
  def array: Attribute
  def variables: Seq[Attribute]
  def steps: Seq[EvaluationStep]

  /** The attributes that are read for each element once `steps` have run. */
  def results: Seq[Attribute]

  def nullable: Boolean = true

  /** The outer attributes that `steps` read. */
  final def captured: AttributeSet =
    EvaluationStep.getInputs(steps) ++ AttributeSet(results) -- variables -- steps.map(_.output)
}

/** The array of `result` for each element of `array`, as `transform` computes it. */
final case class MapElements(
    array: Attribute,
    element: Attribute,
    index: Attribute,
    steps: Seq[EvaluationStep],
    result: Attribute)
    extends NestedSteps {
  def variables: Seq[Attribute] = Seq(element, index)
  def results: Seq[Attribute] = Seq(result)
  def dataType: DataType = ArrayType(result.dataType, result.nullable)
  def children: Seq[Expression] = Seq(array, element, index, result) ++ steps
  override def references: AttributeSet = captured + array
  override def toString: String =
    s"map_elements($array, $element -> ${steps.mkString("[", ", ", "]")})"

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): MapElements = {
    val attributes = children.take(4).map(_.asInstanceOf[Attribute])
    val steps = children.drop(4).map(_.asInstanceOf[EvaluationStep])
    MapElements(attributes(0), attributes(1), attributes(2), steps, attributes(3))
  }
}

/**
 * Folds the elements of `array` into `accumulator`, from `initial` until `isDone` is true. The
 * n-th elements of all rows that are not done form one batch.
 */
final case class FoldElements(
    array: Attribute,
    initial: Attribute,
    element: Attribute,
    accumulator: Attribute,
    steps: Seq[EvaluationStep],
    next: Attribute,
    isDone: Attribute)
    extends NestedSteps {
  def variables: Seq[Attribute] = Seq(element, accumulator)
  def results: Seq[Attribute] = Seq(next, isDone)
  def dataType: DataType = accumulator.dataType
  def children: Seq[Expression] = Seq(array, initial, element, accumulator, next, isDone) ++ steps
  override def references: AttributeSet = captured + array + initial
  override def toString: String =
    s"fold_elements($array, $initial, ($accumulator, $element) -> ${steps.mkString("[", ", ", "]")})"

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): FoldElements = {
    val attributes = children.take(6).map(_.asInstanceOf[Attribute])
    val steps = children.drop(6).map(_.asInstanceOf[EvaluationStep])
    FoldElements(
      attributes(0),
      attributes(1),
      attributes(2),
      attributes(3),
      steps,
      attributes(4),
      attributes(5))
  }
}
