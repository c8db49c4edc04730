package tsudf.spark.runner.program

import java.util.WeakHashMap

import org.apache.spark.sql.catalyst.expressions.{BaseGenericInternalRow, UnsafeProjection}
import org.apache.spark.sql.catalyst.util.{ArrayData, GenericArrayData}
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarBatch, ColumnVector}
import org.apache.spark.unsafe.types.UTF8String
import tsudf.spark.arrow.{ArrowVector, IndexedVector, Layout}

/**
 * The values of one attribute for consecutive rows. Row `row` has the value at index
 * `row - firstRow` of `values`, or at `indexes(row - firstRow)` if there are indexes.
 *
 * @param vector
 *   `values` in Arrow's layout, or null
 */
private final class Column(
    val values: ArrayData,
    firstRow: Int,
    indexes: Array[Int] = null,
    vector: ArrowVector = null) {
  def getIndex(row: Int): Int = if (indexes == null) row - firstRow else indexes(row - firstRow)

  /** The rows from `start` on as a vector, if that needs no copy. */
  def findVector(start: Int): Option[ColumnVector] = Option(vector).map { base =>
    if (indexes == null) base.dropRows(start - firstRow)
    else new IndexedVector(base, indexes, start - firstRow, isDictionary = true)
  }

  /** A column whose row `newFirstRow + i` has the value at `newIndexes(i)` of `values`. */
  def withIndexes(newIndexes: Array[Int], newFirstRow: Int): Column =
    new Column(values, newFirstRow, newIndexes, vector)

  /** A column whose row `i` is this column's row `rows(i)`. No value is copied. */
  def select(rows: Array[Int]): Column = {
    val selected = new Array[Int](rows.length)
    var index = 0
    while (index < rows.length) {
      selected(index) = getIndex(rows(index))
      index += 1
    }
    withIndexes(selected, 0)
  }

  /** The value in Spark's internal representation. It is valid as long as this column is. */
  def get(row: Int, dataType: DataType): Any = {
    val index = getIndex(row)
    if (values.isNullAt(index)) null else values.get(index, dataType)
  }
}

private object Column {

  /**
   * True if a column of `dataType` can stay in Arrow's layout. A nested value cannot: Spark's
   * interpreted expressions read a NULL element of a `ColumnarArray` as 0.
   */
  def canUseArrow(dataType: DataType): Boolean =
    Layout.isFlat(dataType) && Layout.hasSparkView(dataType)

  def fromVector(vector: ArrowVector, rowCount: Int, firstRow: Int): Column =
    if (canUseArrow(vector.dataType))
      new Column(new ColumnarArray(vector, 0, rowCount), firstRow, vector = vector)
    else {
      val toUnsafe = getUnsafeProjection(vector.dataType)
      val batch = new ColumnarBatch(Array(vector), rowCount)
      val values = Array.tabulate[Any](rowCount)(row =>
        toUnsafe(batch.getRow(row)).copy().get(0, vector.dataType))
      new Column(new GenericArrayData(values), firstRow)
    }

  // Generating a projection takes longer than copying a small batch.
  private val projections =
    ThreadLocal.withInitial(() => new WeakHashMap[DataType, UnsafeProjection])

  def getUnsafeProjection(dataType: DataType): UnsafeProjection =
    projections.get.computeIfAbsent(dataType, _ => UnsafeProjection.create(Array(dataType)))
}

/** A view of one row of `columns`, whose types are `types`. Set `row` before reading. */
private final class ColumnsRow(types: Array[DataType]) extends BaseGenericInternalRow {
  val columns = new Array[Column](types.length)
  var row = 0

  private def values(ordinal: Int) = columns(ordinal).values
  private def index(ordinal: Int) = columns(ordinal).getIndex(row)

  def numFields: Int = types.length
  protected def genericGet(ordinal: Int): Any = columns(ordinal).get(row, types(ordinal))

  // These avoid boxing, and a dispatch on the type.
  override def isNullAt(ordinal: Int): Boolean = values(ordinal).isNullAt(index(ordinal))
  override def getBoolean(ordinal: Int): Boolean = values(ordinal).getBoolean(index(ordinal))
  override def getInt(ordinal: Int): Int = values(ordinal).getInt(index(ordinal))
  override def getLong(ordinal: Int): Long = values(ordinal).getLong(index(ordinal))
  override def getDouble(ordinal: Int): Double = values(ordinal).getDouble(index(ordinal))
  override def getUTF8String(ordinal: Int): UTF8String =
    values(ordinal).getUTF8String(index(ordinal))
  override def getArray(ordinal: Int): ArrayData = values(ordinal).getArray(index(ordinal))

  def setNullAt(ordinal: Int): Unit = throw new UnsupportedOperationException
  def update(ordinal: Int, value: Any): Unit = throw new UnsupportedOperationException
}
