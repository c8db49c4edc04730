package tsudf.spark.optimizer.steps

import org.apache.spark.sql.catalyst.expressions.{Expression, TaggingExpression, TryEval}
import tsudf.spark.expressions.MovableUdfCall
import tsudf.spark.optimizer.steps.CallSites.hasCall

/** Prepares the operand of a `try_` function, which is NULL if any part of it throws. */
private object TryExpressions {

  /**
   * Returns `expression` with each part that runs in a step of its own made NULL on an error. That
   * is equivalent only if such a NULL makes the whole expression NULL. If not, this returns None.
   */
  def makeNullOnError(expression: Expression): Option[Expression] = expression match {
    case _ if SafeExpressions.isSafe(expression) || expression.foldable => Some(expression)
    case _ if !hasCall(expression) => Some(TryEval(expression))
    case call: MovableUdfCall if call.descriptor.kind.supportsNullOnError =>
      val arguments = call.arguments.lazyZip(call.requiredInputs).map { (argument, required) =>
        if (required || SafeExpressions.isSafe(argument)) makeNullOnError(argument) else None
      }
      sequence(arguments).map(tolerant => call.copy(arguments = tolerant, nullOnError = true))
    case _ if expression.nullIntolerant =>
      sequence(expression.children.map(makeNullOnError)).map(tolerant =>
        NullOnError(expression.withNewChildren(tolerant)))
    case _ => None
  }

  private def sequence(parts: Seq[Option[Expression]]) =
    Option.when(parts.forall(_.isDefined))(parts.flatten)
}

/** A `TryEval` whose operand has been through `makeNullOnError`. `StepBuilder` turns it back. */
private final case class NullOnError(child: Expression) extends TaggingExpression {
  override def nullable: Boolean = true

  protected def withNewChildInternal(newChild: Expression): NullOnError = copy(child = newChild)
}
