package tsudf.spark.client

import scala.collection.mutable
import scala.util.Random

import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.testing.TestSeed

class RegionAllocatorSuite extends AnyFunSuite {
  test("a region is the lowest free one in the file, or there is none") {
    val (allocator, random) = (new RegionAllocator(8, 108), new Random(TestSeed.value))
    val live = mutable.Queue.empty[Range]
    var releasedCount = 0
    for (_ <- 1 to 2000)
      if (live.nonEmpty && random.nextBoolean()) {
        live.dequeue()
        releasedCount += 1
        allocator.releaseFirst(releasedCount)
      } else {
        val length = 1 + random.nextInt(40)
        val expected = (8 to 108 - length).find(offset =>
          !(offset until offset + length).exists(byte => live.exists(_.contains(byte))))
        assert(allocator.findFreeOffset(length) == expected.map(_.toLong))
        for (offset <- expected) {
          allocator.allocate(offset.toLong, length)
          live += offset until offset + length
        }
      }
  }

  test("a stale count releases nothing, and a count that is too high releases only what exists") {
    val allocator = new RegionAllocator(0, 10)
    allocator.releaseFirst(5)
    allocator.allocate(0, 10)
    allocator.releaseFirst(0)
    assert(allocator.findFreeOffset(1).isEmpty)
    allocator.releaseFirst(1)
    assert(allocator.findFreeOffset(10).contains(0L))
  }
}
