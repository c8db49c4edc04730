package tsudf.spark.client

import scala.collection.mutable

/** Allocates regions of a file between two offsets. Regions are released in the order of allocation. */
private[client] final class RegionAllocator(startOffset: Long, endOffset: Long) {
  private val regions = mutable.Queue.empty[(Long, Int)]
  private var releasedCount = 0

  /** The lowest offset with `length` free bytes, so that few pages of the file are ever touched. */
  def findFreeOffset(length: Int): Option[Long] = {
    val offset = regions.sorted.foldLeft(startOffset) {
      case (candidate, (usedOffset, usedLength)) =>
        if (candidate + length <= usedOffset) candidate else candidate.max(usedOffset + usedLength)
    }
    Option.when(offset + length <= endOffset)(offset)
  }

  def allocate(offset: Long, length: Int): Unit = regions.enqueue(offset -> length): Unit

  /** Releases regions until `totalCount` have been released since the start. The count may overflow. */
  def releaseFirst(totalCount: Int): Unit =
    while (totalCount - releasedCount > 0 && regions.nonEmpty) {
      regions.dequeue()
      releasedCount += 1
    }
}
