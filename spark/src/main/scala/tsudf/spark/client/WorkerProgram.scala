package tsudf.spark.client

import java.io.IOException
import java.nio.file.{Files, Path}
import java.util.concurrent.{FutureTask, TimeoutException, TimeUnit}
import java.util.zip.ZipInputStream

import scala.concurrent.duration._
import scala.util.Using

import org.apache.spark.network.util.JavaUtils
import tsudf.spark.{Settings, TsudfException}

/** A copy of the worker in this jar, unpacked into a private `directory`. */
final class WorkerProgram private (val directory: Path, files: Seq[Path]) {
  def isComplete: Boolean = files.forall(Files.exists(_))

  def createCommand(arguments: String*): ProcessBuilder = {
    val builder = new ProcessBuilder("node" +: s"${directory.resolve("main.js")}" +: arguments: _*)
    // The worker's temporary files are then removed with the directory, even if it is killed.
    builder.environment.put("TMPDIR", directory.toString)
    builder.environment.put("TSUDF_CACHE_DIR", directory.toString)
    // YARN sets a low value for the JVM. The worker's threads would contend for so few arenas.
    builder.environment.remove("MALLOC_ARENA_MAX")
    builder
  }
}

object WorkerProgram {
  private val ArchiveResource = "/tsudf/worker.zip"
  private val MinNodeVersion = 26

  private var shared = Option.empty[WorkerProgram]

  /** A copy for short commands. A launched worker has its own, which it removes when it exits. */
  def getShared(): WorkerProgram = synchronized {
    shared = shared.filter(_.isComplete).orElse(Some(unpack(Settings.ConnectTimeout.value.fromNow)))
    shared.get
  }

  private[client] def unpack(deadline: Deadline): WorkerProgram = {
    checkNodeVersion(deadline)
    val directory = createPrivateDirectory(Path.of(System.getProperty("java.io.tmpdir")))
    val files = Using.resource(new ZipInputStream(getClass.getResourceAsStream(ArchiveResource))) {
      archive =>
        val entries = Iterator.continually(archive.getNextEntry).takeWhile(_ != null)
        entries
          .filterNot(_.isDirectory)
          .map { entry =>
            val file = directory.resolve(entry.getName)
            Files.createDirectories(file.getParent)
            Files.copy(archive, file)
            file
          }
          .toVector
    }
    new WorkerProgram(directory, files)
  }

  /** Creates a directory that only this user can enter, and removes it when the JVM exits. */
  private[client] def createPrivateDirectory(parent: Path): Path = {
    val directory = Files.createTempDirectory(Files.createDirectories(parent), "tsudf-")
    sys.addShutdownHook(JavaUtils.deleteRecursively(directory.toFile))
    directory
  }

  /** Returns None if `process` exits without output. Kills it and throws once `deadline` passes. */
  private[client] def readFirstLine(process: Process, deadline: Deadline): Option[String] = {
    val line = new FutureTask(() => Option(process.inputReader().readLine()))
    val reader = new Thread(line, "tsudf-worker-start")
    reader.setDaemon(true)
    reader.start()
    try line.get(deadline.timeLeft.toMillis, TimeUnit.MILLISECONDS)
    catch {
      case _: TimeoutException =>
        throw TsudfException.workerError(
          s"The tsudf worker did not start within ${Settings.ConnectTimeout.value.toCoarsest} " +
            s"(${Settings.ConnectTimeout.key}).")
    } finally if (!line.isDone) process.destroyForcibly(): Unit
  }

  private def checkNodeVersion(deadline: Deadline): Unit = {
    def throwUnusable(problem: String) = throw TsudfException.workerError(
      s"tsudf needs Node.js $MinNodeVersion or later on the PATH of Spark's driver and " +
        s"executors, or else a worker at ${Settings.WorkerAddress.key}. $problem")
    val process =
      try new ProcessBuilder("node", "--version").start()
      catch { case _: IOException => throwUnusable("There is no node.") }
    val version = readFirstLine(process, deadline).getOrElse("unknown")
    if (!version.drop(1).takeWhile(_.isDigit).toIntOption.exists(_ >= MinNodeVersion))
      throwUnusable(s"The node there is $version.")
  }
}
