package tsudf.spark.catalog

import java.io.{BufferedInputStream, ByteArrayOutputStream, InputStream}
import java.nio.charset.StandardCharsets.{ISO_8859_1, UTF_8}
import java.util.Base64

import scala.collection.mutable
import scala.jdk.CollectionConverters._
import scala.util.Try

import tsudf.spark.InvalidStatementException
import tsudf.spark.client.SharedBlob
import tsudf.spark.proto.ModuleDescription

/** Reads and validates the lines of a bundle. `location` names the bundle in error messages. */
private final class BundleReader(source: InputStream, location: String) {
  import BundleReader._

  private val input = new BufferedInputStream(source, BlockBytes)
  private val block = new Array[Byte](BlockBytes)
  private var lineCount = 0

  /** The first line, with its line break. */
  val header: Array[Byte] = readLine(MaxTextBytes)

  val description: ModuleDescription =
    new String(header, UTF_8).stripPrefix("\uFEFF").trim.split(' ') match {
      case Array("//", "tsudf", "bundle", version @ ("1" | "2"), encoded) =>
        Try(ModuleDescription.parseFrom(Base64.getDecoder.decode(encoded)))
          .filter(_.getContents.hasCode == (version == "2"))
          .getOrElse(throwMalformedHeader())
      case Array("//", "tsudf", "bundle", version, _*) if version != "1" && version != "2" =>
        throwInvalid(s"has format $version, and this tsudf reads formats 1 and 2")
      case _ => throwMalformedHeader()
    }

  /** The compressed size of each chunk that the header lists, by hash. */
  val chunkSizes: Map[String, Long] = {
    val contents = description.getContents
    val archives = Seq(contents.getCode, contents.getData, contents.getPackages)
    // An unsigned size of 2^63 or more is negative here.
    val byteCount = archives.map(archive => BigInt(archive.getSize).mod(BigInt(1) << 64)).sum
    if (byteCount > MaxUnpackedBytes)
      throw new InvalidStatementException(
        s"The bundle in $location unpacks to $byteCount bytes, and the limit is $MaxUnpackedBytes (1 GiB).")
    if (archives.exists(archive =>
        archive.getChunksCount != (archive.getSize + ChunkBytes - 1) / ChunkBytes))
      throwMalformedHeader()
    archives
      .flatMap(_.getChunksList.asScala)
      .map(chunk => chunk.getHash -> Integer.toUnsignedLong(chunk.getSize))
      .toMap
  }

  /** Returns the lines of format 1, or more than `MaxTextBytes` of them if they exceed that. */
  def readRemainder(): Array[Byte] = input.readNBytes(MaxTextBytes + 1)

  /**
   * Calls `consume` with each line of format 2, its chunk's hash, and the chunk. Returns the hashes
   * that the header lists and that no line has.
   */
  def readChunks(consume: (Array[Byte], String, Array[Byte]) => Unit): Seq[String] = {
    val pendingHashes = mutable.Set.from(chunkSizes.keys)
    for (line <- Iterator.continually(readLine(MaxChunkLineBytes)).takeWhile(_.nonEmpty)) {
      val text = new String(line, ISO_8859_1).trim
      if (text.nonEmpty) {
        val bytes =
          Try(Base64.getDecoder.decode(text.stripPrefix("// "))).getOrElse(Array.emptyByteArray)
        val hash = SharedBlob.computeHash(bytes)
        if (!pendingHashes.remove(hash) || chunkSizes(hash) != bytes.length)
          throwInvalid(s"is corrupt on line $lineCount")
        consume(line, hash, bytes)
      }
    }
    pendingHashes.toSeq
  }

  def checkComplete(lackingHashes: Seq[String]): Unit =
    if (lackingHashes.nonEmpty)
      throwInvalid(s"is truncated: it lacks ${lackingHashes.size} line(s)")

  /** Returns the next line with its line break, or no bytes at the end of the input. */
  private def readLine(maxBytes: Int): Array[Byte] = {
    val line = new ByteArrayOutputStream
    var isComplete = false
    lineCount += 1
    while (!isComplete) {
      input.mark(BlockBytes)
      val byteCount = input.read(block).max(0)
      var length = 0
      while (length < byteCount && !isComplete) {
        isComplete = block(length) == '\n'
        length += 1
      }
      line.write(block, 0, length)
      if (line.size > maxBytes) throwInvalid(s"has more than $maxBytes bytes on line $lineCount")
      input.reset()
      input.skipNBytes(length.toLong)
      isComplete ||= byteCount == 0
    }
    line.toByteArray
  }

  private def throwMalformedHeader() = throwInvalid("has a malformed first line")

  private def throwInvalid(problem: String) =
    throw new InvalidStatementException(
      s"The bundle in $location $problem. Build it with `tsudf build`.")
}

private object BundleReader {
  val MaxTextBytes: Int = 64 << 20
  private val MaxUnpackedBytes = 1L << 30
  private val ChunkBytes = 4L << 20
  private val MaxChunkLineBytes = 6 << 20
  private val BlockBytes = 64 << 10
}
