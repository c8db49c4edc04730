package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{ArrayType, DataType, StructField, StructType}
import tsudf.spark.analysis.ArgumentBinder
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.AggregateCall
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.proto.CallMode._
import tsudf.spark.session.SessionFunction

/** One value for each group of rows. `RewriteAggregateCalls` describes how a call is planned. */
object AggregateKind extends ExpressionKind(FunctionKind.FUNCTION_KIND_AGGREGATE) {
  def buildCall(function: SessionFunction, supplied: Seq[Expression]): Expression = {
    val binder = new ArgumentBinder(function.descriptor, function.descriptor.parameters, supplied)
    AggregateCall(binder.resolve(function), binder.arguments, binder.constants)
  }

  override def getInputTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    mode match {
      case CALL_MODE_MERGE | CALL_MODE_FINAL =>
        val arguments =
          function.parameters.map(p => StructField(p.name, Internals.asNullable(p.dataType)))
        Seq(ArrayType(function.stateType), ArrayType(StructType(arguments)))
      case _ => super.getInputTypes(function, mode)
    }

  override def getRequiredInputs(function: FunctionDescriptor, mode: CallMode): Seq[Boolean] =
    mode match {
      case CALL_MODE_MERGE | CALL_MODE_FINAL => Seq(false, false)
      case _ => super.getRequiredInputs(function, mode)
    }

  override def getResultType(function: FunctionDescriptor, mode: CallMode): DataType = mode match {
    case CALL_MODE_PARTIAL | CALL_MODE_MERGE => function.stateType
    case _ => super.getResultType(function, mode)
  }
}
