package tsudf.spark.execution

import java.time.Instant
import java.util.concurrent.TimeUnit

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.streaming.operators.stateful.{
  StatefulOperatorCustomMetric,
  StatefulOperatorStateInfo,
  StateStoreWriter,
  WatermarkSupport
}
import org.apache.spark.sql.execution.streaming.state.{
  NoPrefixKeyStateEncoderSpec,
  StateSchemaValidationResult,
  StateStore,
  StateStoreOps
}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.util.CollectionAccumulator
import tsudf.spark.TsudfException
import tsudf.spark.expressions.BatchedUdfCall
import tsudf.spark.proto.{MicroBatch, TimeMode}
import tsudf.spark.runner.{GroupBoundaryDetector, TaskStream}
import tsudf.spark.state.{KeyedStateStore, MicroBatchRunner, StateCarrier, StateTypeHistory}

/**
 * Runs a stateful function on one micro-batch. `ReplaceStateCarriers` creates it, with the child
 * already partitioned and sorted.
 */
final case class StatefulCallExec(
    call: BatchedUdfCall,
    keyExpressions: Seq[Attribute],
    inputs: Seq[Attribute],
    output: Seq[Attribute],
    stateInfo: Option[StatefulOperatorStateInfo],
    processingTimeMs: Long,
    previousProcessingTimeMs: Long,
    eventTimeWatermarkForLateEvents: Option[Long],
    eventTimeWatermarkForEviction: Option[Long],
    child: SparkPlan)
    extends UnaryExecNode
    with GroupExec
    with StateStoreWriter
    with WatermarkSupport {
  private def options = call.descriptor.stateful
  private def watermarkMs = eventTimeWatermarkForEviction.getOrElse(0L)

  /** For each partition, when its next timer is due. */
  private val nextTimers: CollectionAccumulator[Long] = sparkContext.collectionAccumulator[Long]

  override def nodeName: String = "TypeScriptStateful"

  // These two match the metadata that the carrier has written to the checkpoint.
  override def shortName: String = "transformWithStateExec"
  override def operatorStateMetadataVersion: Int = 2

  /** Spark has validated the carrier's schema, and `StateTypeHistory` validates the state's type. */
  def validateAndMaybeEvolveStateSchema(
      hadoopConf: Configuration,
      batchId: Long,
      stateSchemaVersion: Int): List[StateSchemaValidationResult] = Nil

  override protected def customStatefulOperatorMetrics: Seq[StatefulOperatorCustomMetric] =
    TaskStream.createMetrics(sparkContext).toSeq.map((StreamMetric.apply _).tupled)

  override def produceOutputWatermark(inputWatermarkMs: Long): Option[Long] =
    Option.unless(options.timeMode == TimeMode.TIME_MODE_PROCESSING)(inputWatermarkMs)

  /** Spark asks this at each trigger that has no new rows. */
  override def shouldRunAnotherBatch(newInputWatermark: Long): Boolean =
    if (options.timeMode == TimeMode.TIME_MODE_PROCESSING)
      nextTimers.value.asScala.exists(_ <= System.currentTimeMillis)
    else options.timeMode == TimeMode.TIME_MODE_EVENT && newInputWatermark > watermarkMs

  protected def doExecute(): RDD[InternalRow] = {
    val history =
      StateTypeHistory.load(call.descriptor, getStateInfo, session.sessionState.newHadoopConf())
    val keyCount = keyExpressions.size
    val clocks =
      MicroBatch.newBuilder.setWatermarkMs(watermarkMs).setProcessingTimeMs(processingTimeMs).build
    val config = createConfig(
      keyExpressions.indices ++ getOrdinals(
        inputs,
        child,
        keyCount + 4) ++ (keyCount until keyCount + 3),
      groupOrdinal = keyCount + 3,
      Some(clocks))
    val keySchema = StateCarrier.getKeySchema(keyExpressions)
    val isRocksDb = Internals.usesRocksDb(conf)
    new StateStoreOps(child.execute()).mapPartitionsWithStateStore[InternalRow](
      getStateInfo,
      keySchema,
      KeyedStateStore.ValueSchema,
      NoPrefixKeyStateEncoderSpec(keySchema),
      session.sessionState,
      Some(Internals.getStateStoreCoordinator(session)),
      useColumnFamilies = isRocksDb
    ) { (store, rows) =>
      val entries = new KeyedStateStore(store, keySchema, options.timeMode, isRocksDb)
      val runner = new MicroBatchRunner(call.descriptor, config, entries, history, processingTimeMs)
      val startNanos = System.nanoTime
      toOutputRows(runPhases(runner, rows)).tapEach(createEventTimeCheck()) ++ {
        longMetric("allUpdatesTimeMs").add(
          TimeUnit.NANOSECONDS.toMillis(System.nanoTime - startNanos))
        nextTimers.add(entries.nextTimerMs)
        commit(runner, store)
        Iterator.empty
      }
    }
  }

  /** `++` evaluates its argument once the iterator before it is exhausted. */
  private def runPhases(runner: MicroBatchRunner, rows: Iterator[InternalRow]) = {
    def runRows(input: Iterator[InternalRow]) =
      runner.runRows(input, new GroupBoundaryDetector(keyExpressions, child.output))
    options.timeMode match {
      case TimeMode.TIME_MODE_EVENT =>
        val timelyRows =
          watermarkPredicateForDataForLateEvents.fold(rows)(
            applyRemovingRowsOlderThanWatermark(rows, _))
        runRows(timelyRows) ++ runner.runTimers(watermarkMs, child.output.size)
      case TimeMode.TIME_MODE_PROCESSING =>
        runRows(rows) ++ runner.runTimers(processingTimeMs, child.output.size)
      case _ => runRows(rows)
    }
  }

  private def commit(runner: MicroBatchRunner, store: StateStore): Unit = {
    longMetric("allRemovalsTimeMs").add(
      timeTakenMs(runner.removeExpiredStates(previousProcessingTimeMs)))
    longMetric("commitTimeMs").add(timeTakenMs(store.commit(): Unit))
    setStoreMetrics(store)
    setOperatorMetrics()
  }

  /** The operators above this one would drop a result that is late, without an error. */
  private def createEventTimeCheck(): InternalRow => Unit = {
    val ordinal = output.indexWhere(column => options.eventTimeColumn.contains(column.name))
    val limitMs = eventTimeWatermarkForLateEvents.getOrElse(0L)
    row =>
      if (ordinal >= 0 && !row.isNullAt(ordinal) && row.getLong(ordinal) <= limitMs * 1000)
        throw TsudfException.functionError(
          s"Function ${call.name} returned a row whose ${output(ordinal).name} is " +
            s"${DateTimeUtils.microsToInstant(row.getLong(ordinal))}, which is not after the " +
            s"previous watermark, ${Instant.ofEpochMilli(limitMs)}. In the eventTimeColumn, return " +
            "a timer's time or the time of a row of this micro-batch.")
  }

  protected def withNewChildInternal(newChild: SparkPlan): StatefulCallExec = copy(child = newChild)
}

/** One of a stream's metrics, in the form in which a stateful operator can add it. */
private final case class StreamMetric(name: String, metric: SQLMetric)
    extends StatefulOperatorCustomMetric {
  def desc: String = metric.name.getOrElse(name)
  def createSQLMetric(context: SparkContext): SQLMetric = metric
}
