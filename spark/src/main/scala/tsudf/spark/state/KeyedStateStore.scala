package tsudf.spark.state

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.execution.streaming.operators.stateful.transformwithstate.timers.TimerStateUtils
import org.apache.spark.sql.execution.streaming.state.{
  NoPrefixKeyStateEncoderSpec,
  RangeKeyScanStateEncoderSpec,
  StateStore
}
import org.apache.spark.sql.types.{BinaryType, LongType, NullType, StructType}
import tsudf.spark.proto.TimeMode

/**
 * The `StateEntry` of each key in one partition of Spark's state store.
 *
 * @param hasColumnFamilies
 *   true for RocksDB, where the entries are in the column families that `StateCarrier` declares, and
 *   an index finds the keys whose timers are due. Spark's default store is in memory, and is scanned.
 */
final class KeyedStateStore(
    store: StateStore,
    keySchema: StructType,
    timeMode: TimeMode,
    hasColumnFamilies: Boolean) {
  import KeyedStateStore._

  private val family =
    if (hasColumnFamilies) StateCarrier.VariableName else StateStore.DEFAULT_COL_FAMILY_NAME
  private val projectValue = UnsafeProjection.create(ValueSchema)
  private val timerIndex = Option.when(hasColumnFamilies && timeMode != TimeMode.TIME_MODE_NONE)(
    new TimerIndex(store, keySchema, timeMode))
  private var nextDueAtMs = StateEntry.NoTimer

  if (hasColumnFamilies)
    store.createColFamilyIfAbsent(
      family,
      keySchema,
      ValueSchema,
      NoPrefixKeyStateEncoderSpec(keySchema))

  /** When the next timer is due, once `listDueKeys` has been read and those keys are updated. */
  def nextTimerMs: Long = nextDueAtMs

  def get(key: UnsafeRow): Option[StateEntry] = Option(store.get(key, family)).map(toEntry)

  def update(key: UnsafeRow, previous: Option[StateEntry], next: Option[StateEntry]): Unit = {
    next.fold(store.remove(key, family))(entry =>
      store.put(key, projectValue(InternalRow(entry.bytes)), family))
    val dueAtMs = next.fold(StateEntry.NoTimer)(_.dueAtMs)
    timerIndex.foreach(_.move(key, previous.fold(StateEntry.NoTimer)(_.dueAtMs), dueAtMs))
    nextDueAtMs = nextDueAtMs.min(dueAtMs)
  }

  /** Copies of the keys that have a timer due at `timeMs`. They may be updated during iteration. */
  def listDueKeys(timeMs: Long): Iterator[UnsafeRow] = {
    def checkDue(dueAtMs: Long) = {
      if (dueAtMs > timeMs) nextDueAtMs = nextDueAtMs.min(dueAtMs)
      dueAtMs <= timeMs
    }
    timerIndex.map(_.listKeysWhile(checkDue)).getOrElse {
      store.iterator(family).filter(pair => checkDue(toEntry(pair.value).dueAtMs)).map(_.key.copy())
    }
  }

  /** Removes the entries that have no timers and are expired, and returns their number. */
  def removeExpired(isExpired: StateEntry => Boolean): Int = store
    .iterator(family)
    .filter(pair =>
      Some(toEntry(pair.value)).exists(e => e.dueAtMs == StateEntry.NoTimer && isExpired(e)))
    .map(pair => store.remove(pair.key.copy(), family))
    .size

  private def toEntry(value: UnsafeRow) = new StateEntry(value.getBinary(0))
}

object KeyedStateStore {
  val ValueSchema: StructType = new StructType().add("value", BinaryType)
}

/** The earliest timer of each key, in order of time. It has the layout of Spark's own timer index. */
private final class TimerIndex(store: StateStore, keySchema: StructType, timeMode: TimeMode) {
  private val family =
    TimerStateUtils.getTimerStateVarNames(StateCarrier.toSparkTimeMode(timeMode).toString)._2
  private val indexSchema =
    new StructType().add("expiryTimestampMs", LongType, nullable = false).add("key", keySchema)
  private val valueSchema = new StructType().add("__dummy__", NullType)
  private val projectIndexKey = UnsafeProjection.create(indexSchema)
  private val emptyValue = UnsafeProjection.create(valueSchema)(new GenericInternalRow(1))

  store.createColFamilyIfAbsent(
    family,
    indexSchema,
    valueSchema,
    RangeKeyScanStateEncoderSpec(indexSchema, Seq(0)),
    isInternal = true)

  def move(key: UnsafeRow, fromMs: Long, toMs: Long): Unit = if (fromMs != toMs) {
    if (fromMs != StateEntry.NoTimer)
      store.remove(projectIndexKey(InternalRow(fromMs, key)), family)
    if (toMs != StateEntry.NoTimer)
      store.put(projectIndexKey(InternalRow(toMs, key)), emptyValue, family)
  }

  def listKeysWhile(isDue: Long => Boolean): Iterator[UnsafeRow] = store
    .iterator(family)
    .takeWhile(pair => isDue(pair.key.getLong(0)))
    .map(_.key.getStruct(1, keySchema.size).copy())
}
