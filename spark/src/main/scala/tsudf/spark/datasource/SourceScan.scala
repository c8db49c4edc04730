package tsudf.spark.datasource

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.{FalseLiteral, TrueLiteral}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttributes
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.connector.expressions.filter.{Predicate => V2Predicate}
import org.apache.spark.sql.connector.read.{
  Batch,
  InputPartition,
  PartitionReaderFactory,
  Scan,
  SupportsPushDownLimit,
  SupportsPushDownRequiredColumns
}
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream
import org.apache.spark.sql.internal.connector.SupportsPushDownCatalystFilters
import org.apache.spark.sql.types.{ArrayType, BinaryType, StructType, UserDefinedType}
import tsudf.spark.arrow.BatchCodec
import tsudf.spark.execution.UdfExec
import tsudf.spark.proto.{Call, CallMode, ScanFilter, ScanHints}

/** Collects the hints for a source. Spark still applies every filter and limit itself. */
private final class SourceScanBuilder(source: Connector)
    extends SupportsPushDownRequiredColumns
    with SupportsPushDownCatalystFilters
    with SupportsPushDownLimit {
  private val schema = source.resultSchema
  private var columnIndexes: Seq[Int] = schema.indices
  private var filters = Seq.empty[ScanFilter]
  private var limit = Option.empty[Int]

  /** Nested fields are not pruned. A count reads one column, so that every batch has a length. */
  def pruneColumns(required: StructType): Unit = {
    val indexes = schema.indices.filter(index => required.fieldNames.contains(schema(index).name))
    columnIndexes =
      if (indexes.nonEmpty) indexes else Seq(schema.indices.minBy(schema(_).dataType.defaultSize))
  }

  def pushFilters(conditions: Seq[Expression]): Seq[Expression] = {
    filters = conditions.flatMap(ScanFilters.translate(_, schema))
    conditions
  }

  def pushedFilters: Array[V2Predicate] = Array.empty

  def pushLimit(rowCount: Int): Boolean = {
    limit = Some(rowCount)
    true
  }

  def build(): Scan = {
    val hints = ScanHints.newBuilder.addAllFilters(filters.asJava)
    columnIndexes.foreach(hints.addColumns)
    limit.foreach(hints.setLimit)
    SourceScan(source, hints.build)
  }
}

/** Two equal scans share an exchange. */
private final case class SourceScan(source: Connector, hints: ScanHints) extends Scan with Batch {
  private def columnIndexes: Seq[Int] = hints.getColumnsList.asScala.toSeq.map(_.intValue)

  def readSchema: StructType = StructType(columnIndexes.map(source.resultSchema))

  override def description: String = {
    val columns = source.descriptor.results
    val filters = hints.getFiltersList.asScala.map { filter =>
      s"${columns(filter.getColumn).name} ${filter.getOperator}"
    }
    val limit = if (hints.hasLimit) s", LimitHint: ${hints.getLimit}" else ""
    s"TypeScriptSource FilterHints: [${filters.mkString(", ")}]$limit"
  }

  override def toString: String = source.toString

  // By default Spark would list the partitions to find this out, also for EXPLAIN.
  override def columnarSupportMode: Scan.ColumnarSupportMode =
    if (toAttributes(readSchema).forall(UdfExec.canOutputAsColumn))
      Scan.ColumnarSupportMode.SUPPORTED
    else Scan.ColumnarSupportMode.UNSUPPORTED

  override def toBatch: Batch = this

  override def toMicroBatchStream(checkpointLocation: String): MicroBatchStream =
    new SourceStream(this, checkpointLocation)

  def planInputPartitions(): Array[InputPartition] = listPartitions(Nil)

  /** `offsets` are the start and the end of a micro-batch. */
  def listPartitions(offsets: Seq[Literal]): Array[InputPartition] =
    source
      .callMethod(createCall(CallMode.CALL_MODE_GET_PARTITIONS), offsets, Some(BinaryType))
      .map(descriptor => SourcePartition(offsets :+ Literal(descriptor, BinaryType)))
      .toArray

  def createReaderFactory(): PartitionReaderFactory = new SourceReaderFactory(
    source,
    createCall(CallMode.CALL_MODE_READ).toByteArray,
    columnIndexes.map(source.descriptor.results(_).dataType).toVector)

  private def createCall(mode: CallMode): Call = Connector.createCall(mode).setHints(hints).build
}

/** Translates the conditions that compare one top-level column with literals. */
private object ScanFilters {
  def translate(condition: Expression, schema: StructType): Option[ScanFilter] = {
    def create(column: Attribute, operator: String, operands: Seq[Literal]) = {
      val index = schema.fieldIndex(column.name)
      val dataType = schema(index).dataType
      // A literal with another type has a collation, which the source would not apply.
      val isExact = operands.forall(_.dataType == dataType)
      Option.when(isExact && !dataType.isInstanceOf[UserDefinedType[_]]) {
        val values = new GenericArrayData(operands.map(_.value).filter(_ != null))
        val bytes = BatchCodec.encodeValues(Seq(ArrayType(dataType)), Seq(values))
        ScanFilter.newBuilder
          .setColumn(index)
          .setOperator(operator)
          .setValues(ByteString.copyFrom(bytes))
          .build
      }
    }
    def compare(left: Expression, operator: String, right: Expression) = (left, right) match {
      case (column: Attribute, value: Literal) if value.value != null =>
        create(column, operator, Seq(value))
      case (value: Literal, column: Attribute) if value.value != null =>
        create(
          column,
          operator.map(c => if (c == '<') '>' else if (c == '>') '<' else c),
          Seq(value))
      case _ => None
    }
    condition match {
      case Not(EqualTo(left, right)) => compare(left, "!=", right)
      case Equality(left, right) => compare(left, "=", right)
      case comparison: BinaryComparison =>
        compare(comparison.left, comparison.symbol, comparison.right)
      case StartsWith(column: Attribute, prefix) => compare(column, "startsWith", prefix)
      case In(column: Attribute, list) if list.forall(_.isInstanceOf[Literal]) =>
        create(column, "in", list.collect { case value: Literal => value })
      case InSet(column: Attribute, values) =>
        create(column, "in", values.toSeq.map(Literal(_, column.dataType)))
      case IsNull(column: Attribute) => create(column, "isNull", Nil)
      case IsNotNull(column: Attribute) => create(column, "isNotNull", Nil)
      case column: Attribute => create(column, "=", Seq(TrueLiteral))
      case Not(column: Attribute) => create(column, "=", Seq(FalseLiteral))
      case _ => None
    }
  }
}
