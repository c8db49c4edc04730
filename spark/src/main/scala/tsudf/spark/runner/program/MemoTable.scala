package tsudf.spark.runner.program

import java.util.Arrays

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.DataType
import tsudf.spark.arrow.ByteKeyTable

/** The distinct arguments of one function in a task, and their results. */
private final class MemoTable(resultType: DataType) {
  import MemoTable._

  private val keys = new ByteKeyTable
  private val results = ColumnWriter(resultType)
  results.append(InternalRow(null), 0)

  /** For each key, the index of its result, or `InFlight`, or `Absent`. */
  private var states = new Array[Int](64)

  private val failureCounts = mutable.LongMap.empty[Int]

  def isFull: Boolean =
    keys.byteCount + results.byteCount + OverheadBytesPerKey * keys.size > MaxBytes

  def getKey(arguments: UnsafeRow): Int = {
    val keyCount = keys.size
    val key =
      keys.getOrAdd(arguments.getBaseObject, arguments.getBaseOffset, arguments.getSizeInBytes)
    if (key == keyCount) {
      if (key == states.length) states = Arrays.copyOf(states, 2 * key)
      states(key) = Absent
    }
    key
  }

  def getState(key: Int): Int = states(key)

  def getFailureCount(key: Int): Int = failureCounts.getOrElse(key.toLong, 0)

  def recordFailure(key: Int): Unit = {
    failureCounts(key.toLong) = getFailureCount(key) + 1
    if (states(key) == InFlight) states(key) = Absent
  }

  def setState(key: Int, state: Int): Unit = states(key) = state

  /** Copies the value at `index` of `values`, and returns the index of that result. */
  def addResult(values: ArrayData, index: Int): Int = {
    results.append(values, index)
    results.length - 1
  }

  /** A column whose row `firstRow + i` has the result `resultIndexes(i)`. */
  def selectResults(resultIndexes: Array[Int], firstRow: Int): Column =
    results.toColumn(0).withIndexes(resultIndexes, firstRow)
}

private object MemoTable {

  /** The index of the result NULL, which a skipped row has. */
  val NullResult = 0
  val InFlight: Int = -1

  /** The key has no result and no call in flight: it is new, or its call failed. */
  val Absent: Int = -2

  /** The result of a row that waits for the call of another row with its key. */
  val Waiting: Int = -3

  private val MaxBytes = 32L << 20
  private val OverheadBytesPerKey = 40L
}

/** What the operators that call one function with the same constants share. */
private final class MemoCache(resultType: DataType) {
  val operators = mutable.ArrayBuffer.empty[MemoizedCallOperator]
  private var table = new MemoTable(resultType)

  /** A full table is replaced. The slices that refer to it keep it until they are output. */
  def getTable(): MemoTable = {
    if (table.isFull) table = new MemoTable(resultType)
    table
  }
}
