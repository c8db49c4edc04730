package tsudf.spark.runner.program

import scala.collection.mutable
import scala.collection.immutable.BitSet
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.expressions.UnsafeProjection
import tsudf.spark.arrow.{DictionaryIdMap, DictionaryIds, ReceivedBatch}
import tsudf.spark.proto.{BatchMetadata, CallStats}
import tsudf.spark.runner.{InputBatch, TaskStream}
import tsudf.spark.runner.program.MemoTable.{Absent, InFlight, NullResult, Waiting}

/**
 * A stage with one memoized call. Only the first row with given arguments is sent, and later ones
 * wait for its result. If that call fails, waiting rows are sent until one succeeds.
 */
private final class MemoizedCallOperator(
    instruction: Instruction.CallStage,
    memo: Instruction.Memo,
    cache: MemoCache,
    stream: TaskStream,
    failure: FirstFailure)
    extends CallOperator(instruction, stream, failure) {

  /** Rows that have been looked up. `slice` has those that are not yet emitted. */
  private final class Lookup(var slice: RowSlice, val table: MemoTable) {
    val firstRow: Int = slice.start
    val keys = new Array[Int](slice.end - firstRow)

    /** The index of each row's result. It is `InFlight` if the row was sent, and `Waiting` if it was not. */
    val results = new Array[Int](keys.length)
  }

  /** A batch in flight, which has the rows of `lookup` at `offsets`. */
  private final class Request(val lookup: Lookup, val offsets: Array[Int], val byteCount: Long) {
    var answeredCount = 0
  }

  private val lookups = mutable.Queue.empty[Lookup]
  private val requests = mutable.Queue.empty[Request]
  private val projectKey = UnsafeProjection.create(memo.arguments)
  private val Seq(condition) = instruction.layout.conditions: @unchecked
  private val keysByDictionaryId = new DictionaryIdMap
  private var latestTable: MemoTable = _
  private val backoff = new MemoBackoff
  private var hasFailedKeys = false
  cache.operators += this

  override def isWaiting: Boolean = requests.nonEmpty || super.isWaiting

  override def dependents: Seq[Operator] = cache.operators.toSeq

  override def advance(): Boolean = hasFailedKeys && resendWaitingRows() || emitResolvedRows() || {
    // The two modes never have rows in flight at the same time, which keeps the rows in order.
    if (backoff.shouldBypass) lookups.isEmpty && requests.isEmpty && super.advance()
    else
      !super.isWaiting && next.isIdle && !isIdle && flow.hasCapacity && {
        lookUp(takeInput()); true
      }
  }

  override protected def onRowsTaken(rowCount: Int): Unit = backoff.recordBypassed(rowCount)

  override protected def onBatchCompleted(callCount: Int, metadata: BatchMetadata): Unit =
    backoff.recordBypassedCalls(callCount, metadata)

  override def accept(response: ReceivedBatch): Unit =
    if (requests.isEmpty) super.accept(response)
    else {
      val (request, metadata) = (requests.head, response.metadata)
      checkRowCount(response, request.offsets.length - request.answeredCount)
      if (response.rowCount > 0) storeResults(request, response)
      if (metadata.getLastForInput) {
        requests.dequeue()
        flow.recordCompleted(
          request.offsets.length,
          request.byteCount,
          metadata.getProcessingMicros)
        backoff.recordCalls(request.offsets.length, metadata)
      }
      if (metadata.hasError) {
        val offset = request.offsets(request.answeredCount.min(request.offsets.length - 1))
        recordFailure(request.lookup.slice.rows, request.lookup.firstRow + offset, metadata)
        requests.dequeueAll(_ => true).foreach(abandon)
      }
    }

  private def lookUp(slice: RowSlice): Unit = if (!slice.isEmpty) {
    val lookup = new Lookup(slice, cache.getTable())
    import lookup.{keys, results, table}
    if (table ne latestTable) keysByDictionaryId.clear()
    latestTable = table
    val dictionaryIds = memo.onlyColumn
      .flatMap(ordinal =>
        slice.columns(instruction.inputs.indexes(ordinal)).findVector(slice.start))
      .flatMap(DictionaryIds.find)
      .orNull
    if (dictionaryIds != null) keysByDictionaryId.switchTo(dictionaryIds)
    def findKey(offset: Int) =
      if (dictionaryIds == null) table.getKey(projectKey(view))
      else {
        val id = dictionaryIds.getId(offset)
        if (keysByDictionaryId.get(id) < 0)
          keysByDictionaryId.put(id, table.getKey(projectKey(view)))
        keysByDictionaryId.get(id)
      }

    slice.bind(view, instruction.inputs)
    batch.reset(flow.maxCallCount.min(MemoBackoff.SampleRowCount))
    val sentOffsets = new mutable.ArrayBuilder.ofInt
    var (offset, end, hitCount, resolvedCount) = (0, keys.length, 0, 0)
    while (offset < end) {
      view.row = slice.start + offset
      if (!condition.holds(view)) results(offset) = NullResult
      else {
        keys(offset) = findKey(offset)
        val state = table.getState(keys(offset))
        if (state == Absent) {
          addToBatch(lookup, offset, sentOffsets)
          if (batch.isFull) end = offset + 1
        } else {
          results(offset) = if (state == InFlight) Waiting else state
          hitCount += 1
          if (state != InFlight) resolvedCount += 1
        }
      }
      offset += 1
    }
    lookup.slice = slice.withRange(slice.start, slice.start + end)
    returnInput(slice.withRange(slice.start + end, slice.end))
    lookups.enqueue(lookup)
    sendRequest(lookup, sentOffsets.result())
    backoff.recordLookups(hitCount + batch.rowCount, hitCount)
    reportHits(resolvedCount)
  }

  /** Adds the row in `view`, which is the one at `offset` of `lookup`. */
  private def addToBatch(
      lookup: Lookup,
      offset: Int,
      sentOffsets: mutable.ArrayBuilder.ofInt): Unit = {
    batch.appendRow(view)
    sentOffsets += offset
    lookup.results(offset) = InFlight
    lookup.table.setState(lookup.keys(offset), InFlight)
  }

  private def sendRequest(lookup: Lookup, offsets: Array[Int]): Unit = if (offsets.nonEmpty) {
    sendBatch()
    requests.enqueue(new Request(lookup, offsets, batch.byteCount))
    flow.recordSent(offsets.length, batch.byteCount)
  }

  private def storeResults(request: Request, response: ReceivedBatch): Unit = {
    import request.lookup.{keys, results, table}
    val values = Column
      .fromVector(response.readVectors(instruction.outputs.types).head, response.rowCount, 0)
      .values
    val failedRows =
      BitSet.fromSpecific(response.metadata.getFailedRowsList.asScala.map(_.intValue))
    for (row <- 0 until response.rowCount) {
      val offset = request.offsets(request.answeredCount + row)
      results(offset) = table.addResult(values, row)
      if (failedRows(row)) forgetCall(table, keys(offset))
      else table.setState(keys(offset), results(offset))
    }
    request.answeredCount += response.rowCount
  }

  /** After an error the worker drops the stage's batches, so the rows that are still needed are resent. */
  private def abandon(request: Request): Unit = {
    flow.recordCompleted(request.offsets.length, request.byteCount, processingMicros = Int.MaxValue)
    for (offset <- request.offsets.drop(request.answeredCount)) {
      request.lookup.results(offset) = Waiting
      forgetCall(request.lookup.table, request.lookup.keys(offset))
    }
  }

  private def forgetCall(table: MemoTable, key: Int): Unit = {
    table.recordFailure(key)
    cache.operators.foreach(_.hasFailedKeys = true)
  }

  /**
   * Sends rows that waited for a call that failed: for each key, as many as it has had failures. So
   * a transient failure costs one more call, and a permanent one needs few round trips.
   */
  private def resendWaitingRows(): Boolean = {
    hasFailedKeys = false
    val resentCounts = mutable.HashMap.empty[(MemoTable, Int), Int]
    def shouldResend(table: MemoTable, key: Int) = table.getState(key) == Absent &&
      resentCounts.updateWith((table, key))(count => Some(count.getOrElse(0) + 1)).get <= table
        .getFailureCount(key)
    val waitingOffsets = lookups.toVector.map { lookup =>
      val live = failure.truncate(lookup.slice)
      lookup -> (live.start - lookup.firstRow until live.end - lookup.firstRow).filter(offset =>
        lookup.results(offset) == Waiting && shouldResend(lookup.table, lookup.keys(offset)))
    }
    for ((lookup, offsets) <- waitingOffsets) {
      val remaining = offsets.iterator
      lookup.slice.bind(view, instruction.inputs)
      while (remaining.hasNext) {
        val sentOffsets = new mutable.ArrayBuilder.ofInt
        batch.reset(InputBatch.MaxRowCount)
        while (remaining.hasNext && !batch.isFull) {
          val offset = remaining.next()
          view.row = lookup.firstRow + offset
          addToBatch(lookup, offset, sentOffsets)
        }
        sendRequest(lookup, sentOffsets.result())
      }
    }
    true
  }

  private def emitResolvedRows(): Boolean = lookups.nonEmpty && next.isIdle && {
    val lookup = lookups.head
    import lookup.{firstRow, keys, results, table}
    val slice = failure.truncate(lookup.slice)
    var hitCount = 0
    def resolve(offset: Int) =
      results(offset) >= 0 || results(offset) == Waiting && table.getState(keys(offset)) >= 0 && {
        results(offset) = table.getState(keys(offset))
        hitCount += 1
        true
      }
    var end = slice.start
    while (end < slice.end && resolve(end - firstRow)) end += 1
    if (end > slice.start)
      emit(slice
        .withColumns(end, instruction.outputs.indexes, Seq(table.selectResults(results, firstRow))))
    reportHits(hitCount)
    lookup.slice = slice.withRange(end, slice.end)
    if (lookup.slice.isEmpty) lookups.dequeue()
    end > slice.start || lookup.slice.isEmpty
  }

  private def reportHits(count: Int): Unit =
    if (count > 0)
      stream.addStats(CallStats.newBuilder.setUdf(memo.sqlName).setCacheHits(count.toDouble).build)
}
