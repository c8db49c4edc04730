package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.streaming.StreamingRelationV2
import org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttributes
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.util.CaseInsensitiveStringMap
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.datasource.{Connector, ConnectorOptions, ConnectorTable}
import tsudf.spark.proto.FunctionKind
import tsudf.spark.session.SessionFunction

/** A kind that the package `datasource` plans. Its constants are its options. */
sealed abstract class ConnectorKind(proto: FunctionKind) extends RelationKind(proto)

/** Reads another system. As a table function, it takes its options as named arguments. */
object SourceKind extends ConnectorKind(FunctionKind.FUNCTION_KIND_SOURCE) {
  protected def buildRelation(
      function: SessionFunction,
      supplied: Seq[Expression]): (FunctionDescriptor, LogicalPlan) = {
    val source = Connector(function, ConnectorOptions.fromArguments(function.descriptor, supplied))
    val table = new ConnectorTable(function.descriptor.name, Map.empty, () => source)
    val (output, options) = (toAttributes(table.schema), CaseInsensitiveStringMap.empty)
    val relation =
      if (source.isStreamingSource)
        StreamingRelationV2(None, table.name, table, options, output, None, None, None)
      else DataSourceV2Relation(table, output, None, None, options)
    source.descriptor -> relation
  }

  override def formatResult(function: FunctionDescriptor): String =
    (if (function.stateType.isEmpty) "" else "STREAM ") + super.formatResult(function)
}

/** Writes to another system. It is a table function only so that it has a name in the session. */
object SinkKind extends ConnectorKind(FunctionKind.FUNCTION_KIND_SINK) {
  protected def buildRelation(
      function: SessionFunction,
      supplied: Seq[Expression]): (FunctionDescriptor, LogicalPlan) = {
    val name = function.descriptor.name
    throw new InvalidStatementException(
      s"Cannot read $name. It is a sink, so write to it with format(\"tsudf\"), or insert into a " +
        s"view or table that is created with USING tsudf OPTIONS (name '$name').")
  }

  override def formatParameters(function: FunctionDescriptor): Seq[String] =
    Seq(function.parameters.map(_.sql).mkString("TABLE(", ", ", ")"))

  override def formatResult(function: FunctionDescriptor): String = "VOID"
}
