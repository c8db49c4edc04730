package tsudf.spark.state

import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.sql.catalyst.expressions.{UnsafeArrayData, UnsafeRow}
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.unsafe.Platform
import tsudf.spark.TsudfException

/**
 * All that a checkpoint stores for one key of a stateful function. Format 1 is, in little-endian:
 * {{{
 *   INT      the format's version
 *   INT      the number of timers
 *   BIGINT   the ID of the state's type: see StateTypeHistory
 *   BIGINT   the processing time of the last state.set(), in milliseconds since the epoch
 *   BIGINT   each timer, ascending, in microseconds since the epoch
 *   the rest is an UnsafeRow with the one field `state`, or is empty if the key has no state
 * }}}
 */
final class StateEntry(val bytes: Array[Byte]) {
  import StateEntry._

  private val buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)

  if (buffer.getInt(0) != FormatVersion)
    throw TsudfException.incompatibleState(
      s"The checkpoint has state format ${buffer.getInt(0)}, and this tsudf reads format " +
        s"$FormatVersion. Upgrade tsudf.")

  private val timerCount = buffer.getInt(4)
  private def stateOffset = HeaderBytes + 8 * timerCount

  def typeId: Long = buffer.getLong(8)
  def updatedAtMs: Long = buffer.getLong(16)
  def hasState: Boolean = bytes.length > stateOffset

  /** The first millisecond at which a timer is due, or `NoTimer`. */
  def dueAtMs: Long =
    if (timerCount == 0) NoTimer else -Math.floorDiv(-buffer.getLong(HeaderBytes), 1000L)

  /** Returns null if there are no timers. */
  def readTimers(): ArrayData =
    if (timerCount == 0) null
    else
      UnsafeArrayData.fromPrimitiveArray(
        Array.tabulate(timerCount)(index => buffer.getLong(HeaderBytes + 8 * index)))

  def readState(): UnsafeRow = {
    val row = new UnsafeRow(1)
    row.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + stateOffset, bytes.length - stateOffset)
    row
  }
}

object StateEntry {
  val NoTimer: Long = Long.MaxValue

  private val FormatVersion = 1
  private val HeaderBytes = 24

  def create(
      typeId: Long,
      updatedAtMs: Long,
      timers: ArrayData,
      state: Option[UnsafeRow]): StateEntry = {
    val timerCount = timers.numElements()
    val buffer = ByteBuffer
      .allocate(HeaderBytes + 8 * timerCount + state.fold(0)(_.getSizeInBytes))
      .order(ByteOrder.LITTLE_ENDIAN)
    buffer.putInt(FormatVersion).putInt(timerCount).putLong(typeId).putLong(updatedAtMs)
    for (index <- 0 until timerCount) buffer.putLong(timers.getLong(index))
    state.foreach(_.writeTo(buffer))
    new StateEntry(buffer.array)
  }
}
