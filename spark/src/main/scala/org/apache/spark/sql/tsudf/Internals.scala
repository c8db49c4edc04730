package org.apache.spark.sql.tsudf

import java.io.{File, InputStream}
import java.nio.MappedByteBuffer
import java.nio.channels.Channels
import java.nio.file.Path
import java.util.{Collections, Map => JavaMap}

import scala.reflect.ClassTag

import org.apache.arrow.vector.types.pojo.Field
import org.apache.spark.{SparkConf, SparkContext, SparkEnv, TaskContext}
import org.apache.spark.memory.TaskMemoryManager
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry
import org.apache.spark.sql.catalyst.expressions.{Expression, SupportQueryContext}
import org.apache.spark.sql.catalyst.optimizer.NormalizeFloatingNumbers
import org.apache.spark.sql.catalyst.trees.{Origin, TreeNode}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.errors.QueryExecutionErrors
import org.apache.spark.sql.execution.datasources.parquet.ParquetDictionary
import org.apache.spark.sql.execution.python.HybridRowQueue
import org.apache.spark.sql.execution.streaming.state.{
  RocksDBStateStoreProvider,
  StateStoreCoordinatorRef
}
import org.apache.spark.sql.execution.vectorized.WritableColumnVector
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, DecimalType, StructField}
import org.apache.spark.sql.util.ArrowUtils
import org.apache.spark.storage.StorageUtils
import org.apache.spark.util.Utils

/** The members of Spark that the plugin needs and that are private to Spark's packages. */
object Internals {
  def fromArrowField(field: Field): DataType = ArrowUtils.fromArrowField(field)

  def unmap(mapping: MappedByteBuffer): Unit = StorageUtils.dispose(mapping)

  def builtinIdentifier(name: String): FunctionIdentifier =
    FunctionRegistry.builtinFunctionIdentifier(name)

  def getParameterDefault(parameter: StructField): Option[String] = parameter.getDefault()

  def asNullable(dataType: DataType): DataType = dataType.asNullable

  def containsType(dataType: DataType, predicate: DataType => Boolean): Boolean =
    dataType.existsRecursively(predicate)

  def transformType(dataType: DataType)(rule: PartialFunction[DataType, DataType]): DataType =
    dataType.transformRecursively(rule)

  /** As GROUP BY does, turns -0.0 into 0.0 and every NaN into the same one, at any depth. */
  def normalizeFloats(value: Expression): Expression = NormalizeFloatingNumbers.normalize(value)

  def getStateStoreCoordinator(session: SparkSession): StateStoreCoordinatorRef =
    session.streams.stateStoreCoordinator

  def getActiveSessionUuid: Option[String] = SparkSession.getActiveSession.map(_.sessionUUID)

  def usesRocksDb(conf: SQLConf): Boolean =
    conf.stateStoreProviderClass == classOf[RocksDBStateStoreProvider].getName

  def isWiderThan(decimal: DecimalType, other: DataType): Boolean = decimal.isWiderThan(other)

  /** Unlike `RDD.mapPartitions`, this does not spend a millisecond cleaning the closure. */
  def mapPartitions[A, B: ClassTag](rdd: RDD[A])(transform: Iterator[A] => Iterator[B]): RDD[B] =
    rdd.mapPartitionsInternal(transform)

  def getMemoryManager(task: TaskContext): TaskMemoryManager = task.taskMemoryManager()

  def throwIfKilled(task: TaskContext): Unit = task.killTaskIfInterrupted()

  def createRowQueue(task: TaskContext, fieldCount: Int): HybridRowQueue =
    HybridRowQueue(
      task.taskMemoryManager(),
      new File(Utils.getLocalDir(SparkEnv.get.conf)),
      fieldCount)

  def getLocalDirectory(): Path = Path.of(Utils.getLocalDir(SparkEnv.get.conf))

  /** Makes the driver's file server serve `directory` to executors, and returns its URI. */
  def serveDirectory(name: String, directory: Path): String =
    SparkEnv.get.rpcEnv.fileServer.addDirectoryIfAbsent(name, directory.toFile)

  def openDriverFile(uri: String): InputStream =
    Channels.newInputStream(SparkEnv.get.rpcEnv.openChannel(uri))

  def createMultipleRowsError(): Throwable =
    QueryExecutionErrors.scalarSubqueryReturnsMultipleRows()

  /** The number of task threads of a `local` master. */
  def getLocalThreadCount(master: String): Int = SparkContext.numDriverCores(master)

  def getExecutorMemoryMiB(conf: SparkConf): Int = SparkContext.executorMemoryInMb(conf)

  /** An object that stays the same while `vector` has the same dictionary, also across batches. */
  def getDictionary(vector: WritableColumnVector): AnyRef =
    vectorDictionaryField.get(vector) match {
      case wrapper: ParquetDictionary => parquetDictionaryField.get(wrapper)
      // Another source may reuse its object for other values, so this is good for one batch only.
      case _ => new Object
    }

  private lazy val vectorDictionaryField = openField(classOf[WritableColumnVector], "dictionary")
  private lazy val parquetDictionaryField = openField(classOf[ParquetDictionary], "dictionary")

  /** Changes `node` in place, since a copy of a node always has the origin of the original. */
  def replaceOrigin(node: TreeNode[_], origin: Origin): Unit = {
    originField.set(node, origin)
    node match {
      case expression: SupportQueryContext =>
        queryContextSetter.invoke(expression, expression.initQueryContext()): Unit
      case _ =>
    }
  }

  private lazy val originField = openField(classOf[TreeNode[_]], "origin")
  private lazy val queryContextSetter =
    classOf[SupportQueryContext].getMethod("queryContext_$eq", classOf[Option[_]])

  private def openField(owner: Class[_], name: String) = {
    val field = owner.getDeclaredField(name)
    field.setAccessible(true)
    field
  }

  /** Routes all access to `conf` through `wrap` of its map. Spark has no hook for `conf.set`. */
  def wrapSettingsMap(conf: SQLConf)(
      wrap: JavaMap[String, String] => JavaMap[String, String]): Unit = {
    openField(classOf[SQLConf], "settings")
      .set(conf, Collections.synchronizedMap(wrap(conf.settings)))
  }
}
