package tsudf.spark.datasource

import java.util.{Map => JavaMap}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.connector.catalog.{Table, TableCatalog, TableProvider}
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.sources.DataSourceRegister
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.util.CaseInsensitiveStringMap
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.catalog.kinds.ConnectorKind
import tsudf.spark.session.{SessionFunction, SessionFunctions}

/**
 * `format("tsudf")`. Spark finds a short name only through `ServiceLoader`, so this one provider
 * serves every source and sink, and the option `name` selects the function.
 */
final class TsudfDataSource extends TableProvider with DataSourceRegister {
  def shortName(): String = TsudfDataSource.ShortName

  /** Spark only passes this on to `getTable`, whose table has the real schema. */
  def inferSchema(options: CaseInsensitiveStringMap): StructType = new StructType

  def getTable(
      schema: StructType,
      partitioning: Array[Transform],
      properties: JavaMap[String, String]): Table = {
    val session = org.apache.spark.sql.classic.SparkSession.active
    val options = TsudfDataSource.readOptions(properties.asScala.toMap)
    val name = options.getOrElse("name", "")
    new ConnectorTable(
      name,
      options,
      () => {
        val function = TsudfDataSource.findFunction(session, name)
        Connector(function, ConnectorOptions.parse(function.descriptor, options - "name"))
      }
    )
  }
}

private object TsudfDataSource {
  val ShortName = "tsudf"

  /** Only the session catalog has tables and views with this format. */
  private[datasource] def canBeInSessionCatalog(nameParts: Seq[String]): Boolean =
    nameParts.size < 3 || nameParts.head.equalsIgnoreCase("spark_catalog")

  /** A catalog passes all of a table's properties, in which each option has a prefix. */
  private def readOptions(properties: Map[String, String]): CaseInsensitiveMap[String] = {
    val prefix = TableCatalog.OPTION_PREFIX
    val isCatalogTable = properties.keys.exists(_.equalsIgnoreCase(s"${prefix}name"))
    if (!isCatalogTable) CaseInsensitiveMap(properties)
    else {
      val options = properties.collect {
        case (key, value) if key.startsWith(prefix) => key.stripPrefix(prefix) -> value
      }
      // The parser turns the option `path` into the table's location.
      CaseInsensitiveMap(options ++ properties.get(TableCatalog.PROP_LOCATION).map("path" -> _))
    }
  }

  def findFunction(session: SparkSession, name: String): SessionFunction = {
    val functions = new SessionFunctions(session)
    def isConnector(function: FunctionDescriptor) = function.kind.isInstanceOf[ConnectorKind]
    functions.find(name).filter(function => isConnector(function.descriptor)).getOrElse {
      val names = functions.listAll().filter(isConnector).map(_.name)
      val problem =
        if (name.isEmpty)
          "The format tsudf needs the option `name`, which selects a source or sink."
        else s"There is no source or sink named $name."
      val advice =
        if (names.isEmpty) "This session has none, so register a module first."
        else s"This session has ${names.mkString(", ")}."
      throw new InvalidStatementException(s"$problem $advice")
    }
  }
}
