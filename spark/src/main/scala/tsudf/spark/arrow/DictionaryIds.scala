package tsudf.spark.arrow

import java.util.Arrays

import org.apache.spark.sql.execution.vectorized.WritableColumnVector
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.vectorized.ColumnVector

/**
 * The dictionary IDs of a vector's rows. Rows with the same ID under the same `dictionary` have the
 * same value. The ID of a NULL is unspecified.
 */
final class DictionaryIds private (val dictionary: AnyRef, val getId: Int => Int)

object DictionaryIds {
  def find(vector: ColumnVector): Option[DictionaryIds] = vector match {
    case scanned: WritableColumnVector if scanned.hasDictionary =>
      val ids = scanned.getDictionaryIds
      Some(new DictionaryIds(Internals.getDictionary(scanned), ids.getDictId(_)))
    case indexed: IndexedVector if indexed.isDictionary =>
      Some(new DictionaryIds(indexed.base, indexed.getBaseRow(_)))
    case selection: IndexedVector =>
      find(selection.base).map(ids =>
        new DictionaryIds(ids.dictionary, row => ids.getId(selection.getBaseRow(row))))
    case _ => None
  }
}

/** Maps the IDs of the latest dictionary to numbers that are not negative, so that no value is hashed twice. */
final class DictionaryIdMap {
  private var dictionary: AnyRef = _
  private var numbers = Array.emptyIntArray

  /** Forgets all IDs, unless `ids` are of the same dictionary as before. */
  def switchTo(ids: DictionaryIds): Unit = if (ids.dictionary ne dictionary) {
    Arrays.fill(numbers, 0)
    dictionary = ids.dictionary
  }

  def clear(): Unit = dictionary = null

  /** Returns -1 for an unknown `id`. */
  def get(id: Int): Int = if (id < numbers.length) numbers(id) - 1 else -1

  def put(id: Int, number: Int): Unit = {
    if (id >= numbers.length) numbers = Arrays.copyOf(numbers, 2 * id + 16)
    numbers(id) = number + 1
  }
}
