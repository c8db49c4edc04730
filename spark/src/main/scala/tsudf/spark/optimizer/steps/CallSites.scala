package tsudf.spark.optimizer.steps

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import tsudf.spark.expressions.{MovableUdfCall, PushdownBarrier, UdfExpression, UnextractedCall}

/** Finds the calls in an expression that extraction can move. */
object CallSites {

  def hasCall(expression: Expression): Boolean =
    expression.containsPattern(UdfExpression.Pattern) &&
      (expression.isInstanceOf[MovableUdfCall] || getRowLevelChildren(expression).exists(hasCall))

  /**
   * True if two copies of `expression` have the same value once their calls are extracted. Copies of
   * a non-deterministic call have one mention ID, so they share one result.
   */
  def isRepeatable(expression: Expression): Boolean =
    expression.deterministic || (expression match {
      case _: Nondeterministic | _: SubqueryExpression => false
      case udf: UserDefinedExpression if !udf.isInstanceOf[UdfExpression] => false
      case _ => expression.children.forall(isRepeatable)
    })

  /** True if the calls in `expressions` may share a stream, which has one session's secrets. */
  def canShareStream(expressions: Seq[Expression]): Boolean =
    expressions
      .flatMap(_.collect { case call: UdfExpression => call.function.settings })
      .distinct
      .size <= 1

  /** The calls that every evaluation of `expression` makes, innermost first. */
  def findUnconditionalCalls(expression: Expression): Seq[MovableUdfCall] =
    if (!hasCall(expression)) Nil
    else
      getAlwaysEvaluated(expression).flatMap(findUnconditionalCalls) ++
        Some(expression).collect { case call: MovableUdfCall => call }

  /**
   * If Spark evaluates the children of `expression` in order and stops at a NULL, returns them in
   * that order. Each comes with true if its being NULL skips the later ones.
   */
  def getNullShortCircuitOrder(expression: Expression): Option[Seq[(Expression, Boolean)]] =
    expression match {
      case call: UnextractedCall => Some(call.arguments.zip(call.requiredInputs))
      case division: DivModLike => Some(Seq(division.right -> true, division.left -> true))
      case modulus: Pmod => Some(Seq(modulus.right -> true, modulus.left -> true))
      case _: BinaryExpression | _: TernaryExpression | _: QuaternaryExpression
          if expression.nullIntolerant =>
        Some(expression.children.map(_ -> true))
      case _ => None
    }

  /** True for a division that skips its dividend if its divisor is zero. */
  def isNullOnZeroDivisor(expression: Expression): Boolean = expression match {
    case _: DivModLike | _: Pmod =>
      expression.asInstanceOf[BinaryArithmetic].evalMode != EvalMode.ANSI
    case _ => false
  }

  /** The children that Spark evaluates unless a NULL operand ends the evaluation early. */
  def getUnguardedChildren(expression: Expression): Seq[Expression] = expression match {
    case conditional: ConditionalExpression => conditional.alwaysEvaluatedInputs
    case _: And | _: Or | _: In => expression.children.take(1)
    case aggregate: AggregateExpression if aggregate.filter.isDefined => aggregate.filter.toSeq
    case function: HigherOrderFunction => function.arguments.take(1)
    case _: TryEval => Nil
    case _ => getRowLevelChildren(expression)
  }

  private def getAlwaysEvaluated(expression: Expression): Seq[Expression] =
    getNullShortCircuitOrder(expression).fold(getUnguardedChildren(expression)) { operands =>
      val (before, rest) = operands.span { case (operand, skips) =>
        !(skips && (operand.nullable || isNullOnZeroDivisor(expression)))
      }
      (before ++ rest.take(1)).map(_._1)
    }

  private def getRowLevelChildren(expression: Expression): Seq[Expression] = expression match {
    case _: SubqueryExpression | _: PushdownBarrier => Nil
    case call: UdfExpression => call.arguments
    case _ => expression.children
  }
}
