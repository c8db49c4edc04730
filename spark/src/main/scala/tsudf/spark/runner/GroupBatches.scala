package tsudf.spark.runner

import java.util.Arrays

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.vectorized.ColumnarBatch

/** Finds where the key changes in sorted rows. Spark's ordering compares keys, as in GROUP BY. */
final class GroupBoundaryDetector(keys: Seq[Expression], inputAttributes: Seq[Attribute]) {
  private val projectKey = UnsafeProjection.create(keys, inputAttributes)
  private val ordering = RowOrdering.createNaturalAscendingOrdering(keys.map(_.dataType))

  /** The key of the current group's first row. It is a copy, so it may be retained. */
  var currentKey: UnsafeRow = _

  /** Moves on to `row`, and returns true if it is the first of its group. */
  def advance(row: InternalRow): Boolean = {
    val key = projectKey(row)
    val isNewGroup =
      currentKey == null || currentKey != key && ordering.compare(currentKey, key) != 0
    if (isNewGroup) {
      // Spark leaves the previous row's bytes under a NULL interval or nanosecond timestamp, and a
      // state store compares keys as bytes.
      Arrays.fill(key.getBaseObject.asInstanceOf[Array[Byte]], 0, key.getSizeInBytes, 0.toByte)
      currentKey = projectKey(row).copy()
    }
    isNewGroup
  }
}

object GroupResults {

  /**
   * Puts each group's key in front of its result rows. An input batch's `passThroughRows` must be
   * the keys of the groups that start in it, which the first column of a response indexes.
   */
  def prependKeys(responses: Iterator[ResponseBatch]): Iterator[InternalRow] = {
    val joined = new JoinedRow
    var lastKey: UnsafeRow = null
    responses.flatMap { response =>
      val continuedKey = lastKey
      val keys = Option(response.input).fold(ArrayBuffer.empty[UnsafeRow])(_.passThroughRows)
      if (response.isLastForInput && keys.nonEmpty) lastKey = keys.last
      if (response.rowCount == 0) Iterator.empty
      else {
        val groupIndexes = response.vectors(0)
        val results = new ColumnarBatch(response.vectors.tail, response.rowCount)
        Iterator.tabulate(response.rowCount) { row =>
          val index = groupIndexes.getInt(row)
          joined(if (index < 0) continuedKey else keys(index), results.getRow(row))
        }
      }
    }
  }
}
