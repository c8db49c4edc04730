package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.analysis.TableArgument
import tsudf.spark.proto.FunctionKind
import tsudf.spark.session.SessionFunction

/** Any number of rows for each group of rows. */
object PartitionKind extends GroupKind(FunctionKind.FUNCTION_KIND_PARTITION) {
  protected def buildGroupCall(
      function: SessionFunction,
      tables: Seq[TableArgument],
      constants: Seq[Expression]): LogicalPlan = {
    val table = tables.head
    val results = createResultColumns(function.descriptor)
    // A pass-through column keeps its own watermark, and Spark allows only one such column.
    val eventTime = table.eventTimeColumn.filterNot(_ => function.descriptor.grouping.passThrough)
    buildPartitionCall(function, table, constants, results.map(inheritWatermark(_, eventTime)))
  }

  /** A result column with the name and type of the table's event-time column keeps its watermark. */
  private def inheritWatermark(result: Attribute, eventTime: Option[Attribute]): Attribute =
    eventTime
      .filter(column =>
        SQLConf.get.resolver(column.name, result.name) && column.dataType == result.dataType)
      .fold(result)(column => result.withMetadata(column.metadata))
}
