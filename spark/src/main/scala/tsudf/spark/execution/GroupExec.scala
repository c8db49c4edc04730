package tsudf.spark.execution

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.types.BooleanType
import tsudf.spark.client.SharedBlob
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.proto.MicroBatch
import tsudf.spark.runner.{GroupResults, ResponseBatch, StageLayout, StreamConfig}

/** A physical node that assembles its call's inputs itself, and outputs keys and then results. */
trait GroupExec extends SparkPlan {

  /** It has no arguments. */
  def call: BatchedUdfCall

  override def producedAttributes: AttributeSet = outputSet
  override protected def stringArgs: Iterator[Any] = Iterator(Seq(call), output)

  /**
   * @param inputOrdinals
   *   for each of the call's inputs, its field in the rows that the node appends to batches
   * @param groupOrdinal
   *   the field that is true on each group's first row
   */
  protected final def createConfig(
      inputOrdinals: Seq[Int],
      groupOrdinal: Int,
      microBatch: Option[MicroBatch] = None): StreamConfig = {
    val arguments = inputOrdinals.lazyZip(call.inputTypes).map(BoundReference(_, _, true))
    val layout = new StageLayout(
      Seq(call.copy(arguments = arguments) -> AttributeReference(call.name, call.dataType)()))
    layout.setGroupColumn(BoundReference(groupOrdinal, BooleanType, nullable = false))
    microBatch.foreach(layout.setMicroBatch)
    StreamConfig(
      StageLayout
        .createRequest(Seq(layout), isRecoverable = false, SharedBlob.broadcast(sparkContext, _)),
      layout.bindInput(_.asInstanceOf[BoundReference].ordinal),
      layout.responseTypes.toVector,
      isRowForRow = false,
      layout.flowLimits,
      metrics
    )
  }

  /** The field of each of `columns` in a row of `input` that starts at the field `offset`. */
  protected final def getOrdinals(
      columns: Seq[Attribute],
      input: SparkPlan,
      offset: Int): Seq[Int] =
    columns.map(column => offset + input.output.indexWhere(_.exprId == column.exprId))

  /** Call this in a task. Spark's operators accept only unsafe rows from one another. */
  protected final def toOutputRows(responses: Iterator[ResponseBatch]): Iterator[InternalRow] = {
    val toUnsafe = UnsafeProjection.create(output.map(_.dataType).toArray)
    val rowCounter = longMetric("numOutputRows")
    GroupResults.prependKeys(responses).map { row =>
      rowCounter.add(1)
      toUnsafe(row)
    }
  }
}
