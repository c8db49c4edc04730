package tsudf.spark.session

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.{CatalystTypeConverters, InternalRow}
import org.apache.spark.sql.catalyst.analysis.MultiInstanceRelation
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttributes
import org.apache.spark.sql.types.StructType
import org.apache.spark.unsafe.types.UTF8String
import tsudf.spark.InvalidStatementException
import tsudf.spark.telemetry.{LogStore, ProfileStore, StatsStore, TelemetryStore}

/** One of the `tsudf_…()` tables. Sessions share cached plans, so `sessionKey` is a field. */
final case class SystemTable(name: String, sessionKey: String, output: Seq[Attribute])
    extends LeafNode
    with MultiInstanceRelation {
  override def newInstance(): SystemTable = copy(output = output.map(_.newInstance()))
  override def computeStats(): Statistics = Statistics(conf.defaultSizeInBytes)
  override def simpleString(maxFields: Int): String = s"$name()"
}

/**
 * Replaces a system table with its current rows. Spark can filter and limit those on the driver,
 * so the query needs no free core.
 * {{{
 *   tsudf_logs()   =>   LocalRelation [ts, level, msg, ...]
 * }}}
 */
final class MaterializeSystemTables(session: SparkSession) extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan = plan.transform { case table: SystemTable =>
    LocalRelation(table.output, SystemTables.readRows(table.name, session))
  }
}

private[spark] object SystemTables {
  private final class Definition(val description: String, val schema: StructType)(
      val readRows: SparkSession => Seq[InternalRow])

  private def fromTelemetry(read: TelemetryStore => Seq[InternalRow]) = (session: SparkSession) =>
    TelemetryStore.find(TsudfSessionState.of(session).sessionKey).toSeq.flatMap(read)

  private def listFunctions(session: SparkSession) =
    new SessionFunctions(session).listAll().map { function =>
      val values =
        Seq(function.name, function.kind.name, function.signature, function.module.sourceName)
      InternalRow.fromSeq(values.map(UTF8String.fromString))
    }

  private def listSignatures(session: SparkSession) = {
    val convert = CatalystTypeConverters.createToCatalystConverter(SignatureRows.schema)
    new SessionFunctions(session).listAll().map { function =>
      convert(SignatureRows.toRow(function)).asInstanceOf[InternalRow]
    }
  }

  private val definitions = Map(
    "tsudf_logs" ->
      new Definition("the log records of functions", LogStore.schema)(fromTelemetry(_.logRows)),
    "tsudf_stats" -> new Definition("the cost of each function in each query", StatsStore.schema)(
      fromTelemetry(_.statsRows)),
    "tsudf_profile" -> new Definition("the cost of each source line", ProfileStore.lineSchema)(
      fromTelemetry(_.profileLineRows)),
    "tsudf_profile_stacks" -> new Definition(
      "the cost of each call stack",
      ProfileStore.stackSchema)(fromTelemetry(_.profileStackRows)),
    "tsudf_functions" -> new Definition(
      "the TypeScript functions that this session can call",
      StructType.fromDDL("name STRING, kind STRING, signature STRING, origin STRING"))(
      listFunctions),
    "tsudf_signatures" -> new Definition(
      "the parameters of each function, for tsudf's Python package",
      SignatureRows.schema)(listSignatures)
  )

  def names: Set[String] = definitions.keySet

  def getUsage(name: String): String = s"$name() - ${definitions(name).description}"

  def createBuilder(name: String, sessionKey: String): Seq[Expression] => LogicalPlan = arguments =>
    if (arguments.isEmpty) SystemTable(name, sessionKey, toAttributes(definitions(name).schema))
    else throw new InvalidStatementException(s"$name() takes no arguments.")

  def readRows(name: String, session: SparkSession): Seq[InternalRow] =
    definitions(name).readRows(session)
}
