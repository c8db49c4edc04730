package tsudf.spark.arrow

import org.apache.spark.sql.types.{DataType, StringType}
import org.apache.spark.sql.vectorized.ColumnVector

/**
 * Chooses the builder for each batch of one column: a dictionary for strings that repeat. The
 * batches that are in flight together share a `backoff`, so that only one of them is a sample.
 */
final class ColumnEncoder(dataType: DataType, backoff: DictionaryBackoff) {
  private var plain = Option.empty[ColumnBuilder]
  private var dictionary = Option.empty[DictionaryBuilder]

  /** Returns the empty builder for a batch that starts with rows of `source`, or else with plain rows. */
  def selectBuilder(source: Option[ColumnVector]): ColumnBuilder =
    // A vector without a dictionary comes from a writer that found few repeats, and is copied in bulk.
    if (dataType.isInstanceOf[StringType] && backoff.allowsDictionary && source.forall(
        DictionaryIds.find(_).isDefined)) {
      dictionary = dictionary.orElse(Some(new DictionaryBuilder))
      dictionary.get
    } else {
      plain = plain.orElse(Some(ColumnBuilder(dataType)))
      plain.get
    }

  /** Call it when a batch has all of its rows. */
  def updateBackoff(): Unit = {
    if (plain.exists(_.length > 0)) backoff.recordPlainBatch()
    dictionary.foreach(backoff.recordDictionaryBatch)
  }

  /** Empties the builders for the next batch, which invalidates their results. */
  def clear(): Unit = (plain ++ dictionary).foreach(_.truncate(0))
}

/** Suspends dictionaries for a column whose values are mostly distinct, each time for more batches. */
final class DictionaryBackoff {
  import DictionaryBackoff._

  private var remainingBatchCount = 0
  private var nextBatchCount = MinBatchCount

  private[arrow] def allowsDictionary: Boolean = remainingBatchCount == 0

  private[arrow] def recordPlainBatch(): Unit =
    remainingBatchCount = (remainingBatchCount - 1).max(0)

  private[arrow] def recordDictionaryBatch(builder: DictionaryBuilder): Unit =
    if (builder.byteSize >= MinSampleBytes && builder.distinctCount > builder.length / 2) {
      remainingBatchCount = nextBatchCount
      nextBatchCount = (2 * nextBatchCount).min(MaxBatchCount)
    }
}

private object DictionaryBackoff {

  /** A smaller batch is no evidence that the column's values are mostly distinct. */
  private val MinSampleBytes = 512 << 10
  private val MinBatchCount = 16
  private val MaxBatchCount = 256
}
