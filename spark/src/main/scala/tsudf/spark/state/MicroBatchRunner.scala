package tsudf.spark.state

import java.util.Arrays

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.vectorized.ColumnVector
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.catalog.kinds.StatefulKind
import tsudf.spark.runner.{
  GroupBoundaryDetector,
  InputBatch,
  PipelinedBatchIterator,
  ResponseBatch,
  RowBatcher,
  StreamConfig,
  StreamRunner
}

/**
 * Runs one task of a stateful call in a micro-batch. Each key's stored state travels with its first
 * row, so many keys share a round trip, and the new states return in batches of their own.
 *
 * The fields of the rows that it sends are the keys, the three of `StatefulKind.getStateTypes`, a
 * flag that is true on each key's first row, and the child's row.
 */
final class MicroBatchRunner(
    function: FunctionDescriptor,
    config: StreamConfig,
    store: KeyedStateStore,
    history: StateTypeHistory,
    processingTimeMs: Long) {
  private val migrations = history.createMigrations()
  private val updateTypes = StatefulKind.getStateTypes(function)
  private val projectState = UnsafeProjection.create(function.stateType)
  private val continuesGroup = InternalRow(null, null, false, false)
  private val (prefix, joined) = (new JoinedRow, new JoinedRow)

  /** The keys that have been sent and whose new state has not arrived, oldest first. */
  private val pendingKeys = mutable.Queue.empty[(UnsafeRow, Option[StateEntry])]

  /** Calls the function on sorted `rows`. It also fires the timers of their keys. */
  def runRows(
      rows: Iterator[InternalRow],
      boundaries: GroupBoundaryDetector): Iterator[ResponseBatch] =
    run(new RowBatcher(rows, None) {
      override protected def addRow(batch: InputBatch, row: InternalRow): Unit =
        if (boundaries.advance(row))
          addFirstRow(batch, boundaries.currentKey, row, isTimerOnly = false)
        else batch.appendRow(joined(prefix(boundaries.currentKey, continuesGroup), row))
    })

  /** Fires the other keys' timers. Call it once the responses of `runRows` have been read. */
  def runTimers(timeMs: Long, childFieldCount: Int): Iterator[ResponseBatch] =
    run(new RowBatcher(store.listDueKeys(timeMs), None) {
      private val placeholder = new GenericInternalRow(childFieldCount)

      override protected def addRow(batch: InputBatch, key: InternalRow): Unit =
        addFirstRow(batch, key.asInstanceOf[UnsafeRow], placeholder, isTimerOnly = true)
    })

  /**
   * An expired state is invisible at once, but is removed only once in each period of the time to
   * live. The scan then costs a constant amount for each update, and needs no index.
   */
  def removeExpiredStates(previousProcessingTimeMs: Long): Unit =
    if (function.stateful.ttlMs.exists(ttl =>
        previousProcessingTimeMs / ttl != processingTimeMs / ttl))
      config.metrics("numRemovedStateRows").add(store.removeExpired(isExpired).toLong)

  private def isExpired(entry: StateEntry) =
    function.stateful.ttlMs.exists(processingTimeMs - entry.updatedAtMs >= _)

  private def addFirstRow(
      batch: InputBatch,
      key: UnsafeRow,
      row: InternalRow,
      isTimerOnly: Boolean): Unit = {
    val entry = store.get(key)
    val state =
      entry.filter(e => e.hasState && !isExpired(e)).map(e => migrations(e.typeId)(e.readState()))
    val stored = InternalRow(state.orNull, entry.map(_.readTimers()).orNull, isTimerOnly, true)
    pendingKeys.enqueue(key -> entry)
    batch.addPassThroughRow(key)
    batch.appendRow(joined(prefix(key, stored), row))
  }

  /** Applies the state updates, and returns the other responses. */
  private def run(batcher: RowBatcher): Iterator[ResponseBatch] =
    new PipelinedBatchIterator(new StreamRunner(config), batcher).filter { response =>
      if (response.hasStateUpdates)
        applyUpdates(response.readVectors(updateTypes), response.rowCount)
      !response.hasStateUpdates
    }

  private def applyUpdates(vectors: Array[ColumnVector], rowCount: Int): Unit = {
    val (states, timers, wasSet) = (vectors(0), vectors(1), vectors(2))
    val (updatedCounter, removedCounter) =
      (config.metrics("numUpdatedStateRows"), config.metrics("numRemovedStateRows"))
    for (row <- 0 until rowCount) {
      val (key, previous) = pendingKeys.dequeue()
      val state = Option.unless(states.isNullAt(row))(projectState(states.getStruct(row)))
      val times = timers.getArray(row)
      val updatedAtMs =
        previous.filterNot(_ => wasSet.getBoolean(row)).fold(processingTimeMs)(_.updatedAtMs)
      val next = Option.when(state.isDefined || times.numElements() > 0)(
        StateEntry.create(history.currentId, updatedAtMs, times, state))
      if (!Arrays.equals(previous.map(_.bytes).orNull, next.map(_.bytes).orNull)) {
        store.update(key, previous, next)
        (if (next.isDefined) updatedCounter else removedCounter).add(1)
      }
    }
  }
}
