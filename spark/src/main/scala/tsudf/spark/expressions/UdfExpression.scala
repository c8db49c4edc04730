package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.trees.TreePattern.{SCALA_UDF, TreePattern}
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIfNeeded
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.session.SessionFunction

/** An expression that refers to a TypeScript function. */
trait FunctionReference extends Expression {
  def function: SessionFunction
  def withFunction(function: SessionFunction): Expression

  final def descriptor: FunctionDescriptor = function.descriptor

  override def prettyName: String = descriptor.name
}

/** A call of a TypeScript function. `arguments` and `constants` already have the declared types. */
trait UdfExpression extends FunctionReference with UserDefinedExpression {
  def arguments: Seq[Expression]
  def constants: Seq[Expression]

  def name: String = descriptor.name
  def children: Seq[Expression] = arguments ++ constants
  override def nullable: Boolean = true
  override def expensive: Boolean = true
  override lazy val deterministic: Boolean =
    descriptor.deterministic && children.forall(_.deterministic)

  override def toString: String = s"$name(${(arguments ++ constants).mkString(", ")})"

  protected final def sliceArguments(children: Seq[Expression]): Seq[Expression] =
    children.take(arguments.size)

  protected final def sliceConstants(children: Seq[Expression]): Seq[Expression] =
    children.slice(arguments.size, arguments.size + constants.size)

  protected final def formatSql(prefix: String = ""): String = {
    val named =
      descriptor.constants.lazyZip(constants).map((c, value) => s"${c.name} => ${value.sql}")
    s"${quoteIfNeeded(name)}($prefix${(arguments.map(_.sql) ++ named).mkString(", ")})"
  }
}

object UdfExpression {

  /** An extension cannot add a tree pattern. Rules use this one to skip plans that have no call. */
  val Pattern: TreePattern = SCALA_UDF

  /** Evaluates the `constants` of a call of `function`. Their subqueries must have run. */
  def evaluateConstants(function: FunctionDescriptor, constants: Seq[Expression]): Seq[Literal] = {
    if (constants.exists(_.references.nonEmpty))
      throw new InvalidStatementException(
        s"Spark computes a constant of ${function.name} for each row here. " +
          "Write it as (SELECT … FROM range(1)).")
    val projection = InterpretedMutableProjection.createProjection(constants)
    projection.initialize(0)
    val types = constants.map(_.dataType)
    projection(InternalRow.empty).toSeq(types).lazyZip(types).map(Literal(_, _))
  }
}
