package tsudf.bench

import org.apache.spark.sql.streaming.{
  OutputMode,
  StatefulProcessor,
  TimeMode,
  TimerValues,
  TTLConfig,
  ValueState
}
import org.apache.spark.sql.{DataFrame, Encoders}

/** Scala's side of the stateful workloads. */
object StatefulContenders {
  def countRows(events: DataFrame): DataFrame = {
    import events.sparkSession.implicits._
    events
      .groupBy("key")
      .as[Long, Long]
      .transformWithState(new RowCounter, TimeMode.None(), OutputMode.Update())
      .toDF("key", "count")
  }
}

final class RowCounter extends StatefulProcessor[Long, Long, (Long, Long)] {
  @transient private var state: ValueState[Long] = _

  def init(outputMode: OutputMode, timeMode: TimeMode): Unit =
    state = getHandle.getValueState("count", Encoders.scalaLong, TTLConfig.NONE)

  def handleInputRows(
      key: Long,
      rows: Iterator[Long],
      timers: TimerValues): Iterator[(Long, Long)] = {
    // A missing state is null, which unboxes to 0.
    val count = state.get() + rows.size
    state.update(count)
    Iterator.single((key, count))
  }
}
