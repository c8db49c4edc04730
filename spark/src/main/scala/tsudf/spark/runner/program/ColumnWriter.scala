package tsudf.spark.runner.program

import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, SpecializedGetters}
import org.apache.spark.sql.catalyst.util.{ArrayData, GenericArrayData}
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnVector}
import tsudf.spark.arrow.{ArrowVector, ColumnBuilder}

/** Copies values into a `Column`: in Arrow's layout with `builder`, or else in Spark's unsafe format. */
private final class ColumnWriter private (dataType: DataType, builder: ColumnBuilder) {
  private var objects = new Array[Any](if (builder == null) 16 else 0)
  private var objectCount = 0
  private var objectBytes = 0L
  private lazy val toUnsafe = Column.getUnsafeProjection(dataType)

  /** The result of `toColumn(0)`, and the length that it was made at. */
  private var snapshot = Option.empty[(Column, Int)]

  def length: Int = if (builder != null) builder.length else objectCount

  def byteCount: Long = if (builder != null) builder.byteSize else objectBytes

  def reserve(rowCount: Int): Unit = if (builder != null) builder.reserve(rowCount)

  def append(source: SpecializedGetters, ordinal: Int): Unit =
    if (builder != null) builder.append(source, ordinal)
    else {
      if (objectCount == objects.length) objects = Array.copyOf(objects, 2 * objectCount)
      if (!source.isNullAt(ordinal)) {
        val copy =
          toUnsafe(new GenericInternalRow(Array[Any](source.get(ordinal, dataType)))).copy()
        objects(objectCount) = copy.get(0, dataType)
        objectBytes += copy.getSizeInBytes + ColumnWriter.OverheadBytesPerObject
      }
      objectCount += 1
    }

  /** Appends `count` rows of `vector`. */
  def appendRange(vector: ColumnVector, from: Int, count: Int): Unit =
    if (builder != null) builder.appendRange(vector, from, count, Int.MaxValue): Unit
    else {
      val values = new ColumnarArray(vector, from, count)
      for (index <- 0 until count) append(values, index)
    }

  /** The values from `start` until `end` as an array value. */
  def slice(start: Int, end: Int): ArrayData = {
    val column = getSnapshot()
    column.findVector(0).filterNot(_.hasNull) match {
      case Some(vector) => new ColumnarArray(vector, start, end - start)
      case None =>
        new GenericArrayData(
          Array.tabulate[Any](end - start)(offset => column.get(start + offset, dataType)))
    }
  }

  /** The values so far. Later appends leave the result valid. */
  def toColumn(firstRow: Int): Column =
    if (firstRow == 0) getSnapshot() else createColumn(firstRow)

  private def getSnapshot(): Column = {
    snapshot = snapshot.filter(_._2 == length).orElse(Some(createColumn(0) -> length))
    snapshot.get._1
  }

  private def createColumn(firstRow: Int): Column =
    if (builder == null) new Column(new GenericArrayData(objects), firstRow)
    else {
      val data = builder.result()
      val values = if (data.isDictionary) data.children.head else data
      val column = Column.fromVector(new ArrowVector(dataType, values), values.length, firstRow)
      if (data.isDictionary) column.withIndexes(ArrowVector.readIndexes(data), firstRow) else column
    }
}

private object ColumnWriter {
  private val OverheadBytesPerObject = 64

  def apply(dataType: DataType): ColumnWriter = withBuilder(dataType, ColumnBuilder(dataType))

  /** `builder` is evaluated only for a type that can use it. */
  def withBuilder(dataType: DataType, builder: => ColumnBuilder): ColumnWriter =
    new ColumnWriter(dataType, if (Column.canUseArrow(dataType)) builder else null)
}
