package tsudf.spark.datasource

import java.util.{Set => JavaSet}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.connector.catalog.{SupportsRead, SupportsWrite, TableCapability}
import org.apache.spark.sql.connector.read.ScanBuilder
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.types.{StructField, StructType}
import org.apache.spark.sql.util.CaseInsensitiveStringMap
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.kinds.SinkKind

/**
 * A source or a sink with its options. It claims every capability, so that `CheckSourceReads` and
 * `BindSinkInput` can reject a wrong use with an error that names the function.
 *
 * @param textOptions
 *   the options of `format("tsudf")` or `USING tsudf`
 * @param resolve
 *   runs on first use, because `DROP TABLE` loads a table whose function may not be registered
 * @param writeMode
 *   set by `BindSinkInput`
 */
final class ConnectorTable(
    functionName: String,
    textOptions: Map[String, String],
    resolve: () => Connector,
    val writeMode: Option[String] = None)
    extends SupportsRead
    with SupportsWrite {
  lazy val connector: Connector = resolve()

  def name: String = functionName

  override def toString: String = s"${TsudfDataSource.ShortName}($functionName)"

  override def schema: StructType = connector.descriptor.kind match {
    case SinkKind if !connector.descriptor.isPolymorphic =>
      val columns = connector.descriptor.parameters
      StructType(columns.map(column => StructField(column.name, column.dataType, column.nullable)))
    case _ => connector.resultSchema
  }

  def capabilities: JavaSet[TableCapability] = JavaSet.of(
    TableCapability.BATCH_READ,
    TableCapability.MICRO_BATCH_READ,
    TableCapability.BATCH_WRITE,
    TableCapability.STREAMING_WRITE,
    TableCapability.TRUNCATE,
    TableCapability.ACCEPT_ANY_SCHEMA
  )

  def newScanBuilder(options: CaseInsensitiveStringMap): ScanBuilder = {
    rejectOverrides(options)
    new SourceScanBuilder(connector.bindToActiveSession())
  }

  def newWriteBuilder(info: LogicalWriteInfo): WriteBuilder = {
    rejectOverrides(info.options)
    new SinkWrite(connector.bindToActiveSession(), writeMode.get, info.queryId)
  }

  def withConnector(newConnector: Connector, mode: Option[String] = None): ConnectorTable =
    new ConnectorTable(functionName, textOptions, () => newConnector, mode)

  /** Returns the entries of `options` that differ from the table's own. */
  def selectOverrides(options: CaseInsensitiveStringMap): CaseInsensitiveStringMap = {
    val overrides = options.asCaseSensitiveMap.asScala.filterNot { case (key, value) =>
      textOptions.get(key).contains(value)
    }
    new CaseInsensitiveStringMap(overrides.asJava)
  }

  // Spark's cache compares tables as a part of the plan.
  override def equals(other: Any): Boolean = other match {
    case table: ConnectorTable => table.connector == connector && table.writeMode == writeMode
    case _ => false
  }

  override def hashCode: Int = connector.hashCode

  /** A query may pass options for a catalog's table, after they have determined its schema. */
  private def rejectOverrides(options: CaseInsensitiveStringMap): Unit =
    for (key <- selectOverrides(options).keySet.asScala
      if connector.descriptor.constants.exists(_.name.equalsIgnoreCase(key)))
      throw new InvalidStatementException(
        s"A query cannot change the option `$key` of a table of $functionName. Set it in " +
          "CREATE TABLE, or use format(\"tsudf\").")
}
