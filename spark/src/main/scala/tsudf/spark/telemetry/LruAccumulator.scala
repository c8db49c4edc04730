package tsudf.spark.telemetry

import scala.collection.mutable

/** Sums by key, within a limit of bytes. `trim` drops the least recently updated sums. */
private[telemetry] final class LruAccumulator[K, V](
    combine: (V, V) => V,
    estimateBytes: K => Long) {
  private val sums = mutable.LinkedHashMap.empty[K, V]
  private var bytes = 0L

  def add(key: K, value: V): Unit = {
    val previous = sums.remove(key)
    if (previous.isEmpty) bytes += estimateBytes(key)
    sums(key) = previous.fold(value)(combine(_, value))
  }

  def trim(maxBytes: Long): Unit = while (bytes > maxBytes) {
    val (key, _) = sums.head
    sums -= key
    bytes -= estimateBytes(key)
  }

  def entries: Seq[(K, V)] = sums.toVector
}
