package tsudf.catalog

import java.io.IOException
import java.nio.channels.{FileChannel, FileLock, OverlappingFileLockException}
import java.nio.file.{Files, Path, Paths}
import java.nio.file.StandardOpenOption.{CREATE, WRITE}

/** A project's `.tsudf` directory. Only `acquireLock` creates it, so a reader leaves nothing. */
private final class DataDirectory(val projectPath: String) {
  private val LockPollMs = 10L
  private val path = Paths.get(projectPath, ".tsudf")

  // Closing any channel of a file releases all of the process's locks on it, so they share one.
  private var lockChannel: Option[FileChannel] = None
  private var lockUserCount = 0

  val catalogFile: Path = path.resolve("catalog.json")
  val warehousePath: String = path.resolve("warehouse").toString

  /**
   * Waits until no other thread or process holds the lock `lockId`, which is a byte of the lock
   * file. The operating system releases the locks of a process that is killed.
   */
  def acquireLock(lockId: Long): AutoCloseable = {
    val channel = retainChannel()
    try {
      var lock = tryLock(channel, lockId)
      // An interrupt of the blocking `FileChannel.lock` would close the shared channel.
      while (lock.isEmpty) {
        Thread.sleep(LockPollMs)
        lock = tryLock(channel, lockId)
      }
      () =>
        try lock.get.release()
        finally releaseChannel()
    } catch {
      case error: Throwable =>
        releaseChannel()
        throw error
    }
  }

  private def tryLock(channel: FileChannel, lockId: Long): Option[FileLock] =
    try Option(channel.tryLock(lockId, 1, false))
    catch { case _: OverlappingFileLockException => None }

  private def retainChannel(): FileChannel = synchronized {
    if (lockChannel.isEmpty) lockChannel = Some(openLockFile())
    lockUserCount += 1
    lockChannel.get
  }

  private def releaseChannel(): Unit = synchronized {
    lockUserCount -= 1
    if (lockUserCount == 0) {
      lockChannel.foreach(_.close())
      lockChannel = None
    }
  }

  private def openLockFile(): FileChannel =
    try {
      val ignoreFile = Files.createDirectories(path).resolve(".gitignore")
      if (!Files.exists(ignoreFile)) Files.writeString(ignoreFile, "*\n")
      FileChannel.open(path.resolve("lock"), CREATE, WRITE)
    } catch {
      case error: IOException =>
        throw new IllegalStateException(
          s"Cannot store tables in $path ($error). Make it writable, or set " +
            "spark.sql.catalogImplementation=in-memory for tables that end with Spark.")
    }
}
