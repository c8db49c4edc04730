package tsudf.spark.datasource

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, Expression}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.streaming.{StreamingRelationV2, WriteToStream}
import org.apache.spark.sql.connector.catalog.Table
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.streaming.OutputMode
import org.apache.spark.sql.tsudf.AnyType
import tsudf.spark.InvalidStatementException
import tsudf.spark.analysis.{ArgumentCasts, NameMatcher, SignatureResolver}
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.catalog.kinds.{SinkKind, SourceKind}

/**
 * Checks the mode of a write to a sink, and selects and casts the sink's columns as a function's
 * arguments are. Spark's own rule would narrow values silently, and skips streaming queries.
 * {{{
 *   AppendData orders                 AppendData orders
 *   +- Scan [note, ID: int]      =>   +- Project [cast(ID as bigint) AS id]
 *                                        +- Scan [note, ID: int]
 * }}}
 */
object BindSinkInput extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperators {
    case write: AppendData if write.resolved => bindBatchWrite(write, "append")
    case write: OverwriteByExpression if write.resolved => bindBatchWrite(write, "overwrite")
    case write: WriteToStream if write.resolved =>
      val mode = write.outputMode match {
        case mode if mode == OutputMode.Complete => "overwrite"
        case mode if mode == OutputMode.Update => "update"
        case _ => "append"
      }
      bind(write.sink, mode, write.inputQuery, isByName = true).fold(write) { case (table, query) =>
        write.copy(sink = table, inputQuery = query)
      }
  }

  private def bindBatchWrite(write: V2WriteCommand, mode: String): LogicalPlan = write.table match {
    case relation: DataSourceV2Relation =>
      bind(relation.table, mode, write.query, write.isByName).fold(write) { case (table, query) =>
        write.withNewQuery(query).withNewTable(relation.copy(table = table))
      }
    case _ => write
  }

  /** Returns None if `target` is not tsudf's, or is bound already. */
  private def bind(target: Table, mode: String, query: LogicalPlan, isByName: Boolean) =
    Some(target).collect {
      case table: ConnectorTable if table.writeMode.isEmpty =>
        val sink = table.connector.descriptor
        def reject(reason: String) =
          throw new InvalidStatementException(s"Cannot write to ${sink.name}. $reason")
        if (sink.kind != SinkKind) reject("It is a source, not a sink.")
        if (!sink.writeModes.contains(mode))
          reject(
            s"The write needs the mode '$mode', and the sink's modes are " +
              s"${sink.writeModes.mkString("['", "', '", "']")}.")
        val (parameters, columns) = matchColumns(sink, query.output, isByName, reject).unzip
        val values = parameters.lazyZip(columns).map { (parameter, column) =>
          val subject = s"Column `${parameter.name}` of ${sink.name}"
          Alias(ArgumentCasts.convert(column, parameter, subject), parameter.name)()
        }
        val connector =
          table.connector.resolveTypes(SignatureResolver.resolveParameters(parameters, values))
        (table.withConnector(connector, Some(mode)), Project(values, query))
    }

  private def matchColumns(
      sink: FunctionDescriptor,
      columns: Seq[Attribute],
      isByName: Boolean,
      reject: String => Nothing): Seq[(Parameter, Expression)] = {
    val names = columns.map(_.name)
    def rejectName(reason: String) = reject(s"The query has (${names.mkString(", ")}). $reason")
    def matchByName(parameters: Seq[Parameter]) =
      parameters.zip(NameMatcher.matchColumns(columns, parameters, rejectName))
    sink.parameters match {
      case Seq(Parameter("*", AnyType, _, _, _)) =>
        matchByName(names.map(Parameter(_, AnyType, nullable = true, None)))
      case parameters if isByName => matchByName(parameters)
      case parameters if parameters.size == columns.size => parameters.zip(columns)
      case parameters =>
        reject(
          s"Its input is (${parameters.map(_.sql).mkString(", ")}), and the query has " +
            s"${columns.size} columns. Add BY NAME to match columns by their names.")
    }
  }
}

/** Rejects a read of a sink, a batch read of a streaming source, and the reverse. */
object CheckSourceReads extends (LogicalPlan => Unit) {
  def apply(plan: LogicalPlan): Unit = plan.foreachWithSubqueries {
    case relation: DataSourceV2Relation => check(relation.table, isStreaming = false)
    case relation: StreamingRelationV2 => check(relation.table, isStreaming = true)
    case _ =>
  }

  private def check(table: Table, isStreaming: Boolean): Unit = table match {
    case table: ConnectorTable =>
      val connector = table.connector
      def reject(reason: String) =
        throw new InvalidStatementException(s"Cannot read $connector. $reason")
      if (connector.descriptor.kind != SourceKind) reject("It is a sink, not a source.")
      if (isStreaming && !connector.isStreamingSource)
        reject("It has no `offset`, so it is not a stream. Use read instead of readStream.")
      if (!isStreaming && connector.isStreamingSource)
        reject("It has an `offset`, so it is a stream. Use readStream, or STREAM in SQL.")
    case _ =>
  }
}

/** Does for each source what `BindSessionSettings` does for each call. */
final class BindSourceSettings(session: SparkSession) extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan = plan.transformWithSubqueries {
    case relation: DataSourceV2Relation =>
      relation.table match {
        case table: ConnectorTable =>
          relation.copy(table = table.withConnector(table.connector.bindTo(session)))
        case _ => relation
      }
  }
}
