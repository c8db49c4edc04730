package tsudf.spark.runner

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.AttributeReference
import org.apache.spark.sql.types.{CalendarIntervalType, IntegerType}
import org.apache.spark.unsafe.types.CalendarInterval
import org.scalatest.funsuite.AnyFunSuite

final class GroupBoundaryDetectorSuite extends AnyFunSuite {
  test("the bytes of a key with a NULL do not depend on the previous key") {
    val keys = Seq(IntegerType, CalendarIntervalType).map(AttributeReference("key", _)())
    def getLastKey(rows: InternalRow*) = {
      val detector = new GroupBoundaryDetector(keys, keys)
      assert(rows.forall(detector.advance))
      detector.currentKey
    }
    val row = InternalRow(2, null)
    assert(getLastKey(InternalRow(1, new CalendarInterval(1, 2, 3)), row) == getLastKey(row))
  }
}
