package tsudf.spark.runner

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.map.BytesToBytesMap

/**
 * Assigns indexes to group keys in order of appearance, in the task's managed memory. Keys are compared as bytes.
 * That may split a group, as under a collation, and the aggregation above merges it again.
 */
final class GroupIndexMap(keyFieldCount: Int) {
  import GroupIndexMap._

  private var indexes: BytesToBytesMap = _
  private val cachedWords = new Array[Long](1 << CacheBits)
  private val cachedIndexes = Array.fill(1 << CacheBits)(-1)
  private val indexValue = new Array[Long](1)
  private val lastRowByGroup = new ArrayBuffer[UnsafeRow]
  private var lastRowBytes = 0L
  // A key that did not fit into the task's memory. It is the last before a flush.
  private var overflowKey: UnsafeRow = _
  private lazy val outputRows =
    if (lastRowByGroup.nonEmpty) lastRowByGroup.iterator else iterateKeys ++ Option(overflowKey)

  var size = 0

  def byteCount: Long = lastRowBytes + size * BytesPerGroup + keyBytes
  private var keyBytes = 0L

  def isFull: Boolean = overflowKey != null || byteCount >= MaxBytes

  def getOrAssignIndex(key: UnsafeRow): Int =
    if (keyFieldCount == 0 && size > 0) 0
    else if (keyFieldCount == 1 && key.getSizeInBytes == WordKeyBytes && !key.isNullAt(0))
      lookUpWordKey(key)
    else lookUpIndex(key)

  /** Most keys are one number. A small cache of them is several times faster than the map. */
  private def lookUpWordKey(key: UnsafeRow): Int = {
    val word = key.getLong(0)
    val slot = (word * HashMultiplier >>> 64 - CacheBits).toInt
    if (cachedIndexes(slot) < 0 || cachedWords(slot) != word) {
      cachedWords(slot) = word
      cachedIndexes(slot) = lookUpIndex(key)
    }
    cachedIndexes(slot)
  }

  private def lookUpIndex(key: UnsafeRow): Int = {
    if (indexes == null) {
      indexes = new BytesToBytesMap(Internals.getMemoryManager(TaskContext.get()), 1024, PageBytes)
      TaskContext.get().addTaskCompletionListener[Unit](_ => free())
    }
    val (base, offset, length) = (key.getBaseObject, key.getBaseOffset, key.getSizeInBytes)
    val location = indexes.lookup(base, offset, length)
    if (location.isDefined) Platform.getLong(location.getValueBase, location.getValueOffset).toInt
    else {
      indexValue(0) = size.toLong
      if (!location.append(base, offset, length, indexValue, Platform.LONG_ARRAY_OFFSET.toLong, 8))
        overflowKey = key.copy()
      keyBytes += length
      size += 1
      size - 1
    }
  }

  /** Keeps a group's latest row, which is output with its state. Returns the previous one, or null. */
  def replaceLastRow(groupIndex: Int, row: UnsafeRow): UnsafeRow = {
    val previous = if (groupIndex < lastRowByGroup.size) lastRowByGroup(groupIndex) else null
    if (previous == null) lastRowByGroup += row else lastRowByGroup(groupIndex) = row
    lastRowBytes += row.getSizeInBytes + (if (previous == null) RowOverheadBytes
                                          else -previous.getSizeInBytes)
    previous
  }

  /** The row to output with the next group's state: its latest row if one is kept, or else its key. */
  def nextOutputRow(): InternalRow = outputRows.next()

  private def iterateKeys: Iterator[UnsafeRow] = {
    val (locations, key) = (indexes.iterator(), new UnsafeRow(keyFieldCount))
    Iterator.fill(indexes.numKeys) {
      val location = locations.next()
      key.pointTo(location.getKeyBase, location.getKeyOffset, location.getKeyLength)
      key
    }
  }

  def free(): Unit = {
    if (indexes != null) indexes.free()
    indexes = null
    lastRowByGroup.clearAndShrink()
  }
}

private object GroupIndexMap {
  private val MaxBytes = 64L << 20
  private val PageBytes = 1L << 20
  private val BytesPerGroup = 64L
  private val RowOverheadBytes = 64
  private val WordKeyBytes = 16
  private val CacheBits = 10
  private val HashMultiplier = 0x9e3779b97f4a7c15L
}
