package tsudf.spark.runner

import scala.concurrent.duration._

/**
 * @param concurrency
 *   the number of rows that must be in flight for all of a function's calls to overlap
 * @param targetBatchDuration
 *   batches are sized so that the worker needs about this long for each
 * @param isCallPerBatch
 *   true if a call takes a whole batch, so that calls overlap only if batches do
 */
final case class FlowLimits(
    concurrency: Int,
    targetBatchDuration: FiniteDuration = 50.millis,
    isCallPerBatch: Boolean = false) {
  def max(other: FlowLimits): FlowLimits = FlowLimits(
    concurrency.max(other.concurrency),
    targetBatchDuration.max(other.targetBatchDuration),
    isCallPerBatch || other.isCallPerBatch)
}

/**
 * Decides how large a stage's batches are, and how many are in flight. It counts called rows: a row
 * that a guard or a NULL skips says nothing about the function's speed. Batches start small, and
 * grow while the function is fast, so a LIMIT above a slow function wastes few calls.
 */
final class FlowController(limits: FlowLimits) {
  import FlowController._

  private val minCallCount = limits.concurrency.max(MinCallCount)
  private val fullWindow =
    if (limits.isCallPerBatch) limits.concurrency.min(MaxWindow).max(FullWindow) else FullWindow
  private val maxBytesInFlight =
    (limits.concurrency * BytesPerConcurrentCall).min(MaxBytesInFlight).max(MinBytesInFlight)
  private var callLimit = minCallCount
  private var window = InitialWindow
  private var batchesInFlight = 0
  private var callsInFlight = 0L
  private var bytesInFlight = 0L

  /** The most called rows for the next batch. */
  def maxCallCount: Int = callLimit

  /** Batches that are cut by size may have too few rows for `concurrency`, and then exceed the window. */
  def hasCapacity: Boolean = bytesInFlight < maxBytesInFlight &&
    (batchesInFlight < window || callsInFlight >= batchesInFlight && callsInFlight < limits.concurrency * 3L / 2)

  def recordSent(callCount: Int, byteCount: Long): Unit = {
    batchesInFlight += 1
    callsInFlight += callCount
    bytesInFlight += byteCount
  }

  def recordCompleted(callCount: Int, byteCount: Long, processingMicros: Long): Unit = {
    batchesInFlight -= 1
    callsInFlight -= callCount
    bytesInFlight -= byteCount
    if (callCount > 0) {
      val fittingCount = callCount * limits.targetBatchDuration.toMicros / processingMicros.max(1)
      val grownCount = callLimit.toLong.max(callCount * GrowthFactor)
      callLimit = fittingCount
        .min(grownCount)
        .min(InputBatch.MaxRowCount.toLong)
        .max(minCallCount.toLong)
        .toInt
      window = fullWindow
    }
  }
}

private object FlowController {
  private val MinCallCount = 16
  private val GrowthFactor = 8L

  // A LIMIT may need no more than the first response.
  private val InitialWindow = 2
  private val FullWindow = 4
  private val MaxWindow = 128

  private val BytesPerConcurrentCall = 4L << 20
  private val MinBytesInFlight = 32L << 20
  private val MaxBytesInFlight = 512L << 20
}
