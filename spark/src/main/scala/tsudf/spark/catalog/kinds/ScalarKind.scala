package tsudf.spark.catalog.kinds

import scala.concurrent.duration._

import org.apache.spark.sql.catalyst.expressions.Expression
import tsudf.spark.analysis.ArgumentBinder
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.UdfCall
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.runner.FlowLimits
import tsudf.spark.session.SessionFunction

/** One value for each row. */
object ScalarKind extends ExpressionKind(FunctionKind.FUNCTION_KIND_SCALAR) {
  def buildCall(declared: SessionFunction, supplied: Seq[Expression]): Expression = {
    val binder = new ArgumentBinder(declared.descriptor, declared.descriptor.parameters, supplied)
    val function = binder.resolve(declared)
    val call = UdfCall(function, CallMode.CALL_MODE_CALL, binder.arguments, binder.constants)
    applyDeclaredType(function.descriptor, call, index = 0)
  }

  override def supportsNullOnError: Boolean = true
}

/** A scalar function that the worker calls once for each batch. Spark plans both alike. */
object VectorKind extends ExpressionKind(FunctionKind.FUNCTION_KIND_VECTOR) {
  def buildCall(function: SessionFunction, supplied: Seq[Expression]): Expression =
    ScalarKind.buildCall(function, supplied)

  // A call often has a fixed cost, such as a request, which small batches would multiply.
  override def getFlowLimits(function: FunctionDescriptor): FlowLimits =
    FlowLimits(function.concurrency, targetBatchDuration = 1.second, isCallPerBatch = true)
}
