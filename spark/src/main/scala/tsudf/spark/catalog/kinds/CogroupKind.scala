package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.{Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.util.UnsafeRowUtils
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{BooleanType, DataType}
import tsudf.spark.analysis.{ColumnProjection, TableArgument}
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.expressions.{BatchedUdfCall, Reshape, Shape}
import tsudf.spark.optimizer.CogroupCall
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.session.SessionFunction

/** Any number of rows for each key of two tables. */
object CogroupKind extends GroupKind(FunctionKind.FUNCTION_KIND_COGROUP) {
  override protected def tableNames: Seq[String] = Seq("left", "right")

  protected def buildGroupCall(
      function: SessionFunction,
      tables: Seq[TableArgument],
      constants: Seq[Expression]): LogicalPlan = {
    val descriptor = function.descriptor
    val grouping = descriptor.grouping
    val (left, right) = (tables(0), tables(1))
    if (tables.exists(_.plan.isStreaming))
      left.reject(
        "A cogroup function needs all rows of a key, so its tables cannot be streams. " +
          "Call it in foreachBatch, or use udf.stateful on the union of the tables.")
    val (leftKeys, rightKeys) = grouping.keys
      .lazyZip(left.bindKeys(grouping.keys))
      .lazyZip(right.bindKeys(grouping.keys))
      .map(unifyKeyTypes(_, _, _, left.reject))
      .unzip
    // Each side gets new columns, since both may read the same table.
    val (leftColumns, rightColumns) =
      (new ColumnProjection(left.plan, "left"), new ColumnProjection(right.plan, "right"))
    def projectOrder(order: Seq[SortOrder], projection: ColumnProjection) =
      order.map(column => column.copy(child = projection.addColumn(column.child)))
    CogroupCall(
      BatchedUdfCall(function, CallMode.CALL_MODE_CALL, Nil, constants),
      leftKeys.map(leftColumns.addColumn),
      left.bindColumns(descriptor.parameters).map(leftColumns.addColumn),
      projectOrder(left.bindOrder(grouping.order), leftColumns),
      rightKeys.map(rightColumns.addColumn),
      right.bindColumns(grouping.right).map(rightColumns.addColumn),
      projectOrder(right.bindOrder(grouping.rightOrder), rightColumns),
      createKeyColumns(descriptor, leftKeys) ++ createResultColumns(descriptor),
      leftColumns.plan,
      rightColumns.plan
    )
  }

  override def getInputTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    super.getInputTypes(function, mode) ++ function.grouping.right.map(_.dataType) :+ BooleanType

  override def formatParameters(function: FunctionDescriptor): Seq[String] =
    super.formatParameters(function) :+
      formatTable(function, function.grouping.right, function.grouping.rightOrder)

  /** Both values are stored as `key`'s type, but may differ in details such as a collation. */
  private def unifyKeyTypes(
      key: Parameter,
      left: Expression,
      right: Expression,
      reject: String => Nothing): (Expression, Expression) =
    if (DataType.equalsStructurally(left.dataType, right.dataType, ignoreNullability = true))
      (left, right)
    else if (Seq(left, right).forall(value => UnsafeRowUtils.isBinaryStable(value.dataType))) {
      val shape = Shape.Leaf(Internals.asNullable(key.dataType))
      (Reshape(left, shape), Reshape(right, shape))
    } else
      reject(
        s"`${key.name}` is ${left.dataType.sql} in the left table and ${right.dataType.sql} in " +
          "the right table. Give both the same collation with COLLATE.")
}
