package tsudf.spark.runner.program

import tsudf.spark.proto.BatchMetadata

/**
 * Decides when lookups cost more than they save, and are skipped. That is only for a function so
 * fast that the lookups would be noticed, on values that rarely repeat. An asynchronous function
 * may pay for each call, however little time that takes in a batch or among concurrent calls.
 */
private final class MemoBackoff {
  import MemoBackoff._

  private var (lookupCount, hitCount, callCount, callMicros) = (0L, 0L, 0L, 0L)
  private var isAsync = false
  private var bypassRowCount = 0L
  private var nextBypassRowCount = FirstBypassRowCount

  def shouldBypass: Boolean = bypassRowCount > 0 && !isAsync

  def recordBypassed(rowCount: Int): Unit = bypassRowCount -= rowCount

  /** Ends the bypass if the function has become slow. */
  def recordBypassedCalls(count: Int, metadata: BatchMetadata): Unit = {
    isAsync ||= metadata.getIsAsync
    if (metadata.getProcessingMicros > MaxBypassedCallMicros * count + BatchOverheadMicros)
      bypassRowCount = 0
  }

  def recordCalls(count: Int, metadata: BatchMetadata): Unit = {
    isAsync ||= metadata.getIsAsync
    callCount += count
    callMicros += metadata.getProcessingMicros
  }

  def recordLookups(count: Int, hits: Int): Unit = {
    lookupCount += count
    hitCount += hits
    if (lookupCount >= SampleRowCount && callCount > 0) {
      val microsPerCall = callMicros.toDouble / callCount
      val savedMicrosPerLookup = microsPerCall * hitCount / lookupCount
      if (microsPerCall < MaxBypassedCallMicros && savedMicrosPerLookup < LookupMicros / 4) {
        bypassRowCount = nextBypassRowCount
        nextBypassRowCount = (nextBypassRowCount * GrowthFactor).min(MaxBypassRowCount)
      }
      lookupCount = 0; hitCount = 0; callCount = 0; callMicros = 0
    }
  }
}

private object MemoBackoff {
  val SampleRowCount = 8192
  private val FirstBypassRowCount = 1L << 19
  private val MaxBypassRowCount = 1L << 23
  private val GrowthFactor = 16

  /** The cost of a lookup that misses, with the copies of its key and result. */
  private val LookupMicros = 0.2
  private val MaxBypassedCallMicros = 20 * LookupMicros

  /** A batch may take this much longer than its calls, as for a garbage collection. */
  private val BatchOverheadMicros = 10000
}
