package tsudf.spark.state

import java.nio.charset.StandardCharsets.UTF_8
import java.util.{UUID, WeakHashMap}
import java.util.concurrent.ConcurrentHashMap

import scala.util.Using

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, ArrayData, GenericArrayData, MapData}
import org.apache.spark.sql.execution.streaming.checkpointing.CheckpointFileManager
import org.apache.spark.sql.execution.streaming.operators.stateful.StatefulOperatorStateInfo
import org.apache.spark.sql.types.{ArrayType, DataType, MapType, StructField, StructType}
import tsudf.spark.TsudfException
import tsudf.spark.catalog.FunctionDescriptor

/**
 * The types that a stateful function's state has had in one checkpoint, by ID. Each is a JSON file
 * `state/<operator>/_tsudf/v1/<ID>`, where the ID is the first micro-batch that used the type.
 */
final case class StateTypeHistory(types: Map[Long, StructType]) {
  val currentId: Long = types.keys.max

  /** For each ID, a conversion of a stored state to the current type. */
  def createMigrations(): Map[Long, Any => Any] = types.map { case (id, stored) =>
    id -> StateMigration.create(
      stored,
      types(currentId),
      reason => throw new IllegalStateException(reason))
  }
}

object StateTypeHistory {

  /** A query keeps its run ID until it stops. */
  private val historiesByRun = new WeakHashMap[UUID, ConcurrentHashMap[Long, StateTypeHistory]]

  /** Reads the history once for each run of a query, and adds `function`'s type if it is new. */
  def load(
      function: FunctionDescriptor,
      info: StatefulOperatorStateInfo,
      hadoopConf: => Configuration): StateTypeHistory =
    historiesByRun
      .synchronized(historiesByRun.computeIfAbsent(info.queryRunId, _ => new ConcurrentHashMap))
      .computeIfAbsent(info.operatorId, _ => readAndUpdate(function, info, hadoopConf))

  private def readAndUpdate(
      function: FunctionDescriptor,
      info: StatefulOperatorStateInfo,
      hadoopConf: Configuration): StateTypeHistory = {
    val directory = new Path(info.checkpointLocation, s"${info.operatorId}/_tsudf/v1")
    val files = CheckpointFileManager.create(directory, hadoopConf)
    def getPath(id: Long) = new Path(directory, id.toString)
    files.mkdirs(directory)
    val (committedIds, abandonedIds) = files
      .list(directory)
      .toSeq
      .flatMap(_.getPath.getName.toLongOption)
      .partition(_ < info.storeVersion)
    // These micro-batches will run again, so no state has their types.
    abandonedIds.map(getPath).foreach(files.delete)
    val types = committedIds.map { id =>
      val json = Using.resource(files.open(getPath(id)))(in => new String(in.readAllBytes(), UTF_8))
      id -> DataType.fromJson(json).asInstanceOf[StructType]
    }.toMap
    val declared = function.stateful.declaredType
    val latest = committedIds.maxOption.map(types)
    def reject(reason: String) = throw TsudfException.incompatibleState(
      s"The checkpoint's state does not fit the state of ${function.name}: $reason " +
        "Only nullable fields can be added. Restore the type, or use a new checkpoint directory.")
    if (latest.isEmpty && info.storeVersion > 0) reject("another operator wrote it.")
    if (latest.contains(declared)) StateTypeHistory(types)
    else {
      latest.foreach(StateMigration.create(_, declared, reject))
      Using.resource(files.createAtomic(getPath(info.storeVersion), overwriteIfPossible = true))(
        _.write(declared.json.getBytes(UTF_8)))
      StateTypeHistory(types.updated(info.storeVersion, declared))
    }
  }
}

/** Converts a stored state to a type that has more nullable fields, or accepts more NULLs. */
object StateMigration {
  def create(from: StructType, to: StructType, reject: String => Nothing): Any => Any =
    convertValue(from, to, path = "", reject)

  private def convertValue(
      from: DataType,
      to: DataType,
      path: String,
      reject: String => Nothing): Any => Any = {
    def convertChild(from: StructField, to: StructField, path: String) = {
      if (from.nullable && !to.nullable) reject(s"$path was nullable, and now is not.")
      convertValue(from.dataType, to.dataType, path, reject)
    }
    def convertElements(from: StructField, to: StructField) = {
      val convert = convertChild(from, to, path + to.name)
      (array: ArrayData) => new GenericArrayData(array.toArray[Any](from.dataType).map(convert))
    }
    def getElement(array: ArrayType) = StructField("[]", array.elementType, array.containsNull)
    def getValue(map: MapType) = StructField("[]", map.valueType, map.valueContainsNull)
    def getKey(map: MapType) = StructField(".key", map.keyType, nullable = false)
    def getPath(field: StructField) = s"$path.${field.name}".stripPrefix(".")

    val convert: Any => Any = (from, to) match {
      case _ if from == to => identity
      case (from: ArrayType, to: ArrayType) =>
        convertElements(getElement(from), getElement(to)).compose(_.asInstanceOf[ArrayData])
      case (from: MapType, to: MapType) =>
        val convertKeys = convertElements(getKey(from), getKey(to))
        val convertValues = convertElements(getValue(from), getValue(to))
        value => {
          val map = value.asInstanceOf[MapData]
          new ArrayBasedMapData(convertKeys(map.keyArray()), convertValues(map.valueArray()))
        }
      case (from: StructType, to: StructType) =>
        for (field <- from if !to.fieldNames.contains(field.name))
          reject(s"${getPath(field)} has been removed.")
        val readers = to.fields.map[InternalRow => Any] { field =>
          from.fieldNames.indexOf(field.name) match {
            case -1 if field.nullable => _ => null
            case -1 => reject(s"${getPath(field)} is new, and is not nullable.")
            case index =>
              val convertField = convertChild(from(index), field, getPath(field))
              row =>
                if (row.isNullAt(index)) null
                else convertField(row.get(index, from(index).dataType))
          }
        }
        value => new GenericInternalRow(readers.map(_(value.asInstanceOf[InternalRow])))
      case _ => reject(s"$path was ${from.sql}, and now is ${to.sql}.")
    }
    value => if (value == null) null else convert(value)
  }
}
