package tsudf.spark.runner

import org.scalatest.funsuite.AnyFunSuite

class FlowControllerSuite extends AnyFunSuite {
  private def runBatch(flow: FlowController, callCount: Int, micros: Long): Int = {
    flow.recordSent(callCount, 1)
    flow.recordCompleted(callCount, 1, micros)
    flow.maxCallCount
  }

  private def countRowsInFlight(flow: FlowController, rowsPerBatch: Int, bytesPerBatch: Long) =
    Iterator
      .continually(rowsPerBatch)
      .takeWhile(_ => flow.hasCapacity)
      .tapEach(flow.recordSent(_, bytesPerBatch))
      .sum

  test("batches grow while the function is fast, and shrink to 50 ms when it is slow") {
    val flow = new FlowController(FlowLimits(concurrency = 1))
    assert(Seq.fill(3)(runBatch(flow, flow.maxCallCount, micros = 10)) == Seq(128, 1024, 8192))
    assert(runBatch(flow, 8192, micros = 8192000) == 50)
  }

  test("skipped rows do not grow a batch") {
    assert(
      runBatch(new FlowController(FlowLimits(concurrency = 1)), callCount = 0, micros = 1) == 16)
  }

  test("large rows are in flight up to the concurrency, and up to 512 MiB") {
    assert(countRowsInFlight(new FlowController(FlowLimits(100)), 1, 1L << 20) >= 100)
    assert(countRowsInFlight(new FlowController(FlowLimits(1000)), 1, 64L << 20) == 8)
  }
}
