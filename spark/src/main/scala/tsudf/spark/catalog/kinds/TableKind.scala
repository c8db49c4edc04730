package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.{Generate, LogicalPlan, OneRowRelation}
import org.apache.spark.sql.types.{DataType, IntegerType}
import tsudf.spark.analysis.ArgumentBinder
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.TableCall
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.session.SessionFunction

/** Any number of rows for each row. */
object TableKind extends RelationKind(FunctionKind.FUNCTION_KIND_TABLE) {
  protected def buildRelation(
      function: SessionFunction,
      supplied: Seq[Expression]): (FunctionDescriptor, LogicalPlan) = {
    val binder = new ArgumentBinder(function.descriptor, function.descriptor.parameters, supplied)
    val call = TableCall(binder.resolve(function), binder.arguments, binder.constants)
    call.descriptor -> Generate(
      call,
      Nil,
      outer = false,
      None,
      createResultColumns(call.descriptor),
      OneRowRelation())
  }

  /** The first column is the index of the input row in its batch. */
  override def getResponseTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    IntegerType +: super.getResponseTypes(function, mode)
}
