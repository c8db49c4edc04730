package tsudf.spark.client

import scala.concurrent.duration._
import scala.util.Try

import org.apache.spark.SparkEnv
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.Settings

/** A source of connections: a launched worker, or a set of sidecars and remote servers. */
private[client] trait Worker extends AutoCloseable {

  /** Returns a connection for one stream, or throws once `deadline` has passed. */
  def connect(deadline: Deadline): Connection
}

/** This JVM's worker. In local mode the driver and the executor share it. */
object Workers {
  private var current: Option[Worker] = None

  /** True if the worker is a sidecar or a remote server, which may serve modules of its own. */
  def isExternal: Boolean = Settings.WorkerAddress.value.nonEmpty

  private[client] def get(): Worker = synchronized {
    if (current.isEmpty)
      current = Some(
        if (isExternal) new RemoteWorkers(Settings.WorkerAddress.value) else new LaunchedWorker)
    current.get
  }

  /** Checks what `Settings.validate` cannot, so that an error stops the start and not a query. */
  def validateSettings(): Unit = {
    Settings.WorkerAddress.value.foreach(RemoteWorkers.parseTarget)
    WorkerCredentials.fromSettings(isLocalAddress = true): Unit
  }

  /**
   * In local mode, starts the worker in the background while Spark plans the first query. A failure
   * is ignored here, and is reported to the first stream.
   */
  def prestartIfLocal(): Unit = synchronized {
    if (current.isEmpty && Internals.getLocalThreadCount(
        SparkEnv.get.conf.get("spark.master")) > 0) {
      val worker = get()
      val thread = new Thread(
        () => Try(worker.connect(Settings.ConnectTimeout.value.fromNow)): Unit,
        "tsudf-prestart")
      thread.setDaemon(true)
      thread.start()
    }
  }

  def stop(): Unit = synchronized {
    current.foreach(_.close())
    current = None
  }
}
