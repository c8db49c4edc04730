package tsudf.spark.optimizer.steps

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{DoubleType, NumericType}

/** Decides which expressions may be evaluated on rows that do not reach them in the query. */
object SafeExpressions {

  /** True if `expression` is deterministic, cheap, and cannot throw. Unknown expressions are not. */
  def isSafe(expression: Expression): Boolean = expression match {
    case _: Attribute | _: Literal | _: OuterReference | _: ScalarSubquery | _: DynamicPruning =>
      true
    case _ =>
      expression.deterministic && isSafeOperator(expression) && expression.children.forall(isSafe)
  }

  private def isSafeOperator(expression: Expression): Boolean = expression match {
    case _: BinaryComparison | _: And | _: Or | _: Not | _: In | _: InSet => true
    case _: IsNull | _: IsNotNull | _: IsNaN | _: If | _: CaseWhen | _: Coalesce => true
    case _: GetStructField | _: CreateNamedStruct | _: Size | _: ArrayContains => true
    case _: StringPredicate | _: Length | _: Upper | _: Lower | _: Substring |
        _: String2TrimExpression =>
      true
    case _: GetDateField | _: GetTimeField => true
    case regex: StringRegexExpression => regex.right.foldable
    case cast: Cast => !cast.ansiEnabled || Cast.canUpCast(cast.child.dataType, cast.dataType)
    case Remainder(_, Literal(divisor, _), _) => divisor != 0
    case Pmod(_, Literal(divisor, _), _) => divisor != 0
    case _: Add | _: Subtract | _: Multiply =>
      expression.asInstanceOf[BinaryArithmetic].evalMode != EvalMode.ANSI &&
      expression.dataType.isInstanceOf[NumericType] || expression.dataType == DoubleType
    case _ => false
  }
}
