package tsudf.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.GenerateUnsafeRowJoiner
import org.apache.spark.sql.execution.{ExplainUtils, UnaryExecNode}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.tsudf.Internals.mapPartitions
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.arrow.Layout
import tsudf.spark.client.SharedBlob
import tsudf.spark.runner.{
  ColumnarBatcher,
  PipelinedBatchIterator,
  ResponseBatch,
  RowBatcher,
  StageLayout,
  StreamConfig,
  StreamRunner,
  TaskStream
}

/** A physical node with one stream to the worker in each task. */
trait UdfExec extends UnaryExecNode {

  /** What `EXPLAIN` shows as the node's calls. */
  protected def displayedCalls: Seq[Expression]

  /** True if the node copies a columnar child's batches column by column. */
  def readsColumnarInput: Boolean = supportsColumnar

  override lazy val metrics: Map[String, SQLMetric] = TaskStream.createMetrics(sparkContext) +
    ("numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"))

  override def producedAttributes: AttributeSet = outputSet -- child.outputSet
  override protected def stringArgs: Iterator[Any] = Iterator(displayedCalls, output)

  override def verboseStringWithOperatorId(): String =
    s"""$formattedNodeName
       |${ExplainUtils.generateFieldString("Input", child.output)}
       |${ExplainUtils.generateFieldString("Calls", displayedCalls)}
       |${ExplainUtils.generateFieldString("Output", output)}
       |""".stripMargin

  /** A field that the node's `InputBatcher` appends to each input row. */
  protected final def createExtraColumn(dataType: DataType): Expression =
    BoundReference(child.output.size, dataType, nullable = false)

  protected final def getOrdinal(column: Expression): Int =
    BindReferences.bindReference(column, childAttributes).asInstanceOf[BoundReference].ordinal

  @transient private lazy val childAttributes: AttributeSeq = child.output

  protected final def createConfig(
      layout: StageLayout,
      passThroughColumns: Seq[Attribute] = Nil,
      isRowForRow: Boolean = false): StreamConfig =
    StreamConfig(
      StageLayout.createRequest(
        Seq(layout),
        isRecoverable = false,
        SharedBlob.broadcast(sparkContext, _)),
      layout.bindInput(getOrdinal, passThroughColumns),
      layout.responseTypes.toVector,
      isRowForRow,
      layout.flowLimits,
      metrics
    )

  /** The responses for each partition. Each input batch keeps `passThroughRows` as rows. */
  protected final def runStream(
      config: StreamConfig,
      passThroughRows: Seq[Attribute] = Nil): RDD[ResponseBatch] = {
    val inputAttributes = child.output
    if (child.supportsColumnar && passThroughRows.isEmpty)
      mapPartitions(child.executeColumnar()) { batches =>
        new PipelinedBatchIterator(new StreamRunner(config), new ColumnarBatcher(batches))
      }
    else
      mapPartitions(executeChildAsRows()) { rows =>
        val projection = UdfExec.createProjection(passThroughRows, inputAttributes)
        new PipelinedBatchIterator(new StreamRunner(config), new RowBatcher(rows, projection))
      }
  }

  protected final def executeChildAsRows(): RDD[InternalRow] =
    if (child.supportsColumnar)
      mapPartitions(child.executeColumnar())(_.flatMap(UdfExec.iterateRows))
    else child.execute()

  /**
   * Spark's operators accept only unsafe rows from one another. If `unsafeFieldCount` is positive,
   * each row must be a `JoinedRow` whose left side is an unsafe row with that many fields.
   */
  protected final def toRowOutput[A](source: RDD[A], unsafeFieldCount: Int = 0)(
      toRows: Iterator[A] => Iterator[InternalRow]): RDD[InternalRow] = {
    val (fields, rowCounter) = (schema.fields, metrics("numOutputRows"))
    mapPartitions[A, InternalRow](source) { items =>
      val toUnsafe = UdfExec.createUnsafeConverter(fields, unsafeFieldCount)
      toRows(items).map { row =>
        rowCounter.add(1)
        toUnsafe(row)
      }
    }
  }

  protected final def toColumnarOutput(responses: RDD[ResponseBatch])(
      toBatch: ResponseBatch => ColumnarBatch): RDD[ColumnarBatch] =
    countColumnarOutput(mapPartitions(responses)(_.filter(_.rowCount > 0).map(toBatch)))

  protected final def countColumnarOutput(batches: RDD[ColumnarBatch]): RDD[ColumnarBatch] = {
    val rowCounter = metrics("numOutputRows")
    mapPartitions(batches)(_.tapEach(batch => rowCounter.add(batch.numRows.toLong)))
  }
}

private[spark] object UdfExec {
  def iterateRows(batch: ColumnarBatch): Iterator[InternalRow] =
    Iterator.tabulate(batch.numRows)(batch.getRow)

  /** The first `unsafeFieldCount` fields are copied in bulk, since they may be many. */
  private def createUnsafeConverter(
      fields: Array[StructField],
      unsafeFieldCount: Int): InternalRow => UnsafeRow = {
    val (leftFields, rightFields) = fields.splitAt(unsafeFieldCount)
    val projectRight = UnsafeProjection.create(rightFields.map(_.dataType))
    if (leftFields.isEmpty) projectRight(_)
    else {
      val joiner = GenerateUnsafeRowJoiner.create(StructType(leftFields), StructType(rightFields))
      row => {
        val joined = row.asInstanceOf[JoinedRow]
        joiner.join(joined.getLeft.asInstanceOf[UnsafeRow], projectRight(joined.getRight))
      }
    }
  }

  /** None if there are no `columns`. */
  def createProjection(columns: Seq[Attribute], input: Seq[Attribute]): Option[UnsafeProjection] =
    Option.when(columns.nonEmpty)(UnsafeProjection.create(columns, input))

  /** Some of Spark's expressions read a NULL element of a `ColumnarArray` as 0, so those go as rows. */
  def canOutputAsColumn(column: Attribute): Boolean =
    (column.dataType == VariantType || Layout.hasSparkView(column.dataType)) &&
      !Internals.containsType(
        column.dataType,
        {
          case ArrayType(_, containsNull) => containsNull
          case MapType(_, _, valueContainsNull) => valueContainsNull
          case _ => false
        })
}
