package tsudf.spark.state

import java.util.HexFormat

import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.TsudfException

class StateEntrySuite extends AnyFunSuite {

  /** Format 1, with type 3, last set at 1000 ms, timers at 1500 and 2000 µs, and the INT 7. */
  private val storedBytes = HexFormat.of.parseHex(
    "01000000" + "02000000" + "0300000000000000" + "e803000000000000" +
      "dc05000000000000" + "d007000000000000" + "0000000000000000" + "0700000000000000")

  test("an entry of format 1 opens, and is written in the same way") {
    val entry = new StateEntry(storedBytes)
    assert((entry.typeId, entry.updatedAtMs, entry.dueAtMs) == ((3L, 1000L, 2L)))
    assert(entry.readTimers().toLongArray().toSeq == Seq(1500L, 2000L))
    assert(entry.readState().getInt(0) == 7)
    val written = StateEntry.create(3, 1000, entry.readTimers(), Some(entry.readState()))
    assert(written.bytes.toSeq == storedBytes.toSeq)
  }

  test("an entry of a later format is an error") {
    val error = intercept[TsudfException](new StateEntry(storedBytes.updated(0, 2.toByte)))
    assert(error.getMessage.contains("state format 2"))
  }
}
