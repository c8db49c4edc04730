package tsudf.spark.runner

import java.util.NoSuchElementException

import scala.collection.AbstractIterator

/** Pulls batches from `batcher` through `runner`, with several in flight, and returns the responses. */
final class PipelinedBatchIterator(runner: StreamRunner, batcher: InputBatcher[_])
    extends AbstractIterator[ResponseBatch] {
  private var prefetched = Option.empty[ResponseBatch]
  private var isEnded = false

  def hasNext: Boolean = {
    if (prefetched.isEmpty && !isEnded) {
      prefetched = receiveNext()
      isEnded = prefetched.isEmpty
    }
    prefetched.isDefined
  }

  def next(): ResponseBatch = {
    if (!hasNext) throw new NoSuchElementException
    val response = prefetched.get
    prefetched = None
    response
  }

  private def receiveNext(): Option[ResponseBatch] = {
    while (!batcher.isDone && runner.hasCapacity) {
      val batch = runner.createBatch()
      batcher.fill(batch)
      if (batch.rowCount > 0 || batch.flushedGroups.isDefined) runner.send(batch)
    }
    if (!runner.hasBatchesInFlight) batcher.failure.foreach(throw _)
    if (batcher.isDone && batcher.failure.isEmpty && runner.isStarted) runner.finish()
    if (runner.isStarted) runner.receive() else None
  }
}
