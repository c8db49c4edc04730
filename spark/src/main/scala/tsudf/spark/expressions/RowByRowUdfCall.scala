package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, Literal}
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.types.DataType
import tsudf.spark.proto.CallMode
import tsudf.spark.runner.RowByRowClient
import tsudf.spark.session.SessionFunction

/** A call that no plan node could batch. It makes a round trip to the worker for each row. */
final case class RowByRowUdfCall(
    function: SessionFunction,
    mode: CallMode,
    arguments: Seq[Expression],
    constants: Seq[Expression])
    extends UdfExpression
    with CodegenFallback {
  def dataType: DataType = descriptor.kind.getResultType(descriptor, mode)
  override def sql: String = formatSql()
  override def toString: String = s"row_by_row(${super.toString})"

  @transient private lazy val client = {
    val inputs = arguments.zipWithIndex.map {
      case (literal: Literal, _) => literal
      case (argument, index) => BoundReference(index, argument.dataType, nullable = true)
    }
    new RowByRowClient(BatchedUdfCall(function, mode, inputs, constants))
  }

  def eval(row: InternalRow): Any = client.call(InternalRow.fromSeq(arguments.map(_.eval(row))))

  def withFunction(function: SessionFunction): RowByRowUdfCall = copy(function = function)

  protected def withNewChildrenInternal(children: IndexedSeq[Expression]): RowByRowUdfCall =
    copy(arguments = sliceArguments(children), constants = sliceConstants(children))
}
