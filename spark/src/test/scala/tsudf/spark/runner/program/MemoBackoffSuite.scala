package tsudf.spark.runner.program

import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.proto.BatchMetadata

final class MemoBackoffSuite extends AnyFunSuite {
  private val RowCount = 10000

  private def createMetadata(microsPerCall: Double, isAsync: Boolean = false) =
    BatchMetadata.newBuilder
      .setProcessingMicros((microsPerCall * RowCount).toLong)
      .setIsAsync(isAsync)
      .build

  private def sampleRows(metadata: BatchMetadata, hitCount: Int = 0) = {
    val backoff = new MemoBackoff
    backoff.recordCalls(RowCount, metadata)
    backoff.recordLookups(RowCount, hitCount)
    backoff
  }

  test("only a fast synchronous function on distinct values bypasses the cache") {
    assert(sampleRows(createMetadata(0.5)).shouldBypass)
    assert(!sampleRows(createMetadata(0.5), hitCount = RowCount / 2).shouldBypass)
    assert(!sampleRows(createMetadata(5)).shouldBypass)
    assert(!sampleRows(createMetadata(0.5, isAsync = true)).shouldBypass)
  }

  test("a bypass ends when the function becomes slow or asynchronous") {
    def continuesAfter(metadata: BatchMetadata) = {
      val backoff = sampleRows(createMetadata(0.5))
      backoff.recordBypassedCalls(RowCount, metadata)
      backoff.shouldBypass
    }
    assert(continuesAfter(createMetadata(1)))
    assert(!continuesAfter(createMetadata(50)))
    assert(!continuesAfter(createMetadata(1, isAsync = true)))
  }
}
