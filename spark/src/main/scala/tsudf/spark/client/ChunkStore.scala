package tsudf.spark.client

import java.io.IOException
import java.nio.file.{Files, Path, StandardCopyOption}
import java.util.{LinkedHashMap => JavaLinkedHashMap, WeakHashMap}

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.TsudfException

/**
 * The chunks of one large bundle. They stay in the driver's `ChunkStore` while this object is
 * reachable there, and an executor reads them from Spark's file server, as it does a jar.
 */
final class ChunkSet private[client] (val hashes: Set[String], directoryUri: String)
    extends Serializable {
  private[client] def readChunk(hash: String): Array[Byte] =
    try
      ChunkStore.find(hash) match {
        case Some(path) => Files.readAllBytes(path)
        case None =>
          Using.resource(Internals.openDriverFile(s"$directoryUri/$hash"))(_.readAllBytes())
      }
    catch {
      case error: IOException =>
        throw TsudfException.workerError(
          s"Cannot read a chunk of a bundle from the driver ($error). Register the module again.")
    }
}

/**
 * The chunks of large bundles, as files on the driver's disk. All sessions share them, so that a new
 * version of a module does not upload its packages again.
 */
object ChunkStore {

  /** The limit on chunks that no `ChunkSet` refers to. It exceeds what one upload can store. */
  private val MaxUnusedBytes = 2L << 30

  private lazy val directory = WorkerProgram.createPrivateDirectory(Internals.getLocalDirectory())

  /** The least recently used chunk is first. */
  private val sizesByHash = new JavaLinkedHashMap[String, Long](16, 0.75f, true)
  private val hashesBySet = new WeakHashMap[ChunkSet, Set[String]]

  /** Protects the chunks with `hashes` from eviction, whether or not they are stored yet. */
  def retain(hashes: Set[String]): ChunkSet = synchronized {
    val chunkSet = new ChunkSet(hashes, Internals.serveDirectory("tsudf-chunks", directory))
    hashesBySet.put(chunkSet, hashes)
    chunkSet
  }

  def find(hash: String): Option[Path] = synchronized {
    // Unlike `containsKey`, this marks the chunk as used.
    val isStored = sizesByHash.getOrDefault(hash, -1L) >= 0
    Option.when(isStored)(directory.resolve(hash)).filter(Files.exists(_))
  }

  /** `hash` must be the SHA-256 of `bytes`. */
  def store(hash: String, bytes: Array[Byte]): Unit = if (find(hash).isEmpty) {
    val temporary = Files.createTempFile(Files.createDirectories(directory), "chunk-", ".tmp")
    try {
      Files.write(temporary, bytes)
      synchronized {
        Files.move(temporary, directory.resolve(hash), StandardCopyOption.ATOMIC_MOVE)
        sizesByHash.put(hash, bytes.length.toLong)
        evictUnused()
      }
    } finally Files.deleteIfExists(temporary): Unit
  }

  private def evictUnused(): Unit = {
    val usedHashes = hashesBySet.values.asScala.flatten.toSet
    val unused = sizesByHash.asScala.toVector.filterNot { case (hash, _) => usedHashes(hash) }
    var unusedBytes = unused.map(_._2).sum
    for ((hash, size) <- unused if unusedBytes > MaxUnusedBytes) {
      Files.deleteIfExists(directory.resolve(hash))
      sizesByHash.remove(hash)
      unusedBytes -= size
    }
  }
}
