package tsudf.catalog

import java.util.Locale
import java.util.concurrent.ConcurrentHashMap

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, ReturnAnswer}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy, SQLExecution}
import org.apache.spark.sql.execution.command._
import org.apache.spark.sql.execution.datasources.InsertIntoHadoopFsRelationCommand

/**
 * Makes the statements that write one table run one after another, in all sessions and processes.
 *
 * Spark stages every write to a table in the same `_temporary` directory. Two concurrent writes
 * would commit or delete each other's files, and a write would commit those of a killed Spark.
 *
 * This is a planner strategy that plans nothing: planning is the only extension point that runs
 * after a command's execution has begun and before the command touches a file.
 */
private final class TableLocks(directory: DataDirectory) extends SparkStrategy {
  private val ReleasePollMs = 5L

  /** Pairs of a root execution's id and a lock's id. */
  private val heldLocks = ConcurrentHashMap.newKeySet[(Long, Long)]()

  def apply(plan: LogicalPlan): Seq[SparkPlan] = {
    if (plan.isInstanceOf[ReturnAnswer]) lockWrittenTables(SparkSession.active)
    Nil
  }

  private def lockWrittenTables(session: SparkSession): Unit = {
    def findId(key: String) = Option(session.sparkContext.getLocalProperty(key)).map(_.toLong)
    for {
      rootId <- findId(SQLExecution.EXECUTION_ROOT_ID_KEY)
      // The running execution's plan, not the planned one, so that EXPLAIN takes no lock.
      id <- findId(SQLExecution.EXECUTION_ID_KEY)
      execution <- Option(SQLExecution.getQueryExecution(id))
      // A fixed order prevents a deadlock between statements that write several tables.
      table <- execution.logical.flatMap(findWrittenTables(session, _)).sortBy(getLockId)
      if !heldLocks.contains((rootId, getLockId(table)))
    } {
      holdLock(rootId, getLockId(table))
      deleteStagedFiles(session, table)
    }
  }

  private def findWrittenTables(session: SparkSession, node: LogicalPlan): Seq[TableIdentifier] = {
    def catalog = session.sessionState.catalog
    val tables = node match {
      case insert: InsertIntoHadoopFsRelationCommand => insert.catalogTable.toSeq.map(_.identifier)
      case create: CreateDataSourceTableAsSelectCommand => Seq(create.table.identifier)
      case create: CreateDataSourceTableCommand => Seq(create.table.identifier)
      case create: CreateTableLikeCommand => Seq(create.targetTable)
      case truncate: TruncateTableCommand => Seq(truncate.tableName)
      case drop: DropTableCommand => Seq(drop.tableName).filter(catalog.tableExists)
      case rename: AlterTableRenameCommand if !rename.isView => Seq(rename.oldName)
      case _ => Nil
    }
    tables.map(catalog.qualifyIdentifier)
  }

  /** Returns a positive number. Tables whose numbers collide only wait for each other. */
  private def getLockId(table: TableIdentifier): Long =
    1 + Integer.toUnsignedLong(table.unquotedString.toLowerCase(Locale.ROOT).hashCode)

  /** Holds the lock until the execution ends. Spark may drop a listener's events, so this polls. */
  private def holdLock(rootId: Long, lockId: Long): Unit = {
    val lock = directory.acquireLock(lockId)
    heldLocks.add((rootId, lockId))
    val releaser = new Thread(() => {
      while (SQLExecution.getQueryExecution(rootId) != null) Thread.sleep(ReleasePollMs)
      heldLocks.remove((rootId, lockId))
      lock.close()
    })
    releaser.setDaemon(true)
    releaser.start()
  }

  /** While the table's lock is held, staged files can only be those of a killed Spark. */
  private def deleteStagedFiles(session: SparkSession, table: TableIdentifier): Unit = {
    val catalog = session.sessionState.catalog
    val location =
      if (catalog.tableExists(table)) catalog.getTableRawMetadata(table).storage.locationUri
      else
        Option.when(table.database.forall(catalog.databaseExists))(catalog.defaultTablePath(table))
    for {
      path <- location.filter(_.getScheme == "file").map(new Path(_))
      fileSystem = path.getFileSystem(session.sparkContext.hadoopConfiguration)
      name <- Option(new java.io.File(path.toUri.getPath).list()).toSeq.flatten
      if name == "_temporary" || name.startsWith(".spark-staging-")
    } fileSystem.delete(new Path(path, name), true)
  }
}
