package tsudf.catalog

import java.net.URI

import scala.util.Using

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.SparkConf
import org.apache.spark.sql.catalyst.catalog._
import org.apache.spark.sql.catalyst.catalog.SessionCatalog.DEFAULT_DATABASE

/**
 * Makes Spark's in-memory catalog persistent, and shares it between processes.
 *
 * Each call first reloads the catalog if the file has changed. A call that modifies the catalog
 * holds a lock from that reload until it has written the file, so no process overwrites another's
 * change.
 */
private final class CatalogStore(
    directory: DataDirectory,
    warehousePath: String,
    conf: SparkConf,
    hadoopConf: Configuration) {
  private val CatalogLockId = 0L
  private val ExistingDirectory = new URI("file:/")

  private val file = new CatalogFile(directory)
  private val warehouse = CatalogUtils.stringToURI(warehousePath)
  private var loaded: Option[(Option[Seq[Byte]], InMemoryCatalog)] = None

  def readCatalog[T](read: InMemoryCatalog => T): T = synchronized(read(getCurrentCatalog()))

  /** `FROM json.path` looks for a database `json`, and must not wait for the whole catalog. */
  def databaseExists(name: String): Boolean = synchronized {
    if (loaded.isEmpty && file.readHeader().nonEmpty) file.readDatabaseNames().contains(name)
    else getCurrentCatalog().databaseExists(name)
  }

  def modifyCatalog(modify: InMemoryCatalog => Unit): Unit = synchronized {
    Using.resource(directory.acquireLock(CatalogLockId)) { _ =>
      val catalog = getCurrentCatalog()
      // After a failure, the catalog in memory may differ from the file.
      loaded = None
      modify(catalog)
      // A statement that is cancelled after its files have moved must still record the change.
      val wasInterrupted = Thread.interrupted()
      try {
        file.write(catalog.listDatabases().map(exportDatabase(catalog, _)))
        loaded = Some((file.readHeader(), catalog))
      } finally if (wasInterrupted) Thread.currentThread.interrupt()
    }
  }

  private def getCurrentCatalog(): InMemoryCatalog = {
    val header = file.readHeader()
    if (!loaded.exists(_._1 == header)) {
      val empty = StoredDatabase(DEFAULT_DATABASE, "default database", None, Map.empty, Nil, Nil)
      val catalog = new RenameSafeCatalog(conf, hadoopConf)
      (if (header.isEmpty) Seq(empty) else file.read()).foreach(importDatabase(catalog, _))
      loaded = Some((header, catalog))
    }
    loaded.get._2
  }

  private def exportDatabase(catalog: InMemoryCatalog, name: String): StoredDatabase = {
    val database = catalog.getDatabase(name)
    StoredDatabase(
      name,
      database.description,
      Option.unless(name == DEFAULT_DATABASE && database.locationUri == warehouse)(
        database.locationUri),
      database.properties,
      catalog.listTables(name).map { table =>
        StoredTable(catalog.getTable(name, table), catalog.listPartitions(name, table))
      },
      catalog.listFunctions(name, "*").map(catalog.getFunction(name, _))
    )
  }

  // A `create` method creates its object's directory, and an `alter` method touches no file. So
  // each object is created in an existing directory, and then altered to its real definition.
  private def importDatabase(catalog: InMemoryCatalog, stored: StoredDatabase): Unit = {
    val location = stored.location.getOrElse(warehouse)
    val database = CatalogDatabase(stored.name, stored.description, location, stored.properties)
    catalog.createDatabase(database.copy(locationUri = ExistingDirectory), ignoreIfExists = false)
    catalog.alterDatabase(database)
    stored.functions.foreach(catalog.createFunction(stored.name, _))
    for (StoredTable(table, partitions) <- stored.tables) {
      val (name, storage) =
        (table.identifier.table, table.storage.copy(locationUri = Some(ExistingDirectory)))
      catalog.createTable(table.copy(storage = storage), ignoreIfExists = false)
      catalog.createPartitions(stored.name, name, partitions.map(_.copy(storage = storage)), false)
      catalog.alterPartitions(stored.name, name, partitions)
      catalog.alterTable(table)
    }
  }
}

/**
 * `InMemoryCatalog.renameTable` mixes encoded URIs with decoded paths. It loses each partition
 * whose path has a space or an escaped character, so this class computes the locations again.
 */
private final class RenameSafeCatalog(conf: SparkConf, hadoopConf: Configuration)
    extends InMemoryCatalog(conf, hadoopConf) {
  override def renameTable(database: String, oldName: String, newName: String): Unit = {
    def getPrefix(table: String) =
      getTable(database, table).storage.locationUri.fold("")(uri => s"${new Path(uri)}/")

    val (oldPrefix, partitions) = (getPrefix(oldName), listPartitions(database, oldName))
    super.renameTable(database, oldName, newName)
    val newPrefix = getPrefix(newName)
    val moved = partitions.map { partition =>
      val path = new Path(partition.location).toString
      val newPath =
        if (path.startsWith(oldPrefix)) newPrefix + path.drop(oldPrefix.length) else path
      partition.copy(storage = partition.storage.copy(locationUri = Some(new Path(newPath).toUri)))
    }
    alterPartitions(database, newName, moved)
  }
}
