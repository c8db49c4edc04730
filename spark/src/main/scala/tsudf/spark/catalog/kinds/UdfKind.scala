package tsudf.spark.catalog.kinds

import java.util.Locale

import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, Cast, Expression}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttributes
import org.apache.spark.sql.catalyst.util.CharVarcharUtils.{hasCharVarchar, stringLengthCheck}
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIfNeeded
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{DataType, StringType, StructType, UserDefinedType}
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.{Reshape, Shape}
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.runner.FlowLimits
import tsudf.spark.session.SessionFunction

/**
 * How the calls of one kind of function are analyzed and planned. To add a kind, extend
 * `ExpressionKind` or `RelationKind` and list the object in `UdfKind.all`.
 */
sealed abstract class UdfKind(val proto: FunctionKind) extends Serializable {

  /** The name that `tsudf_functions()` shows. */
  final def name: String = proto.name.stripPrefix("FUNCTION_KIND_").toLowerCase(Locale.ROOT)

  def formatParameters(function: FunctionDescriptor): Seq[String] = function.parameters.map(_.sql)

  def formatResult(function: FunctionDescriptor): String

  /** The types of the inputs that the worker expects for a call in `mode`. */
  def getInputTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    function.parameters.map(_.dataType)

  /** For each input, true if the worker skips the call on a row where that input is NULL. */
  def getRequiredInputs(function: FunctionDescriptor, mode: CallMode): Seq[Boolean] =
    function.parameters.map(!_.nullable)

  def getResultType(function: FunctionDescriptor, mode: CallMode): DataType

  /** The types of the columns that a call in `mode` has in a response batch. */
  def getResponseTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType]

  def getFlowLimits(function: FunctionDescriptor): FlowLimits = FlowLimits(function.concurrency)

  /** True if the worker can return NULL for just the rows that fail: see `BatchedUdfCall`. */
  def supportsNullOnError: Boolean = false

  /** Gives the result at `index` its declared length, collation or ML vector type. */
  final def applyDeclaredType(
      function: FunctionDescriptor,
      result: Expression,
      index: Int): Expression = function.declaredResultTypes.lift(index) match {
    case Some(declared) if hasCharVarchar(declared) => stringLengthCheck(result, declared)
    // Without a cast, Spark derives an expression's collation from its arguments.
    case Some(declared) if Internals.containsType(declared, isCollated) => Cast(result, declared)
    case Some(declared) if Internals.containsType(declared, _.isInstanceOf[UserDefinedType[_]]) =>
      Reshape(result, Shape.Leaf(declared))
    case _ => result
  }

  private def isCollated(dataType: DataType) =
    dataType.isInstanceOf[StringType] && dataType != StringType
}

/** A kind of function that SQL calls in an expression. */
abstract class ExpressionKind(proto: FunctionKind) extends UdfKind(proto) {
  def buildCall(function: SessionFunction, supplied: Seq[Expression]): Expression

  def formatResult(function: FunctionDescriptor): String = function.results.head.dataType.sql

  def getResultType(function: FunctionDescriptor, mode: CallMode): DataType =
    function.results.head.dataType

  def getResponseTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    Seq(getResultType(function, mode))
}

/** A kind of function that SQL calls in a FROM clause. */
abstract class RelationKind(proto: FunctionKind) extends UdfKind(proto) {

  /** Returns the function with this call's types, and a plan whose output ends with its columns. */
  protected def buildRelation(
      function: SessionFunction,
      supplied: Seq[Expression]): (FunctionDescriptor, LogicalPlan)

  /** The columns that precede the function's own in the result. */
  protected def formatLeadingColumns(function: FunctionDescriptor): Seq[String] = Nil

  protected final def createResultColumns(function: FunctionDescriptor): Seq[Attribute] =
    toAttributes(StructType(function.results))

  final def buildCall(function: SessionFunction, supplied: Seq[Expression]): LogicalPlan = {
    val (descriptor, relation) = buildRelation(function, supplied)
    val leadingCount = relation.output.size - descriptor.results.size
    // In a self-join Spark assigns new IDs to a projection's aliases, but not to an unknown node.
    val columns = relation.output.zipWithIndex.map { case (column, index) =>
      Alias(applyDeclaredType(descriptor, column, index - leadingCount), column.name)()
    }
    Project(columns, relation)
  }

  def formatResult(function: FunctionDescriptor): String = {
    val columns = function.results.map(c => s"${quoteIfNeeded(c.name)} ${c.dataType.sql}")
    (formatLeadingColumns(function) ++ columns).mkString("TABLE(", ", ", ")")
  }

  def getResultType(function: FunctionDescriptor, mode: CallMode): DataType =
    StructType(function.results)

  def getResponseTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    function.results.map(_.dataType)
}

object UdfKind {
  private def all: Seq[UdfKind] =
    Seq(
      ScalarKind,
      VectorKind,
      TableKind,
      PartitionKind,
      CogroupKind,
      StatefulKind,
      AggregateKind,
      SourceKind,
      SinkKind)

  def fromProto(proto: FunctionKind): UdfKind = all.find(_.proto == proto).getOrElse {
    throw new InvalidStatementException(
      "The module has a kind of function that this release of the tsudf plugin does not know.")
  }
}
