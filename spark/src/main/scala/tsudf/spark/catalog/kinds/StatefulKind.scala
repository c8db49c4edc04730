package tsudf.spark.catalog.kinds

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.util.UnsafeRowUtils
import org.apache.spark.sql.types.{ArrayType, BooleanType, DataType, LongType}
import tsudf.spark.analysis.{ColumnProjection, TableArgument}
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.optimizer.StreamingStatefulCall
import tsudf.spark.proto.{CallMode, FunctionKind, TimeMode}
import tsudf.spark.session.SessionFunction
import tsudf.spark.state.StateCarrier

/** Any number of rows for each key, with a state and timers that last between micro-batches. */
object StatefulKind extends GroupKind(FunctionKind.FUNCTION_KIND_STATEFUL) {
  protected def buildGroupCall(
      function: SessionFunction,
      tables: Seq[TableArgument],
      constants: Seq[Expression]): LogicalPlan = {
    val table = tables.head
    if (table.plan.isStreaming) buildStreamingCall(function, table, constants)
    else
      buildPartitionCall(function, table, constants, createResultColumns(function.descriptor))
  }

  override def getInputTypes(function: FunctionDescriptor, mode: CallMode): Seq[DataType] =
    super.getInputTypes(function, mode) ++
      (if (mode == CallMode.CALL_MODE_MICRO_BATCH) getStateTypes(function) else Nil)

  /** The types of the stored state in the input, and of a state update: see stream.proto. */
  def getStateTypes(function: FunctionDescriptor): Seq[DataType] =
    Seq(function.stateType, ArrayType(LongType), BooleanType)

  private def buildStreamingCall(
      function: SessionFunction,
      table: TableArgument,
      constants: Seq[Expression]): LogicalPlan = {
    val descriptor = function.descriptor
    val options = descriptor.stateful
    val eventTime = Option.when(options.timeMode == TimeMode.TIME_MODE_EVENT) {
      table.eventTimeColumn.getOrElse {
        table.reject(
          "Its timeMode is 'event', so the stream needs a watermark. Call withWatermark on it, or " +
            "write TABLE(SELECT * FROM events WATERMARK ts DELAY OF INTERVAL 10 MINUTES).")
      }
    }
    val projection = new ColumnProjection(table.plan, "input")
    val keyValues = table.bindKeys(descriptor.grouping.keys)
    val keyColumns = createKeyColumns(descriptor, keyValues)
    for (key <- keyColumns if !UnsafeRowUtils.isBinaryStable(key.dataType))
      table.reject(
        s"Spark's state store compares keys by their bytes, and `${key.name}` is " +
          s"${key.dataType.sql}. Normalize it, as in lower(${key.name}) COLLATE UTF8_BINARY.")
    val keys = keyValues.map(key => projection.addColumn(StateCarrier.removeFieldNames(key)))
    val order = table.bindOrder(descriptor.grouping.order)
    val data =
      (table.bindColumns(descriptor.parameters) ++ order.map(_.child)).map(projection.toColumn)
    val results = createResultColumns(descriptor).map {
      case column if options.eventTimeColumn.contains(column.name) =>
        column.withMetadata(eventTime.get.metadata)
      case column => column
    }
    StreamingStatefulCall(
      BatchedUdfCall(function, CallMode.CALL_MODE_MICRO_BATCH, Nil, constants),
      order.map(column => (column.direction, column.nullOrdering)),
      keyColumns ++ results,
      StateCarrier.create(keys, data ++ eventTime, options.timeMode, projection.plan)
    )
  }
}
