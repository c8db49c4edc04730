package tsudf.spark.client

import java.net.UnixDomainSocketAddress
import java.nio.file.{Files, Path}
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.locks.ReentrantLock

import scala.concurrent.duration._

import org.apache.spark.SparkEnv
import tsudf.spark.TsudfException

/** A worker that this JVM starts on first use, and starts again if it dies or loses its files. */
private[client] final class LaunchedWorker extends Worker {
  private val lock = new ReentrantLock
  private var current = Option.empty[WorkerProcess]
  private var replaced = List.empty[WorkerProcess]

  def connect(deadline: Deadline): Connection = {
    // While one task starts the worker, the others wait here, and can still be killed.
    lock.lockInterruptibly()
    val process =
      try {
        if (!current.exists(_.isUsable)) {
          current.foreach(_.drain())
          replaced = (replaced ++ current).filter(_.isAlive)
          current = None
          current = Some(WorkerProcess.start(deadline))
        }
        current.get
      } finally lock.unlock()
    process.nextConnection().awaitConnected()
  }

  def close(): Unit = (replaced ++ current).foreach(_.stop())
}

/** A supervisor process. It exits when its stdin closes, and so also if this JVM is killed. */
private final class WorkerProcess(
    process: Process,
    program: WorkerProgram,
    socket: Path,
    connections: Seq[Connection]) {
  private val connectionCounter = new AtomicInteger

  def isAlive: Boolean = process.isAlive

  /** False after a cleaner of temporary files has removed something that the worker needs. */
  def isUsable: Boolean = isAlive && Files.exists(socket) && program.isComplete

  def nextConnection(): Connection =
    connections(Math.floorMod(connectionCounter.getAndIncrement(), connections.size))

  /** Lets running streams finish. `Process.destroy` would also close stdin, which cancels them. */
  def drain(): Unit = {
    connections.foreach(_.channel.shutdown())
    process.toHandle.destroy(): Unit
  }

  def stop(): Unit = {
    connections.foreach(_.channel.shutdownNow())
    process.getOutputStream.close()
    if (!process.waitFor(5, TimeUnit.SECONDS)) process.destroyForcibly(): Unit
  }
}

private object WorkerProcess {
  private val LogAdvice = "Its log is in the executor's standard error."

  def start(deadline: Deadline): WorkerProcess = {
    val program = WorkerProgram.unpack(deadline)
    val sharedMemory = Some(Path.of("/dev/shm")).filter(Files.isWritable)
    // Under YARN, the path of the JVM's temporary directory is too long for a socket.
    val runtimeDirectory =
      WorkerProgram.createPrivateDirectory(sharedMemory.getOrElse(Path.of("/tmp")))
    val socket = runtimeDirectory.resolve("socket")
    val sharedMemoryDirectory = sharedMemory.map(_ => runtimeDirectory)
    val size = WorkerSizing.forThisJvm()
    val arguments = Seq("serve", "--id", SparkEnv.get.executorId, "--connection", s"$socket") ++
      Seq("--memory", s"${size.memoryBytes}", "--cores", s"${size.taskSlotCount}") ++
      Seq("--parent-stdin", "--drain-timeout", "24d") ++
      sharedMemoryDirectory.toSeq.flatMap(directory => Seq("--shared-memory-dir", s"$directory")) ++
      Seq("--remove-at-exit", s"$runtimeDirectory", s"${program.directory}")
    val process =
      program.createCommand(arguments: _*).redirectError(ProcessBuilder.Redirect.INHERIT).start()
    if (!WorkerProgram.readFirstLine(process, deadline).contains("ready")) {
      process.destroyForcibly()
      throw TsudfException.workerError(s"The tsudf worker did not start. $LogAdvice")
    }
    val connections = Seq.fill(Connection.getPoolSize(size.taskSlotCount)) {
      new Connection(
        UnixDomainSocketAddress.of(socket),
        Connection.SocketAuthority,
        WorkerCredentials.Anonymous,
        LogAdvice,
        sharedMemoryDirectory)
    }
    new WorkerProcess(process, program, socket, connections)
  }
}
