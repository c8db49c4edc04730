package tsudf.spark.expressions

import java.nio.ByteBuffer

import scala.collection.mutable.ArrayBuffer
import scala.util.hashing.MurmurHash3

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, UnsafeRow}
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.types.StructType
import tsudf.spark.TsudfException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.catalog.kinds.AggregateKind
import tsudf.spark.proto.CallMode

/** A group's partial states, and its rows of arguments that are not yet part of any state. */
final class AggregateBuffer {
  import AggregateBuffer._

  private[expressions] val states = new ArrayBuffer[UnsafeRow](1)
  private[expressions] val rows = new ArrayBuffer[UnsafeRow](0)
  private[expressions] var byteCount = 0L

  def entryCount: Int = states.size + rows.size

  /** True if merging would not make the buffer smaller. */
  def isCompact: Boolean = rows.isEmpty && states.size <= 1

  def addState(state: UnsafeRow): Unit = append(states, state)

  def addRow(row: UnsafeRow): Unit = append(rows, row)

  def addAll(other: AggregateBuffer): Unit = {
    forEachEntry(other.states)(addState)
    forEachEntry(other.rows)(addRow)
  }

  def replaceWith(state: UnsafeRow): Unit = {
    states.clear()
    rows.clear()
    byteCount = 0
    addState(state)
  }

  /** A state that is large by itself is not sent to the worker again until the rest is as large. */
  def needsCompaction: Boolean = entryCount > 1 && {
    val firstStateBytes = states.headOption.fold(0L)(_.getSizeInBytes.toLong)
    entryCount > MaxEntries || byteCount > MaxMessageBytes ||
    byteCount - firstStateBytes > firstStateBytes.max(MaxPendingBytes)
  }

  /** The two arguments of a call that merges or finishes the group. */
  def toRow: InternalRow = new GenericInternalRow(Array[Any](toArray(states), toArray(rows)))

  /**
   * The input rows of a merge, each small enough for one message. In all but the last, the second
   * argument is NULL, which makes the worker keep the state for the next row.
   */
  def splitForMerge(): Iterator[InternalRow] =
    if (byteCount <= MaxMessageBytes) Iterator(toRow)
    else
      states.iterator.map(state => InternalRow(toArray(Vector(state)), null)) ++
        Iterator(InternalRow(toArray(Vector.empty), toArray(rows)))

  private def append(entries: ArrayBuffer[UnsafeRow], entry: UnsafeRow): Unit = {
    entries += entry
    byteCount += entry.getSizeInBytes
  }
}

object AggregateBuffer {
  // A merge is a round trip of its own, so it must carry about as much as a batch.
  private val MaxEntries = 4096
  private val MaxPendingBytes = 256L << 10
  private val MaxMessageBytes = 64L << 20

  /** The type of `toRow`. The field names are part of a stored fingerprint, and must not change. */
  def getRowType(function: FunctionDescriptor): StructType = {
    val Seq(statesType, rowsType) =
      AggregateKind.getInputTypes(function, CallMode.CALL_MODE_MERGE): @unchecked
    new StructType().add("states", statesType).add("rows", rowsType)
  }

  /** It runs for each group, where the iterator of `foreach` costs more than the few entries. */
  private[expressions] def forEachEntry(entries: ArrayBuffer[UnsafeRow])(
      action: UnsafeRow => Any): Unit = {
    var index = 0
    while (index < entries.length) {
      action(entries(index))
      index += 1
    }
  }

  private def toArray(entries: collection.IndexedSeq[UnsafeRow]) = {
    val values = new Array[AnyRef](entries.length)
    java.util.Arrays.setAll[AnyRef](values, index => entries(index))
    new GenericArrayData(values.asInstanceOf[Array[Any]])
  }
}

/**
 * The bytes of an `AggregateBuffer` in a shuffle or a streaming checkpoint: the format version, a
 * fingerprint of the types, the numbers of states and rows, and then each state and each row as its
 * length and its UnsafeRow.
 */
final class AggregateBufferFormat(function: FunctionDescriptor) {
  import AggregateBufferFormat._

  private val parameterCount = function.parameters.size
  private val fingerprint = computeFingerprint(keepsName = _ => false)

  /** Release 0.1.0 hashed the names of named arguments too, and any of them may be newer. */
  private lazy val namedFingerprints: Set[Int] = {
    val named = function.parameters.indices.filter(function.parameters(_).isNamed).toSet
    val subsets = if (named.size <= MaxNamesToCombine) named.subsets() else Iterator(named)
    subsets.map(computeFingerprint).toSet
  }

  def serialize(buffer: AggregateBuffer): Array[Byte] = {
    val output =
      ByteBuffer.allocate(Math.toIntExact(HeaderBytes + 4L * buffer.entryCount + buffer.byteCount))
    output
      .put(FormatVersion)
      .putInt(fingerprint)
      .putInt(buffer.states.size)
      .putInt(buffer.rows.size)
    val writeEntry = (entry: UnsafeRow) => entry.writeTo(output.putInt(entry.getSizeInBytes))
    AggregateBuffer.forEachEntry(buffer.states)(writeEntry)
    AggregateBuffer.forEachEntry(buffer.rows)(writeEntry)
    output.array
  }

  def deserialize(bytes: Array[Byte]): AggregateBuffer = {
    val input = ByteBuffer.wrap(bytes)
    if (input.get() != FormatVersion) throwIncompatible("was written by a later tsudf")
    val storedFingerprint = input.getInt()
    if (storedFingerprint != fingerprint && !namedFingerprints(storedFingerprint))
      throwIncompatible("has other argument or state types")
    val (stateCount, rowCount) = (input.getInt(), input.getInt())
    def readEntry(fieldCount: Int): UnsafeRow = {
      val content = new Array[Byte](input.getInt())
      input.get(content)
      val entry = new UnsafeRow(fieldCount)
      entry.pointTo(content, content.length)
      entry
    }
    val buffer = new AggregateBuffer
    while (buffer.states.length < stateCount) buffer.addState(readEntry(fieldCount = 1))
    while (buffer.rows.length < rowCount) buffer.addRow(readEntry(parameterCount))
    buffer
  }

  private def computeFingerprint(keepsName: Int => Boolean): Int = {
    val parameters = function.parameters.zipWithIndex.map { case (parameter, index) =>
      if (keepsName(index)) parameter else parameter.copy(name = s"_$index")
    }
    MurmurHash3.stringHash(
      AggregateBuffer.getRowType(function.copy(parameters = parameters)).catalogString)
  }

  private def throwIncompatible(reason: String) = throw TsudfException.incompatibleState(
    s"The stored state of ${function.name} $reason. Restore what wrote it, or use a new checkpoint.")
}

private object AggregateBufferFormat {
  private val FormatVersion: Byte = 1
  private val HeaderBytes = 13
  private val MaxNamesToCombine = 12
}
