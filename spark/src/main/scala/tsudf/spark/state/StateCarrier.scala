package tsudf.spark.state

import org.apache.spark.sql.Encoders
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan, TransformWithState}
import org.apache.spark.sql.streaming.{
  OutputMode,
  StatefulProcessor,
  TimeMode => SparkTimeMode,
  TimerValues,
  TTLConfig
}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{ArrayType, DataType, NullType, StructField, StructType}
import tsudf.spark.proto.TimeMode

/**
 * Spark gives a state store, a watermark and a checkpoint directory only to its own plan nodes. So a
 * stateful call is planned above a `TransformWithState` that never runs, and `ReplaceStateCarriers`
 * takes those things from it. Running it would cost one round trip to the worker for each key.
 */
object StateCarrier {

  /** The state variable, and with RocksDB the column family, that has each key's `StateEntry`. */
  val VariableName = "tsudf"

  def create(
      keys: Seq[Attribute],
      data: Seq[Attribute],
      timeMode: TimeMode,
      child: LogicalPlan): LogicalPlan = {
    val keySchema = getKeySchema(keys)
    val initialState = LocalRelation(keySchema)
    val unusedDeserializer = Literal(null)
    new TransformWithState(
      unusedDeserializer,
      unusedDeserializer,
      keys,
      data,
      new DeclaringProcessor,
      toSparkTimeMode(timeMode),
      OutputMode.Append(),
      ExpressionEncoder(keySchema).asInstanceOf[ExpressionEncoder[Any]],
      AttributeReference("unused", NullType)(),
      child,
      hasInitialState = false,
      initialState.output,
      Nil,
      unusedDeserializer,
      initialState
    )
  }

  /** Spark converts the keys' schema to Avro, which allows only letters, digits and `_` in a name. */
  def removeFieldNames(key: Expression): Expression = {
    def rename(dataType: DataType): DataType = dataType match {
      case struct: StructType =>
        StructType(struct.zipWithIndex.map { case (field, index) =>
          field.copy(name = s"_$index", dataType = rename(field.dataType))
        })
      case array: ArrayType => array.copy(elementType = rename(array.elementType))
      case _ => dataType
    }
    Cast(key, rename(key.dataType), timeZoneId = Some("UTC"))
  }

  def getKeySchema(keys: Seq[Attribute]): StructType = StructType(keys.zipWithIndex.map {
    case (key, index) => StructField(s"_$index", Internals.asNullable(key.dataType))
  })

  def toSparkTimeMode(timeMode: TimeMode): SparkTimeMode = timeMode match {
    case TimeMode.TIME_MODE_EVENT => SparkTimeMode.EventTime()
    case TimeMode.TIME_MODE_PROCESSING => SparkTimeMode.ProcessingTime()
    case _ => SparkTimeMode.None()
  }
}

/** Declares the state variable, so that the checkpoint's metadata describes what tsudf stores. */
private final class DeclaringProcessor extends StatefulProcessor[Any, Any, Any] {
  def init(outputMode: OutputMode, timeMode: SparkTimeMode): Unit = {
    getHandle.getValueState(StateCarrier.VariableName, Encoders.BINARY, TTLConfig.NONE)
    ()
  }

  def handleInputRows(key: Any, rows: Iterator[Any], timers: TimerValues): Iterator[Any] =
    throw new IllegalStateException("A stateful call was not planned")
}
