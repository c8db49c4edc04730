package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{ByteType, DataType, IntegerType, ShortType}
import tsudf.spark.analysis.{ColumnProjection, TableArgument, TableArgumentBinder}
import tsudf.spark.catalog.{FunctionDescriptor, OrderColumn, Parameter}
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.optimizer.PartitionCall
import tsudf.spark.proto.{CallMode, FunctionKind}
import tsudf.spark.session.SessionFunction

/** A kind of function that takes tables, and runs once for each group of their rows. */
abstract class GroupKind(proto: FunctionKind) extends RelationKind(proto) {

  /** The name of each table argument. */
  protected def tableNames: Seq[String] = Seq("input")

  protected def buildGroupCall(
      function: SessionFunction,
      tables: Seq[TableArgument],
      constants: Seq[Expression]): LogicalPlan

  protected final def buildRelation(
      declared: SessionFunction,
      supplied: Seq[Expression]): (FunctionDescriptor, LogicalPlan) = {
    val binder = new TableArgumentBinder(declared.descriptor, tableNames, supplied)
    val function = binder.resolve(declared)
    function.descriptor -> buildGroupCall(function, binder.tables, binder.constants)
  }

  override def getInputTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    (function.grouping.keys ++ function.parameters).map(_.dataType)

  override def getRequiredInputs(function: FunctionDescriptor, mode: CallMode): Seq[Boolean] =
    getInputTypes(function, mode).map(_ => false)

  /** If the result has the keys, the first column is the index of each row's group. */
  override def getResponseTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    Option.when(function.grouping.returnsKeys)(IntegerType).toSeq ++
      super.getResponseTypes(function, mode)

  override def formatParameters(function: FunctionDescriptor): Seq[String] =
    Seq(formatTable(function, function.parameters, function.grouping.order))

  override protected def formatLeadingColumns(function: FunctionDescriptor): Seq[String] =
    if (function.grouping.passThrough) Seq("*") else function.grouping.keys.map(_.sql)

  protected final def formatTable(
      function: FunctionDescriptor,
      columns: Seq[Parameter],
      order: Seq[OrderColumn]): String = {
    def formatClause(keyword: String, items: Seq[String]) =
      if (items.isEmpty) "" else items.mkString(s" $keyword (", ", ", ")")
    columns.map(_.sql).mkString("TABLE(", ", ", ")") +
      formatClause("PARTITION BY", function.grouping.keys.map(_.sql)) +
      formatClause("ORDER BY", order.map(_.sql))
  }

  /** Plans a call on `table` whose groups end with the query, or with each micro-batch. */
  protected final def buildPartitionCall(
      function: SessionFunction,
      table: TableArgument,
      constants: Seq[Expression],
      results: Seq[Attribute]): LogicalPlan = {
    val descriptor = function.descriptor
    val grouping = descriptor.grouping
    val projection = new ColumnProjection(table.plan, "key")
    val keyValues = table.bindKeys(grouping.keys)
    val keys = keyValues.map {
      // A cast of an integer keeps keys distinct, and a filter can only name the table's own column.
      case Cast(column: Attribute, _, _, _)
          if grouping.passThrough && Seq(ByteType, ShortType, IntegerType).contains(
            column.dataType) =>
        column
      case value => projection.toColumn(value)
    }
    val inputs =
      (if (grouping.passThrough) keyValues else keys) ++ table.bindColumns(descriptor.parameters)
    val call = PartitionCall(
      BatchedUdfCall(function, CallMode.CALL_MODE_CALL, inputs, constants),
      (if (keys.isEmpty) table.clauseKeys else keys).map(SortOrder(_, Ascending)),
      table.bindOrder(grouping.order),
      table.isSinglePartition,
      if (grouping.returnsKeys) keys else Nil,
      results,
      projection.plan
    )
    if (grouping.passThrough) Project(table.plan.output ++ results, call)
    else if (keys.isEmpty) call
    else
      Project(
        grouping.keys.lazyZip(keys).map((key, value) => Alias(value, key.name)()) ++ results,
        call)
  }

  /** New result columns for `keys`, which are the values of the `partitionBy` columns. */
  protected final def createKeyColumns(
      function: FunctionDescriptor,
      keys: Seq[Expression]): Seq[Attribute] =
    function.grouping.keys.lazyZip(keys).map { (key, value) =>
      AttributeReference(key.name, Internals.asNullable(value.dataType))()
    }
}
