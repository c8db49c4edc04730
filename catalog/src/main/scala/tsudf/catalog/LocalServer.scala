package tsudf.catalog

import org.apache.spark.SparkConf
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.{ExternalCatalog, ExternalCatalogWithListener}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.internal.StaticSQLConf.{CATALOG_IMPLEMENTATION, WAREHOUSE_PATH}
import org.apache.spark.sql.tsudf.SharedStateAccess

/**
 * The main class of a local Spark: Spark's Connect server, with a catalog in the project directory.
 *
 * Spark's own persistent catalog is Hive's metastore on Derby. It adds seconds to a query that
 * reads only files, admits one process at a time, and stores absolute paths.
 */
object LocalServer {
  private val ConnectServerClass = "org.apache.spark.sql.connect.service.SparkConnectServer"

  /** The arguments are the project directory and a temporary directory. */
  def main(args: Array[String]): Unit = {
    val (projectDirectory, temporaryDirectory) = (args(0), args(1))
    new SparkConf().getOption(CATALOG_IMPLEMENTATION.key) match {
      case None => createSession(new DataDirectory(projectDirectory), temporaryDirectory)
      // Files that outlived an in-memory catalog would block the next CREATE TABLE.
      case Some("in-memory") => setDefault(WAREHOUSE_PATH.key, s"$temporaryDirectory/warehouse")
      case Some(_) =>
    }
    Class
      .forName(ConnectServerClass)
      .getMethod("main", classOf[Array[String]])
      .invoke(null, Array.empty[String])
  }

  /** The Connect server derives each client's session from the session that this creates. */
  private def createSession(directory: DataDirectory, temporaryDirectory: String): Unit = {
    setDefault(WAREHOUSE_PATH.key, directory.warehousePath)
    // A cached file listing would hide the rows that another session or process has since written.
    setDefault("spark.sql.filesourceTableRelationCacheSize", "0")
    setDefault(SQLConf.HIVE_FILESOURCE_PARTITION_FILE_CACHE_SIZE.key, "0")
    val tableLocks = new TableLocks(directory)
    val session = SparkSession
      .builder()
      // SparkConnectServer sets these two on the session that it would otherwise create.
      .config(SQLConf.ARTIFACTS_SESSION_ISOLATION_ENABLED.key, true)
      .config(SQLConf.ARTIFACTS_SESSION_ISOLATION_ALWAYS_APPLY_CLASSLOADER.key, true)
      .withExtensions(_.injectPlannerStrategy(_ => tableLocks))
      .getOrCreate()
    val (conf, hadoopConf) = SharedStateAccess.getConfs(session)
    val warehousePath = conf.get(WAREHOUSE_PATH.key)
    // Spark creates the default database's directory together with its own catalog.
    conf.set(WAREHOUSE_PATH.key, s"file:$temporaryDirectory")
    val wrapper = session.sharedState.externalCatalog
    conf.set(WAREHOUSE_PATH.key, warehousePath)
    val store = new CatalogStore(directory, warehousePath, conf, hadoopConf)
    replaceDelegate(wrapper, new FileCatalog(store))
  }

  /** spark-submit passes every setting, from any source, as a system property. */
  private def setDefault(key: String, value: String): Unit =
    System.getProperties.putIfAbsent(key, value)

  /** No setting names a class for the catalog. */
  private def replaceDelegate(
      wrapper: ExternalCatalogWithListener,
      catalog: ExternalCatalog): Unit = {
    val field = classOf[ExternalCatalogWithListener].getDeclaredField("delegate")
    field.setAccessible(true)
    field.set(wrapper, catalog)
  }
}
