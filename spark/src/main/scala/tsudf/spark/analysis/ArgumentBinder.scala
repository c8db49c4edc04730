package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, Project}
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.session.SessionFunction

/**
 * Matches the arguments of a call with a function's parameters and constants, by position and by
 * name, and casts each to its declared type.
 *
 * @param parameters
 *   the parameters that `supplied` can fill by position
 */
final class ArgumentBinder(
    function: FunctionDescriptor,
    parameters: Seq[Parameter],
    supplied: Seq[Expression]) {
  import ArgumentBinder.{formatCount, isQueryConstant, wrapInScalarSubquery}

  private val (positional, named) = supplied.span(!_.isInstanceOf[NamedArgumentExpression])
  private val namedParameters = parameters.filter(_.isNamed) ++ function.constants

  if (positional.size > parameters.size) {
    val advice = function.constants.headOption.fold("")(c => s" Name a constant: ${c.name} => …")
    throwInvalidCall(
      s"It takes ${formatCount(parameters.size)}, and got ${positional.size}.$advice")
  }

  private val valuesByParameter = named.foldLeft(parameters.zip(positional).toMap) {
    case (bound, NamedArgumentExpression(name, value)) =>
      val index =
        ArgumentCasts.findIndexByName(
          namedParameters.map(_.name),
          name,
          "argument",
          throwInvalidCall)
      if (bound.contains(namedParameters(index))) throwInvalidCall(s"It got `$name` twice.")
      bound.updated(namedParameters(index), value)
    case _ => throwInvalidCall("An argument without a name cannot follow one with a name.")
  }

  lazy val arguments: Seq[Expression] = parameters.map(bindValue)

  lazy val constants: Seq[Expression] = function.constants.map { parameter =>
    val value = bindValue(parameter)
    if (!isQueryConstant(value))
      throwInvalidCall(
        s"`${parameter.name}` must be the same for the whole query: a literal, or a scalar " +
          "subquery that does not refer to the outer query.")
    wrapInScalarSubquery(value)
  }

  /** Returns `declared`, which must be this binder's function, with the types of this call. */
  def resolve(declared: SessionFunction): SessionFunction = {
    val resolved = SignatureResolver.resolveParameters(parameters, arguments)
    SignatureResolver.resolve(declared, constants)(_.copy(parameters = resolved))
  }

  private def throwInvalidCall(reason: String): Nothing =
    ArgumentBinder.throwInvalidCall(function, reason)

  private def bindValue(parameter: Parameter): Expression = {
    val label =
      if (parameter.isNamed) s"`${parameter.name}`" else s"${parameters.indexOf(parameter) + 1}"
    val value = valuesByParameter.get(parameter).orElse(parameter.default).getOrElse {
      if (function.constants.contains(parameter))
        throwInvalidCall(s"It needs ${parameter.name} => …")
      throwInvalidCall(s"It got ${formatCount(supplied.size)}, and argument $label is missing.")
    }
    if (value.isInstanceOf[FunctionTableSubqueryArgumentExpression])
      throwInvalidCall(s"Argument $label cannot be a table.")
    ArgumentCasts.convert(value, parameter, s"Argument $label of ${function.name}")
  }
}

private object ArgumentBinder {
  def throwInvalidCall(function: FunctionDescriptor, reason: String): Nothing =
    throw new InvalidStatementException(s"Cannot call ${function.signature}. $reason")

  private def formatCount(count: Int) = if (count == 1) "1 argument" else s"$count arguments"

  /**
   * Spark turns a subquery into a column if it is under IN or NULLIF, or is also a grouping key.
   * Its rules do not look inside a second subquery, so the constant stays one expression.
   */
  private def wrapInScalarSubquery(value: Expression): Expression =
    if (!SubqueryExpression.hasSubquery(value)) value
    else {
      // Above a OneRowRelation, the optimizer would unwrap the value again.
      val oneRow = LocalRelation(Nil, Seq(InternalRow.empty))
      ScalarSubquery(Project(Seq(Alias(value, "constant")()), oneRow))
    }

  private def isQueryConstant(value: Expression): Boolean =
    value.deterministic && value.references.isEmpty && !value.exists {
      case _: OuterReference | _: LateralColumnAliasReference => true
      case _: AggregateExpression | _: WindowExpression | _: PythonUDF => true
      case variable: NamedLambdaVariable => !value.exists(declaresVariable(_, variable))
      case _ => false
    }

  private def declaresVariable(expression: Expression, variable: NamedLambdaVariable) =
    expression match {
      case lambda: LambdaFunction => lambda.arguments.exists(_.exprId == variable.exprId)
      case _ => false
    }
}
