package tsudf.spark.client

import java.security.MessageDigest
import java.util.HexFormat

import org.apache.spark.SparkContext

/**
 * A bundle or a set of constants. `readBytes` is called only if a worker lacks the blob. If the blob
 * is the header of a large bundle, `chunks` has the rest.
 */
final class SharedBlob private (
    val hash: String,
    val size: Int,
    val readBytes: () => Array[Byte],
    val chunks: Option[ChunkSet] = None)
    extends Serializable {
  def withChunks(chunks: Option[ChunkSet]): SharedBlob =
    new SharedBlob(hash, size, readBytes, chunks)
}

object SharedBlob {
  private val MinBroadcastBytes = 16 << 10

  def inline(bytes: Array[Byte]): SharedBlob =
    new SharedBlob(computeHash(bytes), bytes.length, () => bytes)

  /** Keeps large `bytes` out of every serialized task. */
  def broadcast(context: SparkContext, bytes: Array[Byte]): SharedBlob =
    if (bytes.length < MinBroadcastBytes) inline(bytes)
    else {
      val variable = context.broadcast(bytes)
      new SharedBlob(computeHash(bytes), bytes.length, () => variable.value)
    }

  def computeHash(bytes: Array[Byte]): String =
    HexFormat.of.formatHex(MessageDigest.getInstance("SHA-256").digest(bytes))
}
