package tsudf.spark.optimizer.steps

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.{FalseLiteral, TrueLiteral}
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import tsudf.spark.expressions.{BatchedUdfCall, MovableUdfCall, UdfExpression, UnextractedCall}
import tsudf.spark.optimizer.steps.CallSites._

/** A column with a call's result, on the rows of `guard` or else on all rows. */
final case class ComputedCall(result: Attribute, guard: Option[Guard]) {
  def columns: Seq[Attribute] = result +: guard.toSeq.flatMap(_.predicate.references)

  def covers(rows: Option[Guard]): Boolean = Guard.covers(guard, rows)
}

/**
 * Replaces the calls in expressions with columns, and builds the steps that compute them. Each call
 * is guarded so that it runs only on the rows on which Spark would evaluate it.
 * {{{
 *   IF(x > 0, f(1 / x), 0)   =>   selector = CASE WHEN x > 0 THEN 0 END
 *                                 guard    = selector <=> 0
 *                                 argument = IF(guard, 1 / x, NULL)
 *                                 result   = f(argument) if guard
 *                                 IF(guard, result, 0)
 * }}}
 *
 * @param inputCalls
 *   the calls whose results the input already has, by their canonical form
 * @param everyRowExpressions
 *   expressions that are evaluated on every row, whose calls need no guard at any other mention
 */
class StepBuilder(inputCalls: Map[Expression, ComputedCall], everyRowExpressions: Seq[Expression]) {
  val stepList = new StepList
  import stepList.{compute, narrow}

  private val unconditionalCalls =
    everyRowExpressions.flatMap(findUnconditionalCalls).map(_.canonicalized).toSet
  private val computedCalls = mutable.Map.from(inputCalls)
  private val lambdas = new LambdaExtractor(this)
  private val extractedLambdas = mutable.Map.empty[Expression, (Expression, Option[Guard])]

  /** Returns `expression` with a column in place of each call. `guard` has the rows that reach it. */
  def extract(expression: Expression, guard: Option[Guard] = None): Expression = expression match {
    case _ if !hasCall(expression) => expression
    case call: MovableUdfCall =>
      extractCall(call, guard.filterNot(_ => unconditionalCalls(call.canonicalized)))
    case call: UdfExpression =>
      call.withNewChildren(
        call.arguments.map(extract(_, guard)) ++ call.children.drop(call.arguments.size))
    case If(predicate, whenTrue, whenFalse) if hasCall(whenTrue) || hasCall(whenFalse) =>
      val CaseWhen(Seq((test, value)), otherwise) =
        extractBranches(Seq(predicate -> whenTrue), Some(whenFalse), guard): @unchecked
      If(test, value, otherwise.get)
    case CaseWhen(branches, otherwise) if expression.children.tail.exists(hasCall) =>
      extractBranches(branches, otherwise, guard)
    case And(left, right) if hasCall(right) =>
      extractChain(left, Seq(right), guard, value => Not(EqualNullSafe(value, FalseLiteral)))(And)
    case Or(left, right) if hasCall(right) =>
      extractChain(left, Seq(right), guard, value => Not(EqualNullSafe(value, TrueLiteral)))(Or)
    case NaNvl(left, right) if hasCall(right) => extractChain(left, Seq(right), guard, IsNaN)(NaNvl)
    case Coalesce(first +: rest) if rest.exists(hasCall) =>
      extractChain(first, rest, guard, IsNull)((left, right) => Coalesce(Seq(left, right)))
    case In(value, list) if list.exists(hasCall) =>
      val column = compute(extract(value, guard), guard)
      val comparisons = list.map(EqualTo(column, _))
      extractChain(
        comparisons.head,
        comparisons.tail,
        guard,
        value => Not(EqualNullSafe(value, TrueLiteral)))(Or)
    case aggregate: AggregateExpression if aggregate.filter.isDefined =>
      val selected = selectRows(aggregate.filter.get, guard)
      aggregate.withNewChildren(
        Seq(extract(aggregate.aggregateFunction, selected), stepList.toColumn(selected.get)))
    case function: HigherOrderFunction => extractLambdas(function, guard)
    case TryEval(child) => TryExpressions.makeNullOnError(child).fold(expression)(extract(_, guard))
    case NullOnError(child) => TryEval(extract(child, guard))
    case _ if getNullShortCircuitOrder(expression).isDefined =>
      val operands = extractOperands(expression, guard).map(_._1)
      val isReversed = expression.isInstanceOf[DivModLike] || expression.isInstanceOf[Pmod]
      expression.withNewChildren(if (isReversed) operands.reverse else operands)
    case _ => expression.mapChildren(extract(_, guard))
  }

  /** The rows of `guard` on which `condition` is true. */
  def selectRows(condition: Expression, guard: Option[Guard]): Option[Guard] =
    narrow(guard, compute(EqualNullSafe(extract(condition, guard), TrueLiteral), guard))

  /** For each condition, the rows on which it is the first to be true, and last the other rows. */
  def buildBranchGuards(conditions: Seq[Expression], guard: Option[Guard]): Seq[Option[Guard]] =
    new BranchSelector(this, conditions, guard).guards

  /** Returns `call` with its inputs as columns, for a step or another node. */
  def prepareCall(call: MovableUdfCall, guard: Option[Guard]): BatchedUdfCall = {
    val arguments = extractOperands(call, guard).map {
      case (literal: Literal, _) => literal
      case (argument, rows) => compute(argument, rows)
    }
    val (condition, nullGuards) = stepList.splitForCall(guard)
    BatchedUdfCall(
      call.function,
      call.mode,
      arguments,
      call.constants,
      condition,
      nullGuards,
      call.nullOnError)
  }

  /** The calls computed so far, for the operators above. Each guard is a single column. */
  def exportCalls(): Map[Expression, ComputedCall] = computedCalls.toMap.collect {
    case (key, ComputedCall(result, guard)) if key.deterministic =>
      key -> ComputedCall(result, guard.flatMap(rows => narrow(None, stepList.toColumn(rows))))
  }

  /** The deterministic calls that are computed on all rows of `guard`. */
  def listCallsCovering(guard: Option[Guard]): Map[Expression, ComputedCall] =
    computedCalls.toMap.filter { case (call, computed) =>
      call.deterministic && computed.covers(guard)
    }

  /** Replaces the calls in `expression` that are already computed on the rows of `guard`. */
  def substituteComputed(expression: Expression, guard: Option[Guard]): Expression =
    expression.transformDownWithPruning(_.containsPattern(UdfExpression.Pattern)) {
      case call: MovableUdfCall =>
        findComputed(call).filter(_.covers(guard)).fold[Expression](call)(_.result)
    }

  protected def extractCall(call: MovableUdfCall, guard: Option[Guard]): Expression = {
    val computed = findComputed(call) match {
      case Some(earlier) if earlier.covers(guard) => earlier
      case Some(earlier) =>
        // Only the rows that the earlier mention did not reach are called.
        val wasComputed = stepList.toColumn(earlier.guard.get)
        val remainder =
          stepList.append(prepareCall(call, narrow(guard, Not(wasComputed))), call.name)
        val union = guard.flatMap(rows => narrow(None, Or(wasComputed, stepList.toColumn(rows))))
        for (rows <- guard; all <- union) rows.consequences ::= all
        ComputedCall(compute(If(wasComputed, earlier.result, remainder)), union)
      case None => ComputedCall(stepList.append(prepareCall(call, guard), call.name), guard)
    }
    computedCalls(call.canonicalized) = computed
    computed.result
  }

  private def extractLambdas(function: HigherOrderFunction, guard: Option[Guard]): Expression =
    extractedLambdas.get(function.canonicalized) match {
      case Some((result, rows)) if isRepeatable(function) && Guard.covers(rows, guard) => result
      case _ =>
        val result = lambdas.extract(function, guard)
        extractedLambdas(function.canonicalized) = (result, guard)
        result
    }

  private def findComputed(call: MovableUdfCall): Option[ComputedCall] =
    computedCalls.get(call.canonicalized).filter(_ => isRepeatable(call))

  /** Returns each operand with the rows on which Spark evaluates it. */
  private def extractOperands(
      expression: Expression,
      guard: Option[Guard]): Seq[(Expression, Option[Guard])] = {
    val operands = getNullShortCircuitOrder(expression).get
    val needsGuard: Expression => Boolean =
      if (expression.isInstanceOf[UnextractedCall]) !SafeExpressions.isSafe(_) else hasCall
    val lastGuardedIndex = operands.lastIndexWhere(operand => needsGuard(operand._1))
    var rows = guard
    operands.zipWithIndex.map { case ((operand, skipsOnNull), index) =>
      val operandRows = rows
      val extracted = extract(operand, operandRows)
      val skipsOnZero = index == 0 && isNullOnZeroDivisor(expression)
      if (index >= lastGuardedIndex || !skipsOnNull || !extracted.nullable && !skipsOnZero)
        (extracted, operandRows)
      else {
        val column = compute(extracted, operandRows)
        rows = narrow(operandRows, IsNotNull(column))
        if (skipsOnZero)
          rows = narrow(rows, Not(EqualNullSafe(column, Literal.default(column.dataType))))
        (column, operandRows)
      }
    }
  }

  /** Folds the operands from the left. Each is evaluated where the value so far lets Spark continue. */
  private def extractChain(
      first: Expression,
      rest: Seq[Expression],
      guard: Option[Guard],
      continueCondition: Expression => Expression)(
      combine: (Expression, Expression) => Expression): Expression =
    rest.foldLeft(extract(first, guard)) { (value, operand) =>
      val next = substituteComputed(operand, guard)
      if (!hasCall(next)) combine(value, next)
      else {
        val column = compute(value, guard)
        combine(column, extract(next, narrow(guard, continueCondition(column))))
      }
    }

  private def extractBranches(
      branches: Seq[(Expression, Expression)],
      otherwise: Option[Expression],
      guard: Option[Guard]): CaseWhen = {
    val selector = new BranchSelector(this, branches.map(_._1), guard)
    val values = branches.map(_._2) ++ otherwise
    selector.extractSharedCalls(values)
    val extracted = values.lazyZip(selector.guards).map(extract(_, _))
    CaseWhen(
      branches.indices.map(index => selector.isSelected(index) -> extracted(index)),
      otherwise.map(_ => extracted.last))
  }
}
