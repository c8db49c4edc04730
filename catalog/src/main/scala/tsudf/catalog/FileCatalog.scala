package tsudf.catalog

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.catalyst.catalog.{CatalogTablePartition => Partition, _}
import org.apache.spark.sql.catalyst.catalog.CatalogTypes.{TablePartitionSpec => Spec}
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.types.StructType

/** Routes each method of Spark's catalog interface to `store`, as a read or as a modification. */
private final class FileCatalog(store: CatalogStore) extends ExternalCatalog {
  import store.{modifyCatalog, readCatalog}

  def getTable(db: String, table: String): CatalogTable = {
    requireDbExists(db)
    val definition = readCatalog(_.getTable(db, table))
    if (CatalogFile.hasUnsupportedSchema(definition))
      throw new IllegalStateException(
        s"Table $db.$table has a column type that Spark $SPARK_VERSION lacks. " +
          s"Use Spark ${definition.createVersion}, which created it.")
    definition
  }

  def createDatabase(database: CatalogDatabase, ignoreIfExists: Boolean): Unit = modifyCatalog(
    _.createDatabase(database, ignoreIfExists))
  def dropDatabase(db: String, ignoreIfNotExists: Boolean, cascade: Boolean): Unit = modifyCatalog(
    _.dropDatabase(db, ignoreIfNotExists, cascade))
  def alterDatabase(database: CatalogDatabase): Unit = modifyCatalog(_.alterDatabase(database))
  def getDatabase(db: String): CatalogDatabase = readCatalog(_.getDatabase(db))
  def databaseExists(db: String): Boolean = store.databaseExists(db)
  def listDatabases(): Seq[String] = readCatalog(_.listDatabases())
  def listDatabases(pattern: String): Seq[String] = readCatalog(_.listDatabases(pattern))
  def setCurrentDatabase(db: String): Unit = readCatalog(_.setCurrentDatabase(db))

  def createTable(table: CatalogTable, ignoreIfExists: Boolean): Unit = modifyCatalog(
    _.createTable(table, ignoreIfExists))
  def dropTable(db: String, table: String, ignoreIfNotExists: Boolean, purge: Boolean): Unit =
    modifyCatalog(_.dropTable(db, table, ignoreIfNotExists, purge))
  def renameTable(db: String, oldName: String, newName: String): Unit = modifyCatalog(
    _.renameTable(db, oldName, newName))
  def alterTable(table: CatalogTable): Unit = modifyCatalog(_.alterTable(table))
  def alterTableDataSchema(db: String, table: String, schema: StructType): Unit = modifyCatalog(
    _.alterTableDataSchema(db, table, schema))
  def alterTableSchema(db: String, table: String, schema: StructType): Unit = modifyCatalog(
    _.alterTableSchema(db, table, schema))
  def alterTableStats(db: String, table: String, stats: Option[CatalogStatistics]): Unit =
    modifyCatalog(_.alterTableStats(db, table, stats))
  def getTablesByName(db: String, tables: Seq[String]): Seq[CatalogTable] = readCatalog(
    _.getTablesByName(db, tables))
  def tableExists(db: String, table: String): Boolean =
    databaseExists(db) && readCatalog(_.tableExists(db, table))
  def listTables(db: String): Seq[String] = readCatalog(_.listTables(db))
  def listTables(db: String, pattern: String): Seq[String] = readCatalog(_.listTables(db, pattern))
  def listViews(db: String, pattern: String): Seq[String] = readCatalog(_.listViews(db, pattern))

  def loadTable(
      db: String,
      table: String,
      path: String,
      overwrite: Boolean,
      isLocal: Boolean): Unit = modifyCatalog(_.loadTable(db, table, path, overwrite, isLocal))
  def loadPartition(
      db: String,
      table: String,
      path: String,
      spec: Spec,
      overwrite: Boolean,
      inheritSpecs: Boolean,
      isLocal: Boolean): Unit = modifyCatalog(
    _.loadPartition(db, table, path, spec, overwrite, inheritSpecs, isLocal))
  def loadDynamicPartitions(
      db: String,
      table: String,
      path: String,
      spec: Spec,
      replace: Boolean,
      count: Int): Unit = modifyCatalog(
    _.loadDynamicPartitions(db, table, path, spec, replace, count))

  def createPartitions(
      db: String,
      table: String,
      partitions: Seq[Partition],
      ignoreIfExists: Boolean): Unit = modifyCatalog(
    _.createPartitions(db, table, partitions, ignoreIfExists))
  def dropPartitions(
      db: String,
      table: String,
      specs: Seq[Spec],
      ignoreIfNotExists: Boolean,
      purge: Boolean,
      retainData: Boolean): Unit = modifyCatalog(
    _.dropPartitions(db, table, specs, ignoreIfNotExists, purge, retainData))
  def renamePartitions(db: String, table: String, specs: Seq[Spec], newSpecs: Seq[Spec]): Unit =
    modifyCatalog(_.renamePartitions(db, table, specs, newSpecs))
  def alterPartitions(db: String, table: String, partitions: Seq[Partition]): Unit = modifyCatalog(
    _.alterPartitions(db, table, partitions))
  def getPartition(db: String, table: String, spec: Spec): Partition = readCatalog(
    _.getPartition(db, table, spec))
  def getPartitionOption(db: String, table: String, spec: Spec): Option[Partition] = readCatalog(
    _.getPartitionOption(db, table, spec))
  def listPartitionNames(db: String, table: String, spec: Option[Spec]): Seq[String] = readCatalog(
    _.listPartitionNames(db, table, spec))
  def listPartitions(db: String, table: String, spec: Option[Spec]): Seq[Partition] = readCatalog(
    _.listPartitions(db, table, spec))
  def listPartitionsByFilter(
      db: String,
      table: String,
      predicates: Seq[Expression],
      timeZone: String): Seq[Partition] = readCatalog(
    _.listPartitionsByFilter(db, table, predicates, timeZone))

  def createFunction(db: String, function: CatalogFunction): Unit = modifyCatalog(
    _.createFunction(db, function))
  def dropFunction(db: String, function: String): Unit = modifyCatalog(_.dropFunction(db, function))
  def alterFunction(db: String, function: CatalogFunction): Unit = modifyCatalog(
    _.alterFunction(db, function))
  def renameFunction(db: String, oldName: String, newName: String): Unit = modifyCatalog(
    _.renameFunction(db, oldName, newName))
  def getFunction(db: String, function: String): CatalogFunction = readCatalog(
    _.getFunction(db, function))
  def functionExists(db: String, function: String): Boolean = readCatalog(
    _.functionExists(db, function))
  def listFunctions(db: String, pattern: String): Seq[String] = readCatalog(
    _.listFunctions(db, pattern))
}
