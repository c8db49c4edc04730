package tsudf.spark.arrow

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.vectorized.ColumnVector

/** Operations on the builders of a batch. They use while loops, because they run for each row. */
object ColumnBuilders {
  def sumByteSizes(builders: Array[ColumnBuilder], start: Int, end: Int): Long = {
    var total = 0L
    var index = start
    while (index < end) {
      total += builders(index).byteSize
      index += 1
    }
    total
  }

  def appendRow(builders: Array[ColumnBuilder], row: InternalRow, ordinals: Array[Int]): Unit = {
    var index = 0
    while (index < builders.length) {
      builders(index).append(row, ordinals(index))
      index += 1
    }
  }

  /** Appends the same rows to each builder, until one is full. Returns their number, at least 1. */
  def appendRange(
      builders: Array[ColumnBuilder],
      vector: Int => ColumnVector,
      from: Int,
      count: Int,
      maxBytes: Int => Int): Int = {
    val startLength = builders.headOption.fold(0)(_.length)
    val appendedCount = builders.indices.foldLeft(count) { (maxCount, index) =>
      builders(index).appendRange(vector(index), from, maxCount, maxBytes(index))
    }
    builders.foreach(_.truncate(startLength + appendedCount))
    appendedCount
  }
}
