package tsudf.spark.arrow

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.XXH64
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.array.ByteArrayMethods

/** Numbers distinct byte strings from 0. It stores them in the layout of an Arrow string column. */
final class ByteKeyTable {
  private val offsets = new GrowableBuffer
  private val data = new GrowableBuffer

  // Open addressing. A slot has a key's hash in its high half and the key's ID + 1 in its low half.
  private var slots = new Array[Long](64)
  private var indexedCount = 0
  private var keyCount = 0

  def size: Int = keyCount

  def byteCount: Long = 4L * keyCount + offsets.getInt(keyCount)

  /** The key is `length` bytes at `address` in `base`, as for the methods of `Platform`. */
  def getOrAdd(base: AnyRef, address: Long, length: Int): Int = {
    val hash = XXH64.hashUnsafeBytes(base, address, length, 0).toInt
    var index = hash & (slots.length - 1)
    while (slots(index) != 0) {
      val id = slots(index).toInt - 1
      if ((slots(index) >> 32).toInt == hash && hasBytes(id, base, address, length)) return id
      index = (index + 1) & (slots.length - 1)
    }
    val id = add(base, address, length)
    slots(index) = hash.toLong << 32 | (id + 1)
    indexedCount += 1
    if (2 * indexedCount > slots.length) growSlots()
    id
  }

  /** Adds a key that `getOrAdd` will not find. */
  def add(base: AnyRef, address: Long, length: Int): Int = {
    val start = offsets.getInt(keyCount)
    data.reserve(start.toLong + length)
    Platform.copyMemory(
      base,
      address,
      data.bytes,
      Platform.BYTE_ARRAY_OFFSET.toLong + start,
      length.toLong)
    keyCount += 1
    offsets.putInt(keyCount, start + length)
    keyCount - 1
  }

  def clear(): Unit = {
    if (indexedCount > 0) Arrays.fill(slots, 0L)
    indexedCount = 0
    keyCount = 0
  }

  /** The offsets and the bytes of all keys. */
  private[arrow] def buffers: Seq[ByteSlice] =
    Seq(offsets.slice(4 * keyCount + 4), data.slice(offsets.getInt(keyCount)))

  private def hasBytes(id: Int, base: AnyRef, address: Long, length: Int): Boolean = {
    val start = offsets.getInt(id)
    offsets.getInt(id + 1) - start == length &&
    ByteArrayMethods.arrayEquals(
      base,
      address,
      data.bytes,
      Platform.BYTE_ARRAY_OFFSET.toLong + start,
      length.toLong)
  }

  private def growSlots(): Unit = {
    val previous = slots
    slots = new Array[Long](2 * previous.length)
    for (slot <- previous if slot != 0) {
      var index = (slot >> 32).toInt & (slots.length - 1)
      while (slots(index) != 0) index = (index + 1) & (slots.length - 1)
      slots(index) = slot
    }
  }
}
