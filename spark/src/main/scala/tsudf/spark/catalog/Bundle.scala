package tsudf.spark.catalog

import java.io.{ByteArrayInputStream, ByteArrayOutputStream, InputStream}
import java.nio.charset.StandardCharsets.UTF_8

import org.apache.spark.SparkContext
import tsudf.spark.InvalidStatementException
import tsudf.spark.client.{ChunkSet, ChunkStore, SharedBlob}
import tsudf.spark.proto.ModuleDescription

/** Code that a worker can load. `blob` is None for a module that the worker was started with. */
final class UdfModule(val sourceName: String, val hash: String, val blob: Option[SharedBlob])
    extends Serializable

/**
 * A built module: see proto/tsudf/module.proto. For a large bundle, `bytes` is only the header, and
 * the rest is in `chunks`.
 */
final class Bundle private (
    val description: ModuleDescription,
    bytes: Array[Byte],
    chunks: Option[ChunkSet]) {

  /** True if the module's code has not run yet, so that the header lists no functions. */
  def isProvisional: Boolean = description.getFunctionsCount == 0

  def toInlineBlob: SharedBlob = SharedBlob.inline(bytes).withChunks(chunks)

  /** Makes the bundle available to executors, and returns its functions. */
  def broadcastFunctions(context: SparkContext): Seq[FunctionDescriptor] = {
    val blob = SharedBlob.broadcast(context, bytes).withChunks(chunks)
    FunctionDescriptor.listAll(
      new UdfModule(description.getSourceName, blob.hash, Some(blob)),
      description)
  }
}

/** `location` names the bundle in error messages. */
object Bundle {

  /** Up to this size, one message is cheaper than negotiating which chunks to send. */
  private val MaxEmbeddedBytes = 256 << 10
  val HeaderPrefixLength = 32

  def hasBundleHeader(bytes: Array[Byte]): Boolean =
    new String(bytes.take(HeaderPrefixLength), UTF_8)
      .stripPrefix("\uFEFF")
      .startsWith("// tsudf bundle ")

  /** Checks the size of source text, or of a bundle of format 1. Both are read into memory whole. */
  def checkTextSize(byteCount: Long, location: String): Unit =
    if (byteCount > BundleReader.MaxTextBytes)
      throw new InvalidStatementException(
        s"The module in $location exceeds the limit of ${BundleReader.MaxTextBytes >> 20} MiB.")

  def fromBytes(bytes: Array[Byte], location: String): Bundle =
    read(new ByteArrayInputStream(bytes), location)

  /** Validates the bundle, with at most one chunk of a large one in memory at a time. */
  def read(input: InputStream, location: String): Bundle = {
    val reader = new BundleReader(input, location)
    val text = new ByteArrayOutputStream
    text.writeBytes(reader.header)
    val chunks =
      if (!reader.description.hasContents) {
        text.writeBytes(reader.readRemainder())
        checkTextSize(text.size.toLong, location)
        None
      } else if (reader.chunkSizes.values.sum <= MaxEmbeddedBytes) {
        val lacking = reader.readChunks((line, _, _) => text.writeBytes(line))
        reader.checkComplete(lacking)
        None
      } else {
        val chunkSet = ChunkStore.retain(reader.chunkSizes.keySet)
        val lacking = storeChunks(reader)
        // A client sends the header alone once it has uploaded the chunks.
        val isHeaderOnly = lacking.size == reader.chunkSizes.size
        reader.checkComplete(
          if (isHeaderOnly) lacking.filter(ChunkStore.find(_).isEmpty) else lacking)
        Some(chunkSet)
      }
    new Bundle(reader.description, text.toByteArray, chunks)
  }

  /** Stores the chunks in `part`, which is a header and some of its lines. Returns those still missing. */
  def upload(part: Array[Byte], location: String): Seq[String] =
    storeChunks(new BundleReader(new ByteArrayInputStream(part), location))
      .filter(ChunkStore.find(_).isEmpty)

  private def storeChunks(reader: BundleReader): Seq[String] =
    reader.readChunks((_, hash, bytes) => ChunkStore.store(hash, bytes))
}
