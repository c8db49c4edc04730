package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, CodegenFallback, ExprCode}
import org.apache.spark.sql.catalyst.trees.TreePattern.{GENERATOR, TreePattern}
import org.apache.spark.sql.types.{DataType, StructType}
import tsudf.spark.proto.CallMode
import tsudf.spark.session.SessionFunction

/** A call in an expression, before `ExtractCalls` has moved it into a plan node. */
sealed trait UnextractedCall extends UdfExpression {
  def mode: CallMode

  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern)

  def dataType: DataType = descriptor.kind.getResultType(descriptor, mode)
  def requiredInputs: Seq[Boolean] = descriptor.kind.getRequiredInputs(descriptor, mode)
  override def sql: String = formatSql()
}

/**
 * A call as the analyzer creates it. It is `Unevaluable`, so the optimizer never runs it on local
 * rows or partition values.
 *
 * @param isDeferred
 *   true if `ExtractCalls` has seen the call, and has left it for `FinalizeUdfCalls`
 */
final case class UdfCall(
    function: SessionFunction,
    mode: CallMode,
    arguments: Seq[Expression],
    constants: Seq[Expression],
    isDeferred: Boolean = false)
    extends UnextractedCall
    with Unevaluable {
  def withFunction(function: SessionFunction): UdfCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): UdfCall =
    copy(arguments = sliceArguments(children), constants = sliceConstants(children))
}

/**
 * A call while Spark reorders joins and pushes filters down. Spark keeps an `Unevaluable` out of
 * join conditions, so this form is not one, and Spark moves it exactly as it moves a Scala UDF.
 *
 * @param nullOnError
 *   see `BatchedUdfCall`
 */
final case class MovableUdfCall(
    function: SessionFunction,
    mode: CallMode,
    arguments: Seq[Expression],
    constants: Seq[Expression],
    nullOnError: Boolean = false)
    extends UnextractedCall
    with CodegenFallback {

  /**
   * Spark evaluates a filter on a row of NULLs to turn an outer join into an inner join, and keeps
   * the outer join if that throws. A call with a NULL in a required input is known to be NULL.
   */
  def eval(row: InternalRow): Any =
    if (arguments
        .lazyZip(requiredInputs)
        .exists((value, required) => required && value.eval(row) == null)) null
    else throw new IllegalStateException(s"$name cannot run during optimization")

  def withFunction(function: SessionFunction): MovableUdfCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): MovableUdfCall =
    copy(arguments = sliceArguments(children), constants = sliceConstants(children))
}

/**
 * A call that a plan node makes in batches. It is skipped, with the result NULL, unless `guard` is
 * true and none of `nullGuards` is NULL.
 *
 * @param nullOnError
 *   true inside a `try_` function: the result is NULL for a row on which the function fails
 */
final case class BatchedUdfCall(
    function: SessionFunction,
    mode: CallMode,
    arguments: Seq[Expression],
    constants: Seq[Expression],
    guard: Option[Expression] = None,
    nullGuards: Seq[Expression] = Nil,
    nullOnError: Boolean = false)
    extends UdfExpression
    with Unevaluable {
  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern)

  def dataType: DataType = descriptor.kind.getResultType(descriptor, mode)
  def isMemoized: Boolean = descriptor.memoize
  def inputTypes: Seq[DataType] = descriptor.kind.getInputTypes(descriptor, mode)
  def requiredInputs: Seq[Boolean] = descriptor.kind.getRequiredInputs(descriptor, mode)
  def responseTypes: Seq[DataType] = descriptor.kind.getResponseTypes(descriptor, mode)

  override def children: Seq[Expression] = arguments ++ constants ++ guard ++ nullGuards
  override def sql: String = formatSql()
  override def toString: String = {
    val conditions = guard.toSeq ++ nullGuards.map(IsNotNull)
    super.toString + (if (conditions.isEmpty) "" else conditions.mkString(" if ", " AND ", ""))
  }

  def withFunction(function: SessionFunction): BatchedUdfCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): BatchedUdfCall = copy(
    arguments = sliceArguments(children),
    constants = sliceConstants(children),
    guard = guard.map(_ => children(arguments.size + constants.size)),
    nullGuards = children.takeRight(nullGuards.size)
  )
}

/** A table function. It is a `Generator`, so that LATERAL and aliases work as for built-ins. */
final case class TableCall(
    function: SessionFunction,
    arguments: Seq[Expression],
    constants: Seq[Expression])
    extends UdfExpression
    with Generator {
  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern, GENERATOR)

  def elementSchema: StructType = StructType(descriptor.results)
  override def sql: String = formatSql()

  override def eval(row: InternalRow): IterableOnce[InternalRow] = throwNotPlanned()
  protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = throwNotPlanned()
  private def throwNotPlanned() = throw new IllegalStateException(s"$name was not planned")

  def withFunction(function: SessionFunction): TableCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): TableCall =
    copy(arguments = sliceArguments(children), constants = sliceConstants(children))
}

/**
 * An aggregate function, until `RewriteAggregateCalls` or `ExtractWindowCalls` replaces it. A PIVOT
 * makes every child NULL on the rows of its other values, and `pivotMarker` then distinguishes
 * those rows from rows with NULL arguments.
 */
final case class AggregateCall(
    function: SessionFunction,
    arguments: Seq[Expression],
    constants: Seq[Expression],
    pivotMarker: Expression = Literal.TrueLiteral)
    extends AggregateFunction
    with UdfExpression {
  override val nodePatterns: Seq[TreePattern] = Seq(UdfExpression.Pattern)

  def dataType: DataType = descriptor.declaredResultTypes.headOption.getOrElse(
    descriptor.kind.getResultType(descriptor, CallMode.CALL_MODE_FINAL))
  override def children: Seq[Expression] = arguments ++ constants :+ pivotMarker
  override def sql: String = sql(isDistinct = false)
  override def sql(isDistinct: Boolean): String = formatSql(if (isDistinct) "DISTINCT " else "")

  def aggBufferSchema: StructType = new StructType
  def aggBufferAttributes: Seq[AttributeReference] = Nil
  def inputAggBufferAttributes: Seq[AttributeReference] = Nil

  def eval(row: InternalRow): Any = throwNotPlanned()
  protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = throwNotPlanned()
  private def throwNotPlanned() = throw new IllegalStateException(s"$name was not planned")

  def withFunction(function: SessionFunction): AggregateCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): AggregateCall =
    AggregateCall(function, sliceArguments(children), sliceConstants(children), children.last)
}
